#pragma OPENCL EXTENSION cl_khr_fp16 : enable

// In the order: to nearest, towards zero, upward, downward.
#define MODES(f) *out++ = f##_rte(x); *out++ = f##_rtz(x); *out++ = f##_rtp(x); *out++ = f##_rtn(x);
#define EACH_INTEGER(X) X(char) X(uchar) X(short) X(ushort) X(int) X(uint) X(long) X(ulong)
#define START(T, count) T x = in[get_global_id(0)]; out += count * get_global_id(0);

#define WRAP_AND_SATURATE(T) *out++ = convert_##T(x); *out++ = convert_##T##_sat(x);
#define FROM_INTEGER(T) \
    kernel void T##_to_integers(global const T *in, global long *out) { \
        START(T, 16) EACH_INTEGER(WRAP_AND_SATURATE) \
    } \
    kernel void T##_to_floats(global const T *in, global double *out) { \
        START(T, 12) MODES(convert_half) MODES(convert_float) MODES(convert_double) \
    }
FROM_INTEGER(char) FROM_INTEGER(ushort) FROM_INTEGER(int) FROM_INTEGER(uint)
FROM_INTEGER(long) FROM_INTEGER(ulong)

#define SATURATE(T) MODES(convert_##T##_sat)
#define STORED(mode) vstore_half##mode(x, 0, (half *)&bits); *out++ = vload_half(0, (half *)&bits);
#define FROM_FLOAT(T) \
    kernel void T##_to_integers(global const double *in, global long *out) { \
        START(T, 32) EACH_INTEGER(SATURATE) \
    } \
    kernel void T##_to_floats(global const double *in, global double *out) { \
        START(T, 12) MODES(convert_half) MODES(convert_float) \
        ushort bits; \
        STORED(_rte) STORED(_rtz) STORED(_rtp) STORED(_rtn) \
    }
FROM_FLOAT(float) FROM_FLOAT(double)
