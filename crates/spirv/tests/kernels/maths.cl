#pragma OPENCL EXTENSION cl_khr_fp16 : enable

#define ONE(f) case __COUNTER__ - first: result = f(x); break;
#define TWO(f) case __COUNTER__ - first: result = f(x, y); break;
#define WITH_INT(f) case __COUNTER__ - first: result = f(x, n); break;
#define SECOND(f) case __COUNTER__ - first: result = f; break;

#define fract_of(x) fract(x, &other)
#define fract_floor (fract(x, &other), other)
#define modf_of(x) modf(x, &other)
#define modf_whole (modf(x, &other), other)
#define sincos_of(x) sincos(x, &other)
#define sincos_cos (sincos(x, &other), other)
#define frexp_of(x) frexp(x, &whole)
#define frexp_exponent (frexp(x, &whole), whole)
#define remquo_of(x, y) remquo(x, y, &whole)
#define remquo_quotient (remquo(x, y, &whole), whole)
#define lgamma_sign (lgamma_r(x, &whole), whole)
#define divide(x, y) ((x) / (y))
#define multiply_add(x, y) fma(x, y, x)
#define chain(x, y) (((x) + (y)) / (y) - (x))
#define classes(x) (isnan(x) + 2 * isinf(x) + 4 * isfinite(x) + 8 * isnormal(x) + 16 * (signbit(x) && x == x))
#define order(x, y) (isless(x, y) + 2 * isgreaterequal(x, y) + 4 * islessgreater(x, y) + 8 * isunordered(x, y) + 16 * isnotequal(x, y))

// The function is the same for all work-items, so that each gets a loop that can vectorise.
#define MATHS(T) \
    kernel void of_##T(int function, global const double *in, global double *out) { \
        size_t i = get_global_id(0); \
        T x = in[3 * i], y = in[3 * i + 1], other; \
        int n = in[3 * i + 2], whole; \
        double result = 0; \
        enum { first = __COUNTER__ + 1 }; \
        switch (function) { \
        ONE(acos) ONE(acosh) ONE(acospi) ONE(asin) ONE(asinh) ONE(asinpi) ONE(atan) ONE(atanh) \
        ONE(atanpi) ONE(cbrt) ONE(ceil) ONE(cos) ONE(cosh) ONE(cospi) ONE(erf) ONE(erfc) ONE(exp) \
        ONE(exp2) ONE(exp10) ONE(expm1) ONE(fabs) ONE(floor) ONE(ilogb) ONE(lgamma) ONE(log) \
        ONE(log2) ONE(log10) ONE(log1p) ONE(logb) ONE(rint) ONE(round) ONE(rsqrt) ONE(sin) \
        ONE(sinh) ONE(sinpi) ONE(sqrt) ONE(tan) ONE(tanh) ONE(tanpi) ONE(tgamma) ONE(trunc) \
        ONE(degrees) ONE(radians) ONE(sign) ONE(classes) \
        TWO(atan2) TWO(atan2pi) TWO(copysign) TWO(fdim) TWO(fmax) TWO(fmin) TWO(fmod) TWO(hypot) \
        TWO(maxmag) TWO(minmag) TWO(nextafter) TWO(pow) TWO(powr) TWO(remainder) TWO(step) \
        TWO(divide) TWO(multiply_add) TWO(chain) TWO(order) \
        WITH_INT(ldexp) WITH_INT(pown) WITH_INT(rootn) \
        ONE(fract_of) SECOND(fract_floor) ONE(modf_of) SECOND(modf_whole) ONE(sincos_of) \
        SECOND(sincos_cos) ONE(frexp_of) SECOND(frexp_exponent) TWO(remquo_of) \
        SECOND(remquo_quotient) SECOND(lgamma_sign) \
        } \
        out[i] = result; \
    }
MATHS(half)
MATHS(float)
MATHS(double)

kernel void geometry(global const float4 *in, global float *out) {
    float4 a = in[0], b = in[1], huge = in[2];
    vstore4(cross(a, b), 0, out);
    vstore4(normalize(huge), 1, out);
    vstore4(fast_normalize(b), 2, out);
    vstore4((float4)(dot(a, b), length(huge), distance(a.xy, b.xy), fast_length(b)), 3, out);
    vstore4((float4)(mix(a.x, b.y, 0.25f), smoothstep(a.x, b.y, a.y), clamp(b.y, a.x, a.z), mad(a.y, a.z, b.y)), 4, out);
}

#define ROUGH(f) *out++ = native_##f(x); *out++ = half_##f(x);
kernel void rough(float x, global float *out) {
    ROUGH(cos) ROUGH(sin) ROUGH(tan) ROUGH(exp) ROUGH(exp2) ROUGH(exp10) ROUGH(log) ROUGH(log2)
    ROUGH(log10) ROUGH(sqrt) ROUGH(rsqrt) ROUGH(recip)
    vstore4((float4)(native_powr(x, x), half_powr(x, x), native_divide(1, x), half_divide(1, x)), 0, out);
}
