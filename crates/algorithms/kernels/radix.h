// One pass of a radix sort: `count_digits` counts each span's digits, and `distribute` moves each
// span's keys behind those of lower digits, and behind the same digit of earlier spans.
//
// The file that includes this defines GROUP and TILE.

#include "common.h"

#define DIGITS 256
// `counts` has a row of DIGITS for each span, and `sums` one for each CHUNK of spans.
#define CHUNK 32
#define BATCH (GROUP == 1 ? 1 : 12)

// The 32-bit words of the value that goes with each key.
#define VALUE_WORDS SETTING(0)

// Without `has_counts`, one group sorts one tile in place, by all digits.
#define DISTRIBUTE_PARAMETERS                                                                              \
    LENGTH, Order order, uint shift, uint has_counts, global const uint *counts, global const uint *sums, \
        global const Word *keys, global const uint *values, global Word *sorted_keys, global uint *sorted_values

static uint digit_of(Word key, uint shift) { return (uint)(key >> shift) % DIGITS; }

// `sums` must start as zeros.
GROUP_OF(GROUP)
kernel void count_digits(LENGTH, Order order, uint shift, global const Word *keys, global uint *counts,
                         global uint *sums) {
    local uint own[DIGITS];
    const Span span = span_of(LIVE, TILE);
    const uint item = get_local_id(0), group = get_group_id(0);
    for (uint digit = item; digit < DIGITS; digit += GROUP) own[digit] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (ulong start = span.start; start < span.end; start += BATCH * GROUP) {
        const int left = GROUP == 1 ? 1 : tile_length(span, start, BATCH * GROUP) - item;
        global const Word *from = keys + start + item;
        Word bits[BATCH];
        UNROLLED for (int i = 0; i < BATCH; i++) bits[i] = i * GROUP < left ? from[i * GROUP] : 0;
        UNROLLED for (int i = 0; i < BATCH; i++)
            if (i * GROUP < left) atomic_inc(&own[digit_of(key_of(bits[i], order), shift)]);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint digit = item; digit < DIGITS; digit += GROUP) {
        counts[group * DIGITS + digit] = own[digit];
        if (own[digit] != 0) atomic_add(&sums[group / CHUNK * DIGITS + digit], own[digit]);
    }
}

// How many keys have this digit: `x` in the spans before this group's, and `y` in all.
static ulong2 occurrences(uint digit, global const uint *counts, global const uint *sums) {
    const uint group = get_group_id(0), chunks = (get_num_groups(0) + CHUNK - 1) / CHUNK;
    ulong before = 0, all = 0;
    for (uint chunk = 0; chunk < chunks; chunk++) {
        before = chunk == group / CHUNK ? all : before;
        all += sums[chunk * DIGITS + digit];
    }
    for (uint other = group / CHUNK * CHUNK; other < group; other++) before += counts[other * DIGITS + digit];
    return (ulong2)(before, all);
}

// The pass for a digit that all keys share.
static void copy_span(Span span, global const Word *keys, global const uint *values, global Word *sorted_keys,
                      global uint *sorted_values) {
    const size_t item = get_local_id(0);
    for (ulong i = span.start + item; i < span.end; i += GROUP) sorted_keys[i] = keys[i];
    for (ulong i = span.start * VALUE_WORDS + item; i < span.end * VALUE_WORDS; i += GROUP) sorted_values[i] = values[i];
}
