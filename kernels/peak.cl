// Peak throughput for benches/suite: reading memory and multiply-adds, at several vector widths.

// Each work-item adds 16 values that lie a group apart.
#define READ(T)                                                                          \
    kernel void read_##T(global const float *in, global float *out) {                    \
        size_t first = get_group_id(0) * get_local_size(0) * 16 + get_local_id(0);       \
        T sum = 0;                                                                       \
        for (int i = 0; i < 16; i++) sum += ((global const T *)in)[first + i * get_local_size(0)]; \
        ((global T *)out)[get_global_id(0)] = sum;                                       \
    }
READ(float)
READ(float4)
READ(float16)

// Each work-item runs one chain of 512 dependent multiply-adds on every lane.
#define MAD(T, Scalar)                                                                   \
    kernel void mad_##T(global const Scalar *in, global Scalar *out) {                   \
        T x = ((global const T *)in)[get_global_id(0)], y = x, z = x;                    \
        for (int i = 0; i < 64; i++) {                                                   \
            _Pragma("unroll") for (int j = 0; j < 4; j++) {                              \
                x = y * x + z;                                                           \
                y = x * y + z;                                                           \
            }                                                                            \
        }                                                                                \
        ((global T *)out)[get_global_id(0)] = y;                                         \
    }
MAD(float, float)
MAD(float4, float)
MAD(float16, float)
MAD(double, double)
MAD(double4, double)
MAD(uint, uint)
MAD(uint4, uint)
