// A pass of a radix sort, with one work-item for each span. It always has counts.
//
// variant: sort_cpu_32 -DBITS=32
// variant: sort_cpu_64 -DBITS=64

#define GROUP 1
#define TILE 1024

#include "radix.h"

GROUP_OF(GROUP)
kernel void distribute(DISTRIBUTE_PARAMETERS) {
    local ulong next[DIGITS];
    const ulong n = LIVE;
    const Span span = span_of(n, TILE);
    if (span.start == span.end) return;
    for (ulong digit = 0, lower = 0; digit < DIGITS; digit++) {
        const ulong2 found = occurrences(digit, counts, sums);
        if (found.y == n) return copy_span(span, keys, values, sorted_keys, sorted_values);
        next[digit] = lower + found.x;
        lower += found.y;
    }
    for (ulong i = span.start; i < span.end; i++) {
        const Word bits = keys[i];
        const ulong to = min(next[digit_of(key_of(bits, order), shift)]++, n - 1);
        // The processor follows too few streams of writes to fetch their next cache lines by itself.
        const ulong ahead = min(to + 16, n - 1);
        prefetch(sorted_keys + ahead, 1);
        if (VALUE_WORDS != 0) prefetch(sorted_values + ahead * VALUE_WORDS, 1);
        sorted_keys[to] = bits;
        for (int word = 0; word < VALUE_WORDS; word++)
            sorted_values[to * VALUE_WORDS + word] = values[i * VALUE_WORDS + word];
    }
}
