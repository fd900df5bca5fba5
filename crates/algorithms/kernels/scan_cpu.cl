// As scan_gpu.cl, with one work-item for each span.
//
// variant: scan_cpu_32 -DBITS=32
// variant: scan_cpu_64 -DBITS=64
// variant: scan_cpu_f64 -DBITS=64 -DDOUBLES

#include "operation.h"

// A sum of floats starts again after this many, which bounds its rounding error.
#define BLOCK 256
// The compiler gets this many elements at a time without a branch between them.
#define BATCH 8

// Scans `count` elements on from `total`, and returns the new total.
static Word scan_batch(int count, bool is_inclusive, Order order, Word carry, Word total, global const Word *input,
                       global Word *output) {
    Word sums[BATCH + 1] = {total};
    UNROLLED for (int i = 0; i < count; i++) sums[i + 1] = combine(sums[i], operand(input[i], order));
    if (is_inclusive)
        UNROLLED for (int i = 0; i < count; i++) output[i] = element(combine(carry, sums[i + 1]), order);
    else
        UNROLLED for (int i = 0; i < count; i++) output[i] = element(combine(carry, sums[i]), order);
    return sums[count];
}

GROUP_OF(1)
kernel void scan(LENGTH, Order order, uint is_inclusive, global const Word *totals, global const Word *input,
                 global Word *output) {
    const Span span = span_of(LIVE, TILE);
    Word carry = identity();
    for (size_t i = 0; i < get_group_id(0); i++) carry = combine(carry, operand(totals[i], order));

    for (ulong start = span.start; start < span.end; start += BLOCK) {
        Word total = identity();
        ulong i = start, end = min(start + BLOCK, span.end);
        for (; i + BATCH <= end; i += BATCH) total = scan_batch(BATCH, is_inclusive, order, carry, total, input + i, output + i);
        for (; i < end; i++) total = scan_batch(1, is_inclusive, order, carry, total, input + i, output + i);
        carry = combine(carry, total);
    }
}
