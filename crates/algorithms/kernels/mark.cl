// Makes the mask of a condition.
//
// variant: mark_gpu_32 -DBITS=32 -DGROUP=256
// variant: mark_gpu_64 -DBITS=64 -DGROUP=256
// variant: mark_cpu_32 -DBITS=32 -DGROUP=1
// variant: mark_cpu_64 -DBITS=64 -DGROUP=1

#include "mask.h"

enum {
    // The byte is not zero.
    FLAGS,
    // The key is from `range.x` to `range.x + range.y`, or is not if `range.z` is set.
    IN_RANGE,
    // The element is the first, or differs from the one before.
    HEADS,
    // The key is at most that of `bound`.
    AT_MOST,
};
#define CONDITION SETTING(0)
#define BATCH 16

// What the condition needs to know of element `start + i`.
static Word fetch(global const void *tested, ulong start, int i) {
    if (CONDITION == FLAGS) return ((global const uchar *)tested + start)[i];
    global const Word *from = (global const Word *)tested + start;
    if (CONDITION != HEADS) return from[i];
    return start + i == 0 ? 1 : from[i] ^ from[i - 1];
}

static uint holds(Word fetched, Order order, ulong4 range) {
    if (CONDITION == FLAGS || CONDITION == HEADS) return fetched != 0;
    return (key_of(fetched, order) - (Word)range.x <= (Word)range.y) ^ (uint)range.z;
}

// The lowest bits of four bytes, side by side.
static uint pack(uint bytes) { return bytes * 0x01020408 >> 24; }

GROUP_OF(GROUP)
kernel void mark(LENGTH, Order order, ulong4 range, global const Word *bound, global const void *tested,
                 global uint *mask, global ulong *kept) {
    const uint index = index_from_last();
    const Span span = span_at(index, LIVE, TILE);
    const uint item = get_local_id(0);
    if (CONDITION == AT_MOST) range = (ulong4)(0, key_of(*bound, order), 0, 0);
    ulong total = 0;
#if GROUP == 1
    for (ulong start = span.start; start < span.end; start += 32) {
        uint bits = 0;
        // The first loop has a constant count, and so becomes whole vectors.
        if (start + 32 <= span.end)
            _Pragma("nounroll") for (int i = 0; i < 32; i++) bits |= holds(fetch(tested, start, i), order, range) << i;
        else
            for (int i = 0; start + i < span.end; i++) bits |= holds(fetch(tested, start, i), order, range) << i;
        mask[start / 32] = bits;
        total += popcount(bits);
    }
#else
    // Elements are tested in stripes, and each work-item then packs the results of 32 neighbours.
    local uint4 results[TILE / 16];
    for (ulong start = span.start; start < span.end; start += TILE) {
        const int left = tile_length(span, start, TILE);
        UNROLLED for (int first = 0; first < TILE; first += BATCH * GROUP) {
            const int rest = left - first - item;
            Word fetched[BATCH];
            UNROLLED for (int i = 0; i < BATCH; i++)
                fetched[i] = i * GROUP < rest ? fetch(tested, start + item, first + i * GROUP) : 0;
            UNROLLED for (int i = 0; i < BATCH; i++)
                ((local uchar *)results + item)[first + i * GROUP] = holds(fetched[i], order, range);
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        const uint4 low = results[2 * item], high = results[2 * item + 1];
        uint bits = 0;
        UNROLLED for (int i = 0; i < 4; i++) bits |= pack(low[i]) << 4 * i | pack(high[i]) << (16 + 4 * i);
        const int live = left - 32 * item;
        if (live > 0) {
            bits &= ~0u >> max(32 - live, 0);
            mask[start / 32 + item] = bits;
            total += popcount(bits);
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
#endif
    total = GROUP_SUM(total);
    if (item == 0) kept[index] = total;
}
