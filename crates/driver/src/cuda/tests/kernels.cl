// Kernels for the tests of the CUDA engine.

// Holds its stream until the host opens the gate.
kernel void hold(volatile global int *gate) {
    while (*gate == 0) {}
}

kernel void append_digit(global uint *number, uint digit) { *number = *number * 10 + digit; }

kernel void double_and_add(global uint *number, uint term) { *number = *number * 2 + term; }

kernel void add_ids(global uint *sum) { atomic_add(sum, get_global_id(0)); }

// Passes a value through the far end of a local array.
kernel void through_local(global uint *out, uint last, local uint *array) {
    if (get_local_id(0) == 0) array[last] = 42;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (get_local_id(0) == 1) *out = array[last];
}

kernel void print_lines(uint count) {
    for (uint i = 0; i < count; i++) printf("%u\n", i);
}
