// Kernels that print.

kernel void many(void) { printf("line %zu\n", get_global_id(0)); }

// With a large `stride` it reads far outside its buffer.
kernel void crash(global uint *x, ulong stride) {
    printf("line %zu\n", get_global_id(0));
    x[0] = x[stride];
}

// It runs until the first word is not zero.
kernel void hang(volatile global uint *x) {
    printf("line %zu\n", get_global_id(0));
    while (*x == 0) {}
}
