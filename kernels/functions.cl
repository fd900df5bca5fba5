// Kernels for benches/suite whose time goes into built-in functions: maths, halves and sampling.

#define EACH(f)                                                                          \
    kernel void each_##f(global const float *in, global float *out) {                    \
        size_t i = get_global_id(0);                                                     \
        out[i] = f(in[i]);                                                               \
    }
EACH(exp)
EACH(log)
EACH(sin)
EACH(tanh)

kernel void each_pow(global const float *base, global const float *power, global float *out) {
    size_t i = get_global_id(0);
    out[i] = pow(base[i], power[i]);
}

#define GROUP 64

// Combines one value of each work-item by a tree in local memory, and gives all of them the result.
#define REDUCE(name, combined)                                                           \
    static float name(float value, local float *tree) {                                  \
        int lane = get_local_id(0);                                                      \
        tree[lane] = value;                                                              \
        for (int width = GROUP / 2; width > 0; width /= 2) {                             \
            barrier(CLK_LOCAL_MEM_FENCE);                                                \
            if (lane < width) {                                                          \
                float a = tree[lane], b = tree[lane + width];                            \
                tree[lane] = combined;                                                   \
            }                                                                            \
        }                                                                                \
        barrier(CLK_LOCAL_MEM_FENCE);                                                    \
        return tree[0];                                                                  \
    }
REDUCE(group_max, fmax(a, b))
REDUCE(group_sum, a + b)

// One group for each row.
__attribute__((reqd_work_group_size(GROUP, 1, 1)))
kernel void softmax(int columns, global const float *in, global float *out) {
    local float maxima[GROUP], sums[GROUP];
    in += get_group_id(0) * columns;
    out += get_group_id(0) * columns;
    float most = -INFINITY, sum = 0;
    for (int i = get_local_id(0); i < columns; i += GROUP) most = fmax(most, in[i]);
    most = group_max(most, maxima);
    for (int i = get_local_id(0); i < columns; i += GROUP) sum += out[i] = exp(in[i] - most);
    sum = group_sum(sum, sums);
    for (int i = get_local_id(0); i < columns; i += GROUP) out[i] /= sum;
}

// A matrix times a vector, with one work-item for each row. `columns` is a multiple of eight.
#define BY_ROWS(T, load)                                                                 \
    kernel void rows_of_##T(int columns, global const T *matrix, global const float *vector, \
                            global float *out) {                                         \
        global const T *row = matrix + get_global_id(0) * columns;                       \
        float8 sums = 0;                                                                 \
        for (int i = 0; i < columns / 8; i++) sums += load(i, row) * vload8(i, vector);  \
        float4 four = sums.even + sums.odd;                                              \
        out[get_global_id(0)] = (four.x + four.y) + (four.z + four.w);                   \
    }
BY_ROWS(half, vload_half8)
BY_ROWS(float, vload8)

constant sampler_t smooth = CLK_NORMALIZED_COORDS_TRUE | CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_LINEAR;

// Turns an image about its centre. One work-item per pixel of the result.
kernel void turn(float cosine, float sine, read_only image2d_t image, global float *out) {
    size_t x = get_global_id(0), y = get_global_id(1), width = get_global_size(0);
    float2 from = (float2)((x + 0.5f) / width, (y + 0.5f) / get_global_size(1)) - 0.5f;
    float2 at = (float2)(cosine * from.x - sine * from.y, sine * from.x + cosine * from.y) + 0.5f;
    vstore4(read_imagef(image, smooth, at), y * width + x, out);
}
