// Four textbook kernels for benches/suite, which has the same in CUDA C as classic.cu.

kernel void saxpy(float a, global const float *x, global float *y) {
    int i = get_global_id(0);
    y[i] = a * x[i] + y[i];
}

#define TILE 16

// c = a b, for square matrices whose side is a multiple of the tile's.
__attribute__((reqd_work_group_size(TILE, TILE, 1)))
kernel void product(int n, global const float *a, global const float *b, global float *c) {
    local float left[TILE][TILE], right[TILE][TILE];
    int i = get_local_id(0), j = get_local_id(1);
    int column = get_global_id(0), row = get_global_id(1);
    float sum = 0;
    for (int base = 0; base < n; base += TILE) {
        left[j][i] = a[row * n + base + i];
        right[j][i] = b[(base + j) * n + column];
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int k = 0; k < TILE; k++) sum += left[j][k] * right[k][i];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    c[row * n + column] = sum;
}

#define GROUP 256

// One sum for each group, by a tree in local memory.
__attribute__((reqd_work_group_size(GROUP, 1, 1)))
kernel void reduction(global const float *values, global float *sums) {
    local float tree[GROUP];
    int lane = get_local_id(0), i = get_global_id(0);
    tree[lane] = values[i];
    for (int width = GROUP / 2; width > 0; width /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (lane < width) tree[lane] += tree[lane + width];
    }
    if (lane == 0) sums[get_group_id(0)] = tree[0];
}

// One five-point step of diffusion on a square. The border is left alone.
kernel void stencil(int n, global const float *in, global float *out) {
    int x = get_global_id(0), y = get_global_id(1), i = y * n + x;
    if (x > 0 && x < n - 1 && y > 0 && y < n - 1)
        out[i] = 0.2f * (in[i] + in[i - 1] + in[i + 1] + in[i - n] + in[i + n]);
}
