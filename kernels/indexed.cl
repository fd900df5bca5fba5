// Kernels for benches/suite whose checks are hard to prove, or can't be.

// c = a b, for square matrices, without tiles.
kernel void plain_product(int n, global const float *a, global const float *b, global float *c) {
    int column = get_global_id(0), row = get_global_id(1);
    float sum = 0;
    for (int k = 0; k < n; k++) sum += a[row * n + k] * b[k * n + column];
    c[row * n + column] = sum;
}

kernel void gather(global const uint *at, global const float *in, global float *out) {
    size_t i = get_global_id(0);
    out[i] = in[at[i]];
}

// y = A x, for a matrix in compressed sparse rows.
kernel void sparse_product(global const uint *starts, global const uint *columns, global const float *values,
                           global const float *x, global float *y) {
    size_t row = get_global_id(0);
    float sum = 0;
    for (uint k = starts[row], end = starts[row + 1]; k < end; k++) sum += values[k] * x[columns[k]];
    y[row] = sum;
}
