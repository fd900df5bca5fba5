#define SAMPLE(name, image_type, coordinates)                                                  \
    kernel void name(read_only image_type image, sampler_t sampler, global const float4 *at,   \
                     global float4 *out) {                                                     \
        size_t i = get_global_id(0);                                                           \
        out[i] = read_imagef(image, sampler, at[i] coordinates);                               \
    }

SAMPLE(sample_1d, image1d_t, .x)
SAMPLE(sample_2d, image2d_t, .xy)
SAMPLE(sample_3d, image3d_t, )
SAMPLE(sample_1d_array, image1d_array_t, .xy)
SAMPLE(sample_2d_array, image2d_array_t, )

#define COPY(suffix, type)                                                                     \
    kernel void copy_##suffix(read_only image2d_t from, write_only image2d_t to,               \
                              global type *seen) {                                             \
        int2 at = (int2)(get_global_id(0), get_global_id(1));                                  \
        type pixel = read_image##suffix(from, at);                                             \
        seen[get_global_linear_id()] = pixel;                                                  \
        write_image##suffix(to, at, pixel);                                                    \
    }

COPY(f, float4)
COPY(i, int4)
COPY(ui, uint4)
