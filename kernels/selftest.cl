// The kernels of examples/selftest. They need no optional feature.

// Appends a digit to every number, so that the result shows which launches ran in which order.
kernel void append(uint digit, global uint *numbers) {
    size_t i = get_global_id(0);
    numbers[i] = numbers[i] * 10 + digit;
}

// Stores each work-item's id as three pairs of decimal digits.
kernel void ids(global uint *out) {
    size_t x = get_global_id(0), y = get_global_id(1), z = get_global_id(2);
    out[(z * get_global_size(1) + y) * get_global_size(0) + x] = (z * 100 + y) * 100 + x;
}

// Adds up all values: each group by a tree in local memory, and the groups by an atomic.
kernel void total(global const uint *values, local uint *tree, global uint *sum) {
    size_t lane = get_local_id(0);
    tree[lane] = values[get_global_id(0)];
    for (size_t width = get_local_size(0) / 2; width > 0; width /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (lane < width) tree[lane] += tree[lane + width];
    }
    if (lane == 0) atomic_add(sum, tree[0]);
}

kernel void maths(global float *values) {
    size_t i = get_global_id(0);
    values[i] = sqrt(values[i]) + sin(values[i]) * exp(-values[i]);
}

// flags: --overwrites=ids.out
