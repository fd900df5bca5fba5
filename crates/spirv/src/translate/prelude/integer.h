// The helpers for integers of BITS bits: U is that type, and S its signed twin.

#define U JOIN(u, BITS)
#define S JOIN(s, BITS)
#define FN(name) JOIN(ze_##name##_, U)
#define ALL ((U)~0ull)
#define TOP ((U)(1ull << (BITS - 1)))

// A division that would trap gives some value instead.
HELPER U FN(u_div)(U a, U b) { return a / (b ? b : 1); }
HELPER U FN(u_rem)(U a, U b) { return a % (b ? b : 1); }
HELPER S FN(safe_divisor)(U a, U b) { return (b == 0) | ((a == TOP) & (b == ALL)) ? 1 : (S)b; }
HELPER U FN(s_div)(U a, U b) { return (S)a / FN(safe_divisor)(a, b); }
HELPER U FN(s_rem)(U a, U b) { return (S)a % FN(safe_divisor)(a, b); }
HELPER U FN(floored_mod)(U a, U b) {
    U rest = FN(s_rem)(a, b);
    return rest && (S)(rest ^ b) < 0 ? rest + b : rest;
}

HELPER U FN(u_min)(U a, U b) { return a < b ? a : b; }
HELPER U FN(u_max)(U a, U b) { return a > b ? a : b; }
HELPER U FN(s_min)(U a, U b) { return (S)a < (S)b ? (S)a : (S)b; }
HELPER U FN(s_max)(U a, U b) { return (S)a > (S)b ? (S)a : (S)b; }
HELPER U FN(u_abs)(U a) { return a; }
HELPER U FN(s_abs)(U a) { return (S)a < 0 ? -a : a; }
HELPER U FN(u_abs_diff)(U a, U b) { return a < b ? b - a : a - b; }
HELPER U FN(s_abs_diff)(U a, U b) { return (S)a < (S)b ? b - a : a - b; }
HELPER U FN(carry)(U a, U b) { return (U)(a + b) < a; }
HELPER U FN(borrow)(U a, U b) { return a < b; }

HELPER U FN(u_hadd)(U a, U b) { return (a & b) + ((a ^ b) >> 1); }
HELPER U FN(s_hadd)(U a, U b) { return (a & b) + (U)((S)(a ^ b) >> 1); }
HELPER U FN(u_rhadd)(U a, U b) { return (a | b) - ((a ^ b) >> 1); }
HELPER U FN(s_rhadd)(U a, U b) { return (a | b) - (U)((S)(a ^ b) >> 1); }

HELPER U FN(extreme)(U sign) { return (S)sign < 0 ? TOP : TOP - 1; }
HELPER U FN(u_add_sat)(U a, U b) { return FN(carry)(a, b) ? ALL : a + b; }
HELPER U FN(u_sub_sat)(U a, U b) { return a < b ? 0 : a - b; }
HELPER U FN(s_add_sat)(U a, U b) { U r = a + b; return (S)((r ^ a) & (r ^ b)) < 0 ? FN(extreme)(a) : r; }
HELPER U FN(s_sub_sat)(U a, U b) { U r = a - b; return (S)((r ^ a) & (a ^ b)) < 0 ? FN(extreme)(a) : r; }

#if BITS == 64
HELPER U FN(u_mul_hi)(U a, U b) { return ze_high_product(a, b); }
HELPER U FN(s_mul_hi)(U a, U b) { return ze_high_product(a, b) - ((S)a < 0 ? b : 0) - ((S)b < 0 ? a : 0); }
#else
HELPER U FN(u_mul_hi)(U a, U b) { return ZE_OPAQUE((u64)a * b) >> BITS; }
HELPER U FN(s_mul_hi)(U a, U b) { return ZE_OPAQUE((s64)(S)a * (S)b) >> BITS; }
#endif
HELPER U FN(u_mad_hi)(U a, U b, U c) { return FN(u_mul_hi)(a, b) + c; }
HELPER U FN(s_mad_hi)(U a, U b, U c) { return FN(s_mul_hi)(a, b) + c; }
HELPER U FN(u_mad_sat)(U a, U b, U c) { return FN(u_mul_hi)(a, b) ? ALL : FN(u_add_sat)(1u * a * b, c); }
HELPER U FN(s_mad_sat)(U a, U b, U c) {
    U product = 1u * a * b, low = product + c;
    U high = FN(s_mul_hi)(a, b) + FN(carry)(product, c) - ((S)c < 0);
    return high == (U)((S)low >> (BITS - 1)) ? low : FN(extreme)(high);
}

HELPER U FN(popcount)(U a) { return ze_ones(a); }
HELPER U FN(clz)(U a) { return ze_leading_zeros(a) - (64 - BITS); }
HELPER U FN(ctz)(U a) { return ze_ones((U)(~a & (a - 1))); }
HELPER U FN(rotate)(U a, U by) { return 1u * a << (by & (BITS - 1)) | a >> (-by & (BITS - 1)); }
HELPER U FN(reverse)(U a) {
    U mask = ALL;
    for (u32 half = BITS / 2; half; half /= 2) {
        mask ^= 1u * mask << half;
        a = (a >> half & mask) | 1u * (a & mask) << half;
    }
    return a;
}

HELPER f32 FN(u_to_f32)(U a) { return (f32)a; }
HELPER f32 FN(s_to_f32)(U a) { return (f32)(S)a; }
HELPER f64 FN(u_to_f64)(U a) { return (f64)a; }
HELPER f64 FN(s_to_f64)(U a) { return (f64)(S)a; }

#if BITS >= 32
#define SCANS(T) \
    SCAN(add, T, a + b) SCAN(min, T, FN(u_min)(a, b)) SCAN(max, T, FN(u_max)(a, b)) \
    SCAN(smin, T, FN(s_min)(a, b)) SCAN(smax, T, FN(s_max)(a, b)) SCAN(mul, T, a * b) \
    SCAN(and, T, a & b) SCAN(or, T, a | b) SCAN(xor, T, a ^ b)
SCANS(U)
#undef SCANS
#endif

#undef U
#undef S
#undef FN
#undef ALL
#undef TOP
