// Reduces segments of any lengths, with one work-item for each. These kernels are checked.
//
// A tree has a node for each FAN elements, above those one for each FAN nodes, and so on while a
// level has 2 * FAN. A segment takes fewer than 2 * FAN from each level, however long it is.
//
// variant: segments_32 -DBITS=32
// variant: segments_64 -DBITS=64
// variant: segments_f64 -DBITS=64 -DDOUBLES

#include "operation.h"

#define HAS_WIDE_OFFSETS SETTING(1)
#define FAN_BITS 5
#define FAN (1 << FAN_BITS)

typedef struct {
    Word value;
    ulong position;
} Partial;

// Adds `start..end` of one level. The elements of level 0 are their own positions.
static Partial add_range(Partial sum, Order order, uint level, global const Word *values, global const ulong *positions,
                         ulong start, ulong end) {
    for (ulong i = start; i < end; i++) {
        const Word next = operand(values[i], order);
        if (OPERATION == FIRST_LEAST && next <= sum.value) {
            const ulong position = level == 0 ? i : positions[i];
            sum.position = next < sum.value ? position : min(position, sum.position);
        }
        sum.value = combine(sum.value, next);
    }
    return sum;
}

// Makes the level above `level`.
kernel void grow(LENGTH, Order order, uint level, global const Word *values, global const ulong *positions,
                 global Word *nodes, global ulong *node_positions) {
    const ulong node = get_global_id(0);
    if (node >= LIVE >> FAN_BITS * (level + 1)) return;
    const Partial none = {identity(), ULONG_MAX};
    const Partial sum = add_range(none, order, level, values, positions, node * FAN, node * FAN + FAN);
    nodes[node] = element(sum.value, order);
    if (OPERATION == FIRST_LEAST) node_positions[node] = sum.position;
}

// `tree` has the levels end to end, each as long as the capacity of `values` makes it.
kernel void reduce_segments(LENGTH, ulong2 segments, global const ulong *segment_count, Order order,
                            global const void *offsets, global const Word *values, global const Word *tree,
                            global const ulong *tree_positions, global void *results) {
    const ulong segment = get_global_id(0);
    if (segment >= (segments.y ? min(segments.x, *segment_count) : segments.x)) return;
    ulong start = load_word(HAS_WIDE_OFFSETS, offsets, segment), end = load_word(HAS_WIDE_OFFSETS, offsets, segment + 1);
    if (start > end || end > LIVE) {
        __builtin_trap(); // The offsets decrease, or go past the input.
        return;
    }

    Partial sum = {identity(), ULONG_MAX};
    for (ulong level = 0, base = 0; start < end; level++) {
        const bool is_last = end - start < 2 * FAN;
        const ulong inner_start = is_last ? end : (start + FAN - 1) / FAN * FAN, inner_end = is_last ? end : end / FAN * FAN;
        global const Word *from = level == 0 ? values : tree;
        sum = add_range(sum, order, level, from, tree_positions, base + start, base + inner_start);
        sum = add_range(sum, order, level, from, tree_positions, base + inner_end, base + end);
        start = inner_start / FAN, end = inner_end / FAN;
        base += level == 0 ? 0 : length.x >> FAN_BITS * level;
    }
    if (OPERATION == FIRST_LEAST)
        ((global ulong *)results)[segment] = sum.position;
    else
        ((global Word *)results)[segment] = element(sum.value, order);
}
