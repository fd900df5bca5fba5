// Scans each group's span, a tile at a time. `totals` has what `reduce` made of the same spans.
//
// variant: scan_gpu_32 -DBITS=32
// variant: scan_gpu_64 -DBITS=64
// variant: scan_gpu_f64 -DBITS=64 -DDOUBLES

#include "operation.h"

#define GROUP 256

// `input` and `output` may be the same.
GROUP_OF(GROUP)
kernel void scan(LENGTH, Order order, uint is_inclusive, global const Word *totals, global const Word *input,
                 global Word *output) {
    local Word tile[TILE], next_carry;
    const Span span = span_of(LIVE, TILE);
    const uint item = get_local_id(0);
    if (span.start == span.end) return;

    Word carry = identity();
    for (uint i = item; i < get_group_id(0); i += GROUP) carry = combine(carry, operand(totals[i], order));
    carry = COLLECTIVE(work_group_reduce, carry);

    for (ulong start = span.start; start < span.end; start += TILE) {
        // Memory is read and written in stripes, and each work-item scans neighbouring elements.
        const int left = tile_length(span, start, TILE) - item;
        global const Word *from = input + start + item;
        global Word *to = output + start + item;
        local Word *stripe = tile + item, *row = tile + item * ITEMS;
        Word own[ITEMS];
        UNROLLED for (int i = 0; i < ITEMS; i++) own[i] = i * GROUP < left ? from[i * GROUP] : 0;
        UNROLLED for (int i = 0; i < ITEMS; i++) stripe[i * GROUP] = operand(own[i], order);
        barrier(CLK_LOCAL_MEM_FENCE);

        Word total = identity();
        UNROLLED for (int i = 0; i < ITEMS; i++) {
            const Word next = combine(total, row[i]);
            own[i] = is_inclusive ? next : total;
            total = next;
        }
        const Word before = COLLECTIVE(work_group_scan_exclusive, total), prefix = combine(carry, before);
        UNROLLED for (int i = 0; i < ITEMS; i++) row[i] = element(combine(prefix, own[i]), order);
        if (item == GROUP - 1) next_carry = combine(carry, combine(before, total));
        barrier(CLK_LOCAL_MEM_FENCE);

        carry = next_carry;
        UNROLLED for (int i = 0; i < ITEMS; i++) own[i] = stripe[i * GROUP];
        UNROLLED for (int i = 0; i < ITEMS; i++)
            if (i * GROUP < left) to[i * GROUP] = own[i];
    }
}
