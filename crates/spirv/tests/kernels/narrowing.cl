// Each kernel makes two floats of doubles, side by side, and widens them again.

#pragma OPENCL EXTENSION cl_khr_fp16 : enable

#define WIDENED(name, result) \
    kernel void name(global double2 *numbers) { \
        double2 wide = *numbers; \
        float2 x = convert_float2(wide); \
        *numbers = convert_double2(result); \
    }

WIDENED(to_nearest, x)
WIDENED(to_zero, convert_float2_rtz(wide))
WIDENED(upward, convert_float2_rtp(wide))
WIDENED(to_half, as_half2(as_ushort2(convert_half2(wide))))

// These functions compute in doubles.
WIDENED(of_acospi, acospi(x))
WIDENED(of_asinpi, asinpi(x))
WIDENED(of_atanpi, atanpi(x))
WIDENED(of_atan2pi, atan2pi(x, 3 + x))
WIDENED(of_cospi, cospi(x))
WIDENED(of_sinpi, sinpi(x))
WIDENED(of_tanpi, tanpi(x))
WIDENED(of_exp10, exp10(x))
WIDENED(of_log10, log10(x))
WIDENED(of_lgamma, lgamma(x))
WIDENED(of_pow, pow(x, x))
WIDENED(of_powr, powr(x, x))
WIDENED(of_pown, pown(x, 7))
WIDENED(of_rootn, rootn(x, 7))
