// The kernels whose data are indices. They are checked, so an index out of range is a fault.
//
// variant: indexed

#include "common.h"

#define HAS_WIDE_INDICES SETTING(0)
#define HAS_WIDE_VALUES SETTING(1)
// A group counts this many of the first bins by itself.
#define LOCAL_BINS 4096

static ulong index_at(global const void *indices, ulong i) {
    const ulong index = load_word(HAS_WIDE_INDICES, indices, i);
    if (index >> 56 != 0) __builtin_trap(); // The index is out of range, and its address could wrap.
    return index;
}

kernel void gather(LENGTH, global const void *indices, global const void *input, global void *output) {
    const ulong i = get_global_id(0);
    if (i < LIVE) store_word(HAS_WIDE_VALUES, output, i, load_word(HAS_WIDE_VALUES, input, index_at(indices, i)));
}

kernel void scatter(LENGTH, global const void *indices, global const void *input, global void *output) {
    const ulong i = get_global_id(0);
    if (i < LIVE) store_word(HAS_WIDE_VALUES, output, index_at(indices, i), load_word(HAS_WIDE_VALUES, input, i));
}

// A wide bin takes two atomics of 32 bits, which every device has.
static void add_to_bin(global uint *bins, ulong bin, uint count) {
    global uint *low = bins + (bin << HAS_WIDE_VALUES);
    if (atomic_add(low, count) + count < count && HAS_WIDE_VALUES) atomic_inc(low + 1);
}

kernel void histogram(LENGTH, ulong bin_count, global const void *indices, global void *bins) {
    local uint own[LOCAL_BINS];
    const Span span = span_of(LIVE, 256);
    const size_t item = get_local_id(0), items = get_local_size(0), own_bins = min(bin_count, (ulong)LOCAL_BINS);
    for (size_t bin = item; bin < own_bins; bin += items) own[bin] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (ulong i = span.start + item; i < span.end; i += items) {
        const ulong bin = index_at(indices, i);
        if (bin < own_bins)
            atomic_inc(&own[bin]);
        else
            add_to_bin(bins, bin, 1);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    for (size_t bin = item; bin < own_bins; bin += items)
        if (own[bin] != 0) add_to_bin(bins, bin, own[bin]);
}
