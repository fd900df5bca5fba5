// Adds the groups of one chunk to the totals of the example `query`. Their count is on the device.

#define ACCUMULATE(name, Real)                                                                       \
    kernel void name(global const ulong *count, global const uint *keys, global const Real *sums,    \
                     global const uint *rows_by_key, global Real *total_sums, global ulong *total_rows) { \
        const size_t group = get_global_id(0);                                                       \
        if (group >= *count) return;                                                                 \
        total_sums[keys[group]] += sums[group];                                                      \
        total_rows[keys[group]] += rows_by_key[keys[group]];                                         \
    }

ACCUMULATE(accumulate_f32, float)
ACCUMULATE(accumulate_f64, double)
