#pragma OPENCL EXTENSION cl_khr_3d_image_writes : enable

#define SAMPLE(shape, coordinate) \
    kernel void sample_##shape(read_only image##shape##_t image, sampler_t sampler, global const float4 *at, global float4 *out) { \
        out[get_global_id(0)] = read_imagef(image, sampler, at[get_global_id(0)].coordinate); \
    }
SAMPLE(1d, x) SAMPLE(1d_array, xy) SAMPLE(2d, xy) SAMPLE(2d_array, xyzw) SAMPLE(3d, xyzw)

constant sampler_t to_border = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_CLAMP | CLK_FILTER_NEAREST;

// Reads one image, one texel past its end too, and writes the other.
#define TRANSFER(T, suffix) \
    kernel void transfer_##T(read_only image2d_t from, write_only image2d_t to, global T##4 *values) { \
        int2 at = (int2)((int)get_global_id(0), 0); \
        if (at.x < get_image_width(to)) write_image##suffix(to, at, values[at.x]); \
        values[at.x] = read_image##suffix(from, to_border, at); \
    }
TRANSFER(float, f) TRANSFER(int, i) TRANSFER(uint, ui)

kernel void describe(read_only image3d_t volume, read_only image2d_array_t layers, global int *out) {
    vstore4((int4)(get_image_width(volume), get_image_height(volume), get_image_depth(volume), get_image_array_size(layers)), 0, out);
    out[4] = get_image_channel_order(volume) == CLK_RG;
    out[5] = get_image_channel_data_type(volume) == CLK_FLOAT;
    out[6] = read_imagef(volume, (int4)(1, 2, 3, 0)).y;
}
