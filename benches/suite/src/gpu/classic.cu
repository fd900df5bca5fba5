// kernels/classic.cl in CUDA C, line for line.

extern "C" __global__ void saxpy(float a, const float *x, float *y) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    y[i] = a * x[i] + y[i];
}

#define TILE 16

extern "C" __global__ void product(int n, const float *a, const float *b, float *c) {
    __shared__ float left[TILE][TILE], right[TILE][TILE];
    int i = threadIdx.x, j = threadIdx.y;
    int column = blockIdx.x * TILE + i, row = blockIdx.y * TILE + j;
    float sum = 0;
    for (int base = 0; base < n; base += TILE) {
        left[j][i] = a[row * n + base + i];
        right[j][i] = b[(base + j) * n + column];
        __syncthreads();
        for (int k = 0; k < TILE; k++) sum += left[j][k] * right[k][i];
        __syncthreads();
    }
    c[row * n + column] = sum;
}

#define GROUP 256

extern "C" __global__ void reduction(const float *values, float *sums) {
    __shared__ float tree[GROUP];
    int lane = threadIdx.x, i = blockIdx.x * GROUP + lane;
    tree[lane] = values[i];
    for (int width = GROUP / 2; width > 0; width /= 2) {
        __syncthreads();
        if (lane < width) tree[lane] += tree[lane + width];
    }
    if (lane == 0) sums[blockIdx.x] = tree[0];
}

extern "C" __global__ void stencil(int n, const float *in, float *out) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    int i = y * n + x;
    if (x > 0 && x < n - 1 && y > 0 && y < n - 1)
        out[i] = 0.2f * (in[i] + in[i - 1] + in[i + 1] + in[i - n] + in[i + n]);
}
