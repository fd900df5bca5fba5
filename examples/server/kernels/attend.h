// Self-attention, with a work-item for each row and head. The softmax is taken on the fly, so no
// scores are stored.

#include "common.h"

#define HEAD 32
#define QUERIES 32
// How many keys share one rescaling of the sums.
#define KEYS 4

// A row of `projected` is its query, key and value, each `width` long.
#define ATTEND_PARAMETERS \
    uint width, global const uint4 *tokens, global const float *projected, global float *out

// The bound on the row lets the host settle the checks of a key and its value.
static global const float4 *key_of(global const float4 *heads, size_t fours, uint row) {
    return heads + (min(row, (uint)get_global_size(0) - 1) * 3ul + 1) * fours;
}

// Walks the rows `from..to`, and attends to those of its own sentence.
static void attend_within(uint from, uint to, ATTEND_PARAMETERS) {
    const size_t row = get_global_id(0), head = get_group_id(1) * HEAD / 4, fours = width / 4;
    const uint first = token_at(tokens, row).first, end = token_at(tokens, row).end;
    global const float4 *heads = (global const float4 *)projected + head;
    to = min(to, (uint)get_global_size(0));

    float4 query[HEAD / 4], sums[HEAD / 4];
    UNROLLED for (uint i = 0; i < HEAD / 4; i++) {
        query[i] = heads[row * 3 * fours + i] * (1 / __builtin_sqrtf(HEAD));
        sums[i] = 0;
    }
    float most = -FLT_MAX, total = 0;
    for (uint base = from; base < to; base += KEYS) {
        float score[KEYS], before = most;
        UNROLLED for (uint k = 0; k < KEYS; k++) {
            global const float4 *key = key_of(heads, fours, min(base + k, to - 1));
            float4 products = 0;
            UNROLLED for (uint i = 0; i < HEAD / 4; i++) products = mad(query[i], key[i], products);
            const float mask = base + k - first < end - first ? 0 : -INFINITY;
            score[k] = (products.x + products.y) + (products.z + products.w) + mask;
            most = score[k] > most ? score[k] : most;
        }
        const float kept = decay(before - most);
        total *= kept;
        UNROLLED for (uint i = 0; i < HEAD / 4; i++) sums[i] *= kept;
        UNROLLED for (uint k = 0; k < KEYS; k++) {
            const float weight = decay(score[k] - most);
            global const float4 *value = key_of(heads, fours, min(base + k, to - 1)) + fours;
            total += weight;
            UNROLLED for (uint i = 0; i < HEAD / 4; i++) sums[i] = mad((float4)weight, value[i], sums[i]);
        }
    }
    // The greatest score weighs 1, so only padding has less.
    const float scale = 1 / fmax(total, 1.0f);
    UNROLLED for (uint i = 0; i < HEAD / 4; i++) ((global float4 *)out)[row * fours + head + i] = sums[i] * scale;
}
