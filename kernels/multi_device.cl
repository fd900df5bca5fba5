// The kernels of examples/multi_device.

// The Collatz steps from `first + i` down to 1. One work-item per number.
kernel void collatz(uint first, global uint *steps) {
    size_t i = get_global_id(0);
    uint count = 0;
    for (ulong n = first + i; n > 1; count++) n = n % 2 ? 3 * n + 1 : n / 2;
    steps[i] = count;
}

// Raises `record` to the largest value. One work-item per value.
kernel void highest(global const uint *values, volatile global uint *record) {
    uint value = values[get_global_id(0)];
    // Reading first spares nearly all work-items the atomic.
    if (value > *record) atomic_max(record, value);
}

// flags: --overwrites=collatz.steps
