// The helpers for floats of BITS bits: F is that type. The 64-bit ones come first, so that the
// 32-bit ones can lean on them where libm has no such function.

#define F JOIN(f, BITS)
#define FN(name) JOIN(ze_##name##_, F)
#define PI 3.14159265358979323846
#define NOT_A_NUMBER ((F)ze_as_f32(0x7fc00000u))
#define INFINITE ((F)ze_as_f32(0x7f800000u))
#if BITS == 64
#define M(name) LIBM(name)
#define FROM_F64(x) (x)
#define BELOW_ONE 0x1.fffffffffffffp-1
#define HUGE_SCALE 0x1p600
#define LARGE 0x1p400
#else
#define M(name) LIBM(name##f)
#define FROM_F64(x) ze_narrow_f64(x)
#define BELOW_ONE 0x1.fffffep-1f
#define HUGE_SCALE 0x1p90f
#define LARGE 0x1p40f
#endif

#define OF_ONE(name) HELPER F JOIN(ze_##name##_, F)(F x) { return M(name)(x); }
#define OF_TWO(name) HELPER F JOIN(ze_##name##_, F)(F x, F y) { return M(name)(x, y); }
OF_ONE(acos) OF_ONE(acosh) OF_ONE(asin) OF_ONE(asinh) OF_ONE(atan) OF_ONE(atanh) OF_ONE(ceil)
OF_ONE(cosh) OF_ONE(erf) OF_ONE(erfc) OF_ONE(expm1) OF_ONE(fabs) OF_ONE(floor) OF_ONE(log10)
OF_ONE(log1p) OF_ONE(logb) OF_ONE(rint) OF_ONE(sinh) OF_ONE(sqrt) OF_ONE(tan) OF_ONE(tanh)
OF_ONE(tgamma) OF_ONE(trunc) OF_ONE(cos) OF_ONE(exp) OF_ONE(exp2) OF_ONE(log) OF_ONE(log2) OF_ONE(sin)
OF_TWO(atan2) OF_TWO(copysign) OF_TWO(fdim) OF_TWO(fmod) OF_TWO(hypot) OF_TWO(nextafter) OF_TWO(pow)
OF_TWO(remainder)
#undef OF_ONE
#undef OF_TWO

#ifdef __CUDACC__
HELPER F FN(fmin)(F x, F y) { return M(fmin)(x, y); }
HELPER F FN(fmax)(F x, F y) { return M(fmax)(x, y); }
HELPER F FN(rsqrt)(F x) { return M(rsqrt)(x); }
#else
// libm's would be calls, which keep a loop from vectorising.
HELPER F FN(fmin)(F x, F y) { return (y < x) | (x != x) ? y : x; }
HELPER F FN(fmax)(F x, F y) { return (y > x) | (x != x) ? y : x; }
HELPER F FN(rsqrt)(F x) { return 1 / M(sqrt)(x); }
#endif

HELPER F FN(negate)(F x) { return -x; }
HELPER F FN(divide)(F x, F y) { return x / y; }
HELPER F FN(fma)(F a, F b, F c) { return M(fma)(a, b, c); }
HELPER F FN(mad)(F a, F b, F c) { return MAD(M(fma), a, b, c); }
HELPER F FN(round)(F x) { return M(trunc)(x + M(copysign)(BELOW_ONE / 2, x)); }
HELPER F FN(floored_mod)(F x, F y) {
    F rest = M(fmod)(x, y);
    return rest != 0 && (rest < 0) != (y < 0) ? rest + y : rest;
}
HELPER F FN(maxmag)(F x, F y) { return M(fabs)(x) > M(fabs)(y) ? x : M(fabs)(y) > M(fabs)(x) ? y : FN(fmax)(x, y); }
HELPER F FN(minmag)(F x, F y) { return M(fabs)(x) < M(fabs)(y) ? x : M(fabs)(y) < M(fabs)(x) ? y : FN(fmin)(x, y); }

HELPER F FN(fclamp)(F x, F least, F most) { return FN(fmin)(FN(fmax)(x, least), most); }
HELPER F FN(degrees)(F x) { return x * (F)(180 / PI); }
HELPER F FN(radians)(F x) { return x * (F)(PI / 180); }
HELPER F FN(mix)(F x, F y, F a) { return FN(mad)(y - x, a, x); }
HELPER F FN(step)(F edge, F x) { return x < edge ? 0 : 1; }
HELPER F FN(sign)(F x) { return x > 0 ? 1 : x < 0 ? -1 : x == 0 ? x : 0; }
HELPER F FN(smoothstep)(F from, F to, F x) {
    F t = FN(fclamp)((x - from) / (to - from), 0, 1);
    return t * t * (3 - 2 * t);
}

HELPER F FN(ldexp)(F x, u32 n) { return M(ldexp)(x, (s32)n); }
HELPER u32 FN(ilogb)(F x) { return x == 0 ? 0x80000000u : M(fabs)(x) < INFINITE ? M(ilogb)(x) : 0x7fffffff; }
HELPER F FN(frexp)(F x) { int exponent; return M(frexp)(x, &exponent); }
HELPER u32 FN(int_frexp)(F x) { return x != 0 && M(fabs)(x) < INFINITE ? M(ilogb)(x) + 1 : 0; }
HELPER F FN(modf)(F x) { return M(copysign)(M(fabs)(x) == INFINITE ? 0 : x - M(trunc)(x), x); }
HELPER F FN(fract)(F x) {
    F rest = x - M(floor)(x);
    return x == 0 || M(fabs)(x) == INFINITE ? M(copysign)((F)0, x) : rest > BELOW_ONE ? BELOW_ONE : rest;
}
HELPER F FN(half_fract)(F x) { return FN(fract)(x) > 0x1.ffcp-1f ? 0x1.ffcp-1f : FN(fract)(x); }

HELPER F FN(acospi)(F x) { return FROM_F64(LIBM(acos)((f64)x) / PI); }
HELPER F FN(asinpi)(F x) { return FROM_F64(LIBM(asin)((f64)x) / PI); }
HELPER F FN(atanpi)(F x) { return FROM_F64(LIBM(atan)((f64)x) / PI); }
HELPER F FN(atan2pi)(F y, F x) { return FROM_F64(LIBM(atan2)((f64)y, (f64)x) / PI); }
HELPER F FN(exp10)(F x) { return FROM_F64(LIBM(pow)(10.0, (f64)x)); }
HELPER F FN(pown)(F x, u32 n) { return FROM_F64(LIBM(pow)((f64)x, (f64)(s32)n)); }
HELPER F FN(powr)(F x, F y) {
    bool undefined = x < 0 || x != x || y != y || (y == 0 && (x == 0 || x == INFINITE)) || (x == 1 && M(fabs)(y) == INFINITE);
    return undefined ? NOT_A_NUMBER : M(pow)(M(fabs)(x), y);
}
HELPER F FN(lgamma)(F x) { return FROM_F64(ze_log_gamma(x)); }
HELPER u32 FN(int_lgamma)(F x) {
    F whole = M(floor)(x);
    return x > 0 ? 1 : x == whole || x != x ? 0 : M(fmod)(whole, 2) == 0 ? 1 : -1;
}

#if BITS == 64
// sin(pi x) for 0 <= x <= 1/2, with the argument kept where its rounding does no harm.
HELPER F ze_quarter_wave(F x) { return x <= 0.25 ? M(sin)(PI * x) : M(cos)(PI * (0.5 - x)); }
LARGE_HELPER F FN(sinpi)(F x) {
    F turn = M(remainder)(x, 2.0), part = M(fabs)(turn), value = ze_quarter_wave(part > 0.5 ? 1 - part : part);
    return M(copysign)(value, value == 0 ? x : turn);
}
LARGE_HELPER F FN(cospi)(F x) {
    F part = M(fabs)(M(remainder)(x, 2.0)), near = part > 0.5 ? 1 - part : part;
    F value = near <= 0.25 ? M(cos)(PI * near) : M(sin)(PI * (0.5 - near));
    return part > 0.5 ? -value : value;
}
HELPER F FN(tanpi)(F x) { return FN(sinpi)(x) / FN(cospi)(x); }
LARGE_HELPER F FN(cbrt)(F x) {
    // One step of Newton's method, as glibc's can be further off than OpenCL allows.
    F root = M(cbrt)(x), step = (x / (root * root) - root) / 3;
    return step == step ? root + step : root;
}
LARGE_HELPER F FN(rootn)(F x, u32 bits) {
    F n = (s32)bits, magnitude = M(fabs)(x);
    if (n == 0 || (x < 0 && bits % 2 == 0)) return NOT_A_NUMBER;
    // The rounding of 1/n is magnified by the logarithm, so it is taken back.
    F power = 1 / n, root = M(pow)(magnitude, power), fix = root * (M(fma)(-power, n, 1.0) / n * M(log)(magnitude));
    root = M(fabs)(fix) < INFINITE ? root + fix : root;
    return bits % 2 ? M(copysign)(root, x) : root;
}
// The low seven bits of the quotient, where libm promises three.
LARGE_HELPER u32 FN(int_remquo)(F x, F y) {
    F divisor = M(fabs)(y), part = M(fmod)(M(fabs)(x), 128 * divisor), rest = M(remainder)(part, divisor);
    u32 quotient = ze_to_u32_f64(M(rint)(part / divisor - rest / divisor)) & 127;
    return (x < 0) != (y < 0) ? -quotient : quotient;
}
#define FAST(name, fast) HELPER F FN(native_##name)(F x) { return FN(name)(x); }
HELPER F FN(native_divide)(F x, F y) { return x / y; }
#else
HELPER F FN(sinpi)(F x) { return FROM_F64(ze_sinpi_f64(x)); }
HELPER F FN(cospi)(F x) { return FROM_F64(ze_cospi_f64(x)); }
HELPER F FN(tanpi)(F x) { return FROM_F64(ze_tanpi_f64(x)); }
HELPER F FN(cbrt)(F x) { return M(cbrt)(x); }
HELPER F FN(rootn)(F x, u32 n) { return FROM_F64(ze_rootn_f64(x, n)); }
HELPER u32 FN(int_remquo)(F x, F y) { return ze_int_remquo_f64(x, y); }
#define FAST(name, fast) HELPER F FN(native_##name)(F x) { return NATIVE(name, fast, x); }
#ifdef __CUDACC__
HELPER F FN(native_divide)(F x, F y) { return __fdividef(x, y); }
#else
HELPER F FN(native_divide)(F x, F y) { return x / y; }
#endif
#endif

FAST(cos, __cosf(x)) FAST(sin, __sinf(x)) FAST(tan, __tanf(x)) FAST(sqrt, sqrtf(x)) FAST(rsqrt, rsqrtf(x))
FAST(exp, __expf(x)) FAST(exp2, exp2f(x)) FAST(exp10, __exp10f(x))
FAST(log, __logf(x)) FAST(log2, __log2f(x)) FAST(log10, __log10f(x))
HELPER F FN(native_recip)(F x) { return FN(native_divide)(1, x); }
HELPER F FN(native_powr)(F x, F y) { return FN(native_exp2)(y * FN(native_log2)(x)); }
#undef FAST

// Lengths are taken of vectors scaled by a power of two, chosen by their `largest` component.
HELPER F FN(scaled)(F x, F largest) { return x * (largest > LARGE ? 1 / HUGE_SCALE : largest < 1 / LARGE ? HUGE_SCALE : 1); }
HELPER F FN(unscaled_root)(F square, F largest) {
    return M(sqrt)(square) * (largest > LARGE ? HUGE_SCALE : largest < 1 / LARGE ? 1 / HUGE_SCALE : 1);
}
HELPER F FN(scaled_direction)(F x, F largest) {
    return largest != INFINITE ? FN(scaled)(x, largest) : M(fabs)(x) == INFINITE ? M(copysign)((F)1, x) : 0 * x;
}
HELPER F FN(unit_factor)(F square) { return square == 0 ? 1 : FN(rsqrt)(square); }

#define SCANS(T) \
    SCAN(add, T, a + b) SCAN(mul, T, a * b) SCAN(min, T, FN(fmin)(a, b)) SCAN(max, T, FN(fmax)(a, b))
SCANS(F)
#undef SCANS

#undef F
#undef FN
#undef M
#undef FROM_F64
#undef BELOW_ONE
#undef HUGE_SCALE
#undef LARGE
