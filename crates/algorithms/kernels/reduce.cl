// Reduces each group's span to one element. A second launch, of one group, reduces those.
//
// variant: reduce_32 -DBITS=32
// variant: reduce_64 -DBITS=64
// variant: reduce_f64 -DBITS=64 -DDOUBLES

#include "operation.h"

#define GROUP 256
// The loads that are under way together where a tile is short, or positions are wanted.
#define BATCH 5

// For FIRST_LEAST it writes the position too. That is looked up in `positions` if `has_positions` is set.
GROUP_OF(GROUP)
kernel void reduce(LENGTH, Order order, uint has_positions, global const Word *input, global const ulong *positions,
                   global Word *results, global ulong *result_positions) {
    const uint index = index_from_last();
    const Span span = span_at(index, LIVE, TILE);
    const size_t item = get_local_id(0);
    Word result = identity();
    ulong start = span.start, first = start + item < span.end ? start + item : ULONG_MAX;

    for (; OPERATION != FIRST_LEAST && start + TILE <= span.end; start += TILE) {
        Word part = operand(input[start + item], order);
        UNROLLED for (size_t i = 1; i < ITEMS; i++) part = combine(part, operand(input[start + item + i * GROUP], order));
        result = combine(result, part);
    }
    for (; start < span.end; start += BATCH * GROUP) {
        Word next[BATCH];
        UNROLLED for (size_t i = 0; i < BATCH; i++) next[i] = input[min(start + item + i * GROUP, span.end - 1)];
        UNROLLED for (size_t i = 0; i < BATCH; i++) {
            const ulong at = start + item + i * GROUP;
            next[i] = at < span.end ? operand(next[i], order) : identity();
            first = next[i] < result ? at : first;
            result = combine(result, next[i]);
        }
    }

    const Word total = COLLECTIVE(work_group_reduce, result);
    if (OPERATION == FIRST_LEAST) first = work_group_reduce_min(result == total ? first : ULONG_MAX);
    if (item != 0) return;
    results[index] = element(total, order);
    if (OPERATION == FIRST_LEAST) result_positions[index] = has_positions && first != ULONG_MAX ? positions[first] : first;
}
