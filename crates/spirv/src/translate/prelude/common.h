// Helpers that are the same in both dialects and exist for one type, or a few.

UNALIGNED(u8) UNALIGNED(u16) UNALIGNED(u32) UNALIGNED(u64) UNALIGNED(f32) UNALIGNED(f64) UNALIGNED(ptr)

ATOMIC_BY_RETRY(fmin, u32, ze_bits_f32(LIBM(fminf)(ze_as_f32(old), ze_as_f32(value))))
ATOMIC_BY_RETRY(fmax, u32, ze_bits_f32(LIBM(fmaxf)(ze_as_f32(old), ze_as_f32(value))))
ATOMIC_BY_RETRY(fmin, u64, ze_bits_f64(LIBM(fmin)(ze_as_f64(old), ze_as_f64(value))))
ATOMIC_BY_RETRY(fmax, u64, ze_bits_f64(LIBM(fmax)(ze_as_f64(old), ze_as_f64(value))))

// Directed rounding starts from the nearest result, and `excess` is the sign of how far that lies
// above the exact one. This is the step, in units of the last place, to add to its bits.
HELPER s32 ze_rounding_step(s32 excess, bool negative, u32 mode) {
    s32 outward = negative ? -excess : excess;
    bool wants_outward = mode == (negative ? DOWNWARD : UPWARD);
    return wants_outward ? outward < 0 : -(outward > 0);
}
#define SIGN_OF_DIFFERENCE(a, b) ((s32)((a) > (b)) - (s32)((a) < (b)))

HELPER f64 ze_widen_f32(f32 x) { return x; }
// GCC 11 and 12 drop the rounding from a vector of doubles that is narrowed and widened again, so a
// result is narrowed here. The sum hides that, and changes only the sign of a zero, which is put back.
#if !defined(__CUDACC__) && !defined(__clang__)
HELPER f32 ze_narrow_f64(f64 x) { return __builtin_copysignf((f32)x + 0.0f, (f32)x); }
#else
HELPER f32 ze_narrow_f64(f64 x) { return (f32)x; }
#endif
HELPER f32 ze_round_f32_f64(f64 x, u32 mode) {
    f32 nearest = ze_narrow_f64(x);
    return ze_as_f32(ze_bits_f32(nearest) + ze_rounding_step(SIGN_OF_DIFFERENCE(nearest, x), x < 0, mode));
}
HELPER u16 ze_to_half_f64(f64 x) {
    // Rounding to odd first keeps the second rounding from meeting a tie that was none.
    f32 truncated = ze_round_f32_f64(x, TO_ZERO);
    return ze_to_half_f32(ze_as_f32(ze_bits_f32(truncated) | (truncated != x)));
}
HELPER f32 ze_nearest_half_f64(f64 x) {
    // Beside `carrier`, a double's last place is worth a half's. The scaling overflows where one would.
    u64 power = ze_bits_f64(x) >> 52 & 0x7ff;
    power = power < 1009 ? 1009 : power;
    f64 carrier = ze_as_f64(((power > 1039 ? 1039 : power) + 42) << 52);
    return (f32)LIBM(copysign)(LIBM(fabs)(x) + carrier - carrier, x) * 0x1p112f * 0x1p-112f;
}
HELPER u16 ze_round_half_f64(f64 x, u32 mode) {
    u16 nearest = ze_to_half_f64(x);
    return nearest + ze_rounding_step(SIGN_OF_DIFFERENCE(ze_from_half_u16(nearest), x), x < 0, mode);
}

#define ROUND_INTEGER(F, name, I, beyond) \
    HELPER F ze_##name##_round_##F##_u64(u64 bits, u32 mode) { \
        I x = (I)bits; \
        F nearest = (F)x; \
        s32 excess = nearest >= beyond ? 1 : SIGN_OF_DIFFERENCE((I)nearest, x); \
        return ze_as_##F(ze_bits_##F(nearest) + ze_rounding_step(excess, nearest < 0, mode)); \
    }
ROUND_INTEGER(f32, s, s64, 0x1p63f)
ROUND_INTEGER(f32, u, u64, 0x1p64f)
ROUND_INTEGER(f64, s, s64, 0x1p63)
ROUND_INTEGER(f64, u, u64, 0x1p64)

HELPER u16 ze_nextafter_u16(u16 from, u16 to) {
    f32 x = ze_from_half_u16(from), y = ze_from_half_u16(to);
    if (x != x || y != y) return 0x7e00;
    if (x == y) return to;
    if (x == 0) return (to & 0x8000) | 1;
    return (x < y) == (x > 0) ? from + 1 : from - 1;
}

// This work-item's share of a copy of `count` elements that the whole group makes.
LARGE_HELPER void ze_copy_share_ptr(
    ptr to, ptr from, u64 to_stride, u64 from_stride, u64 size, u64 item, u64 items, u64 count
) {
    u32 align = ((u64)to | (u64)from | size) % 4 ? 1 : 4;
    for (u64 i = item; i < count; i += items)
        ze_copy_ptr(to + i * to_stride * size, from + i * from_stride * size, size, align);
}

// What the function of `check/emit/report.rs` does: the first fault of a launch fills its record.
COLD_HELPER void ze_report_ptr(ptr record, u32 site, u32 mode, u64 x, u64 y, u64 z, u64 a, u64 b, u64 c) {
    if (*(volatile u32*)record || ze_atomic_compare_u32(site, 0, record, 0, 0)) return;
    u64* words = (u64*)record;
    ((u32*)record)[1] = mode;
    words[1] = x, words[2] = y, words[3] = z, words[4] = a, words[5] = b, words[6] = c;
}
