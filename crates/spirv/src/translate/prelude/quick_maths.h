// The CPU's own functions of floats. A call of libm would keep a loop from vectorising, so these
// have selections in place of branches. They meet OpenCL's bounds with and without fused multiply-adds.
//
// Each polynomial has the least relative error on its range, by Lawson's algorithm.

#define INFINITY_F32 __builtin_inff()
#define NAN_F32 __builtin_nanf("")

// Adding one of these rounds a number to an integer, which is then the low bits of the sum.
#define ROUNDER_F32 0x1.8p23f
#define ROUNDER_F64 0x1.8p52

// e^r - 1 for |r| <= ln(2) / 2, to 1.4e-8.
HELPER f32 ze_expm1_near_zero(f32 r) {
    f32 square = r * r;
    f32 low = ze_mad_f32(r, 0.16666546f, 0.49999997f), high = ze_mad_f32(r, 0.00836626f, 0.041667435f);
    return ze_mad_f32(square, ze_mad_f32(square, ze_mad_f32(square, 0.0013870654f, high), low), r);
}

// x - k ln(2). The first part of ln(2) is so short that its product is exact.
HELPER f32 ze_less_ln2s(f32 x, f32 k) { return ze_mad_f32(k, -0x1.7f7d1cp-20f, ze_mad_f32(k, -0x1.62e4p-1f, x)); }

// x 2^k, for the k from -254 to 254 that `rounded` holds. Two factors reach both the denormals and
// infinity. At -254 they are zero, which spares the processor its slow way of underflowing.
HELPER f32 ze_scale(f32 x, f32 rounded) {
    u32 both = ze_bits_f32(rounded) - ze_bits_f32(ROUNDER_F32) + 254, first = both >> 1;
    return x * ze_as_f32(first << 23) * ze_as_f32((both - first) << 23);
}

HELPER f32 ze_quick_exp_f32(f32 x) {
    x = x > 89 ? 89 : x;
    x = x < -104 ? -176 : x;
    f32 rounded = ze_mad_f32(x, 1.442695f, ROUNDER_F32);
    return ze_scale(1 + ze_expm1_near_zero(ze_less_ln2s(x, rounded - ROUNDER_F32)), rounded);
}

HELPER f32 ze_quick_exp2_f32(f32 x) {
    x = x > 129 ? 129 : x;
    x = x < -151 ? -254 : x;
    f32 rounded = x + ROUNDER_F32;
    return ze_scale(1 + ze_expm1_near_zero((x - (rounded - ROUNDER_F32)) * 0.6931472f), rounded);
}

// It is g / (g + 2) with g = e^2x - 1, in which nothing cancels near zero. Beyond 10 it rounds to 1.
HELPER f32 ze_quick_tanh_f32(f32 x) {
    f32 magnitude = ze_fabs_f32(x), twice = 2 * (magnitude > 10 ? 10 : magnitude);
    f32 rounded = ze_mad_f32(twice, 1.442695f, ROUNDER_F32), power = ze_as_f32((ze_bits_f32(rounded) + 127) << 23);
    f32 g = ze_mad_f32(power, ze_expm1_near_zero(ze_less_ln2s(twice, rounded - ROUNDER_F32)), power - 1);
    return ze_copysign_f32(g / (g + 2), x);
}

// A number as 2^exponent (1 + excess), where 1 + excess lies within a factor of sqrt(2) of 1. If its
// logarithm is infinite or a NaN, the exponent is that logarithm and the excess is finite.
typedef struct { f32 exponent, excess; } Octave;

HELPER Octave ze_octave(f32 x) {
    const u32 least = ze_bits_f32(0.70710677f);
    bool tiny = x < 0x1p-126f;
    u32 above = ze_bits_f32(x * (tiny ? 0x1p23f : 1)) - least;
    f32 exponent = (f32)((s32)above >> 23) - (tiny ? 23 : 0);
    exponent = x < INFINITY_F32 ? exponent : x;
    exponent = x == 0 ? -INFINITY_F32 : exponent;
    return (Octave){x < 0 ? NAN_F32 : exponent, ze_as_f32((above & 0x7fffffu) + least) - 1};
}

// ln(1 + f) for an excess, to 4.2e-9.
HELPER f32 ze_log_of_excess(f32 f) {
    f32 square = f * f;
    f32 rest = ze_mad_f32(square, -0.07622862f, ze_mad_f32(f, 0.12908499f, -0.13244689f));
    rest = ze_mad_f32(square, rest, ze_mad_f32(f, 0.14181219f, -0.16608763f));
    rest = ze_mad_f32(square, rest, ze_mad_f32(f, 0.20002f, -0.250016f));
    rest = ze_mad_f32(square, rest, ze_mad_f32(f, 0.33333325f, -0.49999988f));
    return ze_mad_f32(square, rest, f);
}

HELPER f32 ze_quick_log_f32(f32 x) {
    Octave parts = ze_octave(x);
    return ze_mad_f32(parts.exponent, 0.6931472f, ze_log_of_excess(parts.excess));
}

HELPER f32 ze_quick_log2_f32(f32 x) {
    Octave parts = ze_octave(x);
    return ze_mad_f32(ze_log_of_excess(parts.excess), 1.442695f, parts.exponent);
}

// Powers magnify the error of a logarithm, so they are computed in doubles. That also makes a result
// exact if it is a float, as that of pow(10, 3) and log10(1000) is.

// log2(x), to 1.7e-11.
HELPER f64 ze_wide_log2(f32 x) {
    Octave parts = ze_octave(x);
    f64 f = parts.excess, square = f * f;
    f64 rest = ze_mad_f64(square, 0.07736965822136066, ze_mad_f64(f, -0.14283902487327543, 0.14474869346302857));
    rest = ze_mad_f64(square, rest, ze_mad_f64(f, -0.14315656507030466, 0.15876977270454548));
    rest = ze_mad_f64(square, rest, ze_mad_f64(f, -0.1803005891291455, 0.2061753609928558));
    rest = ze_mad_f64(square, rest, ze_mad_f64(f, -0.2404531661897422, 0.28853729343380596));
    rest = ze_mad_f64(square, rest, ze_mad_f64(f, -0.3606736748162879, 0.4808983613958419));
    rest = ze_mad_f64(square, rest, ze_mad_f64(f, -0.7213475208688189, 1.442695040868705));
    return ze_mad_f64(f, rest, parts.exponent);
}

// 2^x, to 2e-9 before it is rounded.
HELPER f32 ze_wide_exp2(f64 x) {
    f64 inside = ze_fabs_f64(x) > 160 ? ze_copysign_f64(160, x) : x;
    f64 rounded = inside + ROUNDER_F64, r = inside - (rounded - ROUNDER_F64), square = r * r;
    f64 rest = ze_mad_f64(r, 0.0001535336166124052, 0.001339887585729122);
    rest = ze_mad_f64(square, rest, ze_mad_f64(r, 0.009618437370458203, 0.05550332467323278));
    rest = ze_mad_f64(square, rest, ze_mad_f64(r, 0.24022647913406533, 0.6931472028569761));
    return ze_narrow_f64(ze_mad_f64(r, rest, 1) * ze_as_f64((ze_bits_f64(rounded) + 1023) << 52));
}

HELPER f32 ze_quick_exp10_f32(f32 x) { return ze_wide_exp2(x * 3.321928094887362); }
HELPER f32 ze_quick_log10_f32(f32 x) { return ze_narrow_f64(ze_wide_log2(x) * 0.3010299956639812); }

// The cases that powr leaves undefined are those in which this product is a NaN.
HELPER f32 ze_quick_powr_f32(f32 x, f32 y) { return ze_wide_exp2(y * ze_wide_log2(x)); }

HELPER f32 ze_quick_pow_f32(f32 x, f32 y) {
    f32 power = ze_quick_powr_f32(ze_fabs_f32(x), y), half = 0.5f * y;
    power = (y == 0) | (x == 1) | ((x == -1) & (ze_fabs_f32(y) == INFINITY_F32)) ? 1 : power;
    f32 if_whole = ze_rint_f32(half) == half ? power : ze_copysign_f32(power, x);
    f32 if_fraction = (x < 0) & (x > -INFINITY_F32) ? NAN_F32 : power;
    return ze_rint_f32(y) == y ? if_whole : if_fraction;
}

// Larger angles need more digits of pi than two doubles have, and go to libm.
HELPER bool ze_is_far(f32 angle) { return ze_fabs_f32(angle) > 0x1p21f; }

// sin(x + turn pi), for a turn of 0 or 1/2.
HELPER f32 ze_wave(f32 x, f64 turn) {
    f64 rounded = (turn ? ze_mad_f64(x, 1 / PI, turn) + ROUNDER_F64 : ze_mad_f64(x, 1 / PI, ROUNDER_F64));
    f64 k = rounded - ROUNDER_F64 - turn;
    // The first part of pi is so short that its product is exact. An odd k turns the sign.
    f64 rest = ze_mad_f64(k, -0x1.0b4611a626331p-33, ze_mad_f64(k, -0x1.921fb544p1, x));
    f32 r = (f32)ze_as_f64(ze_bits_f64(rest) ^ ze_bits_f64(rounded) << 63), square = r * r;
    // This is sin(r) for |r| <= pi / 2, to 6.8e-9.
    f32 sum = ze_mad_f32(square, 2.6051405e-06f, -0.0001980944f);
    sum = ze_mad_f32(square, ze_mad_f32(square, sum, 0.0083330665f), -0.1666666f);
    f32 wave = ze_mad_f32(sum * square, r, r);
    // Rounding can carry it just past 1, where a caller's acos or sqrt would give a NaN.
    wave = ze_fabs_f32(wave);
    return ze_copysign_f32(wave > 1 ? 1 : wave, r);
}

// ze_bulk_<name> gives the results of ze_<name> for a whole run. See `schedule/bulk.rs`.
#define WAVE(name, turn) \
    HELPER f32 ze_quick_##name##_f32(f32 x) { return ze_is_far(x) ? LIBM(name##f)(x) : ze_wave(x, turn); } \
    CALLED_HELPER void ze_bulk_quick_##name##_f32(f32* restrict out, s64 n, const f32* restrict x) { \
        u32 any_far = 0; \
        for (s64 i = 0; i < n; i++) out[i] = ze_wave(x[i], turn), any_far |= ze_is_far(x[i]); \
        for (s64 i = 0; any_far && i < n; i++) \
            if (ze_is_far(x[i])) out[i] = LIBM(name##f)(x[i]); \
    }
WAVE(sin, 0)
WAVE(cos, 0.5)

// Either operand may be in `out`.
#define BULK_OF_TWO(name) \
    CALLED_HELPER void ze_bulk_quick_##name##_f32(f32* out, s64 n, const f32* x, const f32* y) { \
        ZE_INDEPENDENT for (s64 i = 0; i < n; i++) out[i] = ze_quick_##name##_f32(x[i], y[i]); \
    }
BULK_OF_TWO(pow)
BULK_OF_TWO(powr)

HELPER f32* ze_repeat(f32* out, s64 n, f32 x) {
    for (s64 i = 0; i < n; i++) out[i] = x;
    return out;
}
