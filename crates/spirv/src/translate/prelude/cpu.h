// What C needs beyond the shared helpers, and its side of what the dialects spell differently.

typedef _Bool bool;
#define HELPER static inline __attribute__((always_inline))
#define LARGE_HELPER static __attribute__((unused))
#define CALLED_HELPER static __attribute__((unused, noinline))
#define COLD_HELPER static __attribute__((unused, noinline, cold))
#define LIBM(name) __builtin_##name
#define UNALIGNED(T) struct __attribute__((packed)) unaligned_##T { T value; };

#ifdef __clang__
#define ZE_INDEPENDENT _Pragma("clang loop vectorize(assume_safety)")
#define ZE_UNROLLED _Pragma("unroll 8")
#pragma clang diagnostic ignored "-Wpass-failed"
#else
#define ZE_UNROLLED _Pragma("GCC unroll 8")
#define ZE_INDEPENDENT _Pragma("GCC ivdep")
// A run is often too short for a memset or memcpy in the place of its loop. Before GCC 12, this
// pragma could undo options of the command line.
#if __GNUC__ >= 12
#pragma GCC optimize("no-tree-loop-distribute-patterns")
#endif
#ifdef __AVX512BW__
#pragma GCC target("prefer-vector-width=512")
#endif
#endif

// No compiler vectorises a loop that has this statement.
#define ZE_STAY_SCALAR __asm__("")

// The compiler can't tell that this is false.
HELPER bool ze_never(void) {
    u32 zero = 0;
    __asm__ volatile("" : "+r"(zero));
    return __builtin_expect(zero, 0);
}

// A work-item's element of an array, by way of one address for each width of element. GCC must not
// see how those are made, or it keeps an address for each array. These use the kernel's names.
HELPER char* ze_opaque(char* at) {
    __asm__("" : "+r"(at));
    return at;
}
#define ZE_FIND_OWN \
    char *const own_1 = ze_opaque(scratch + item), *const own_2 = ze_opaque(scratch + 2 * item); \
    char *const own_4 = ze_opaque(scratch + 4 * item), *const own_8 = ze_opaque(scratch + 8 * item);
#define ZE_OWN_OF(size) (size == 1 ? own_1 : size == 2 ? own_2 : size == 4 ? own_4 : own_8)
#define ZE_OWN(array) ((__typeof__(array))(ZE_OWN_OF(sizeof *array) + ((char*)array - scratch)))[x]

// A launch that outgrows a core's caches runs its streaming loops in strips of work-items. Before
// each strip, it asks for as many cache lines as that takes, from one page further on.
#define ZE_LARGE_LAUNCH (1 << 18)
#define ZE_STRIP 64
HELPER void ze_prefetch_strip(ptr at, s64 stride) {
    for (s64 ahead = 0; ahead < ZE_STRIP * stride; ahead += 64) __builtin_prefetch(at + 4096 + ahead);
}

// A scalar of a parked run, and what a run waits for if not its sub-group.
typedef union {
    bool as_bool;
    u8 as_u8;
    u16 as_u16;
    u32 as_u32;
    u64 as_u64;
    f32 as_f32;
    f64 as_f64;
    ptr as_ptr;
} Slot;
#define ZE_GROUP 0xfffffffeu
#define ZE_ENDED 0xffffffffu

// These shorten a run of `n` work-items, along which `value` moves by `stride` within 0..=`most`.
HELPER s64 ze_within(s64 n, u64 room, s64 stride) {
    u64 steps = room / (u64)(stride < 0 ? -stride : stride);
    return steps < (u64)n ? (s64)steps + 1 : n;
}
HELPER s64 ze_same_side(s64 n, u64 value, u64 bound, u64 most, s64 stride) {
    if (stride > 0) return ze_within(n, value < bound ? bound - 1 - value : most - value, stride);
    return ze_within(n, value < bound ? value : value - bound, stride);
}
HELPER s64 ze_at_least(s64 n, u64 value, u64 bound, u64 most, s64 stride) {
    return value < bound ? 1 : ze_same_side(n, value, bound, most, stride);
}
HELPER s64 ze_same_quotient(s64 n, u64 value, u64 divisor, u64 most) {
    if (value > most || divisor - 1 >= most) return 1;
    u64 rest = most >> 32 ? value % divisor : (u32)value % (u32)divisor;
    return ze_within(ze_within(n, most - value, 1), divisor - 1 - rest, 1);
}

HELPER f32 ze_as_f32(u32 bits) { return (union { u32 bits; f32 x; }){bits}.x; }
HELPER f64 ze_as_f64(u64 bits) { return (union { u64 bits; f64 x; }){bits}.x; }
HELPER u32 ze_bits_f32(f32 x) { return (union { f32 x; u32 bits; }){x}.bits; }
HELPER u64 ze_bits_f64(f64 x) { return (union { f64 x; u64 bits; }){x}.bits; }

HELPER u64 ze_high_product(u64 a, u64 b) { return (unsigned __int128)a * b >> 64; }
HELPER u32 ze_leading_zeros(u64 x) { return x ? __builtin_clzll(x) : 64; }
HELPER u32 ze_ones(u64 x) { return __builtin_popcountll(x); }

// Only values in range are converted; the others saturate, and a NaN gives 0.
#define TO_INTEGER(F, I, least, beyond, most) \
    HELPER I ze_to_##I##_##F(F x) { \
        I inside = (I)((x > least) & (x < beyond) ? x : 0); \
        inside = x <= least ? (I)least : inside; \
        return x >= beyond ? most : inside; \
    }
#define TO_INTEGERS(F) \
    TO_INTEGER(F, s32, -0x1p31f, 0x1p31f, 0x7fffffff) \
    TO_INTEGER(F, u32, 0.0f, 0x1p32f, ~0u) \
    TO_INTEGER(F, s64, -0x1p63f, 0x1p63f, 0x7fffffffffffffffll) \
    TO_INTEGER(F, u64, 0.0f, 0x1p64f, ~0ull)
TO_INTEGERS(f32)
TO_INTEGERS(f64)

// Halves by integer arithmetic and selections, which vectorise on any processor.
HELPER f32 ze_from_half_u16(u16 half) {
    u32 magnitude = (half & 0x7fffu) << 13;
    u32 normal = magnitude + (magnitude >= 0x0f800000u ? 224u << 23 : 112u << 23);
    u32 tiny = ze_bits_f32(ze_as_f32(magnitude + (113u << 23)) - 0x1p-14f);
    return ze_as_f32((magnitude < 0x00800000u ? tiny : normal) | (half & 0x8000u) << 16);
}
HELPER u16 ze_to_half_f32(f32 x) {
    u32 bits = ze_bits_f32(x), magnitude = bits & 0x7fffffffu;
    // Beside 0.5, a float's last place is worth the smallest half.
    u32 tiny = ze_bits_f32(ze_as_f32(magnitude) + 0.5f) - ze_bits_f32(0.5f);
    u32 normal = (magnitude - (112u << 23) + 0xfffu + (magnitude >> 13 & 1)) >> 13;
    u32 huge = magnitude > 0x7f800000u ? 0x7e00u : 0x7c00u;
    u32 half = magnitude < 113u << 23 ? tiny : magnitude < 143u << 23 ? normal : huge;
    return half | (bits >> 16 & 0x8000u);
}

HELPER f32 ze_nearest_half_f32(f32 x) {
    // Beside `carrier`, a float's last place is worth a half's. The scaling overflows where one would.
    u32 power = ze_bits_f32(x) & 0x7f800000u;
    power = power < 113u << 23 ? 113u << 23 : power;
    f32 carrier = ze_as_f32((power > 143u << 23 ? 143u << 23 : power) + (13u << 23));
    return __builtin_copysignf((__builtin_fabsf(x) + carrier - carrier) * 0x1p112f * 0x1p-112f, x);
}

#if defined __FMA__ || defined __ARM_FEATURE_FMA
#define MAD(fma, a, b, c) fma(a, b, c)
#else
#define MAD(fma, a, b, c) (a * b + c)
#endif

// The vectors within one work-item. No built-in has one name for these in both GCC and Clang.
typedef f32 f32x4 __attribute__((vector_size(16)));
typedef f32 f32x8 __attribute__((vector_size(32)));
typedef f32 f32x16 __attribute__((vector_size(64)));
typedef u16 u16x4 __attribute__((vector_size(8)));
typedef u16 u16x8 __attribute__((vector_size(16)));
typedef u16 u16x16 __attribute__((vector_size(32)));
#define ZE_LANES(w) for (u32 i = 0; i < sizeof w / 4; i++) w[i] =
#define ZE_FROM_EACH_HALF(w, halves) ZE_LANES(w) ze_from_half_u16(halves[i])
#define ZE_EACH_MAD(helper, w, a, b, c) ZE_LANES(w) ze_##helper##_f32(a[i], b[i], c[i])
#if defined __x86_64__ && defined __FMA__ && defined __F16C__
#define ZE_FROM_HALVES(w, halves) __asm__("vcvtph2ps %1, %0" : "=v"(w) : "v"(halves))
#define ZE_MADS(helper, w, a, b, c) __asm__("vfmadd231ps %2, %1, %0" : "=v"(w) : "v"(a), "v"(b), "0"(c))
#else
#define ZE_FROM_HALVES ZE_FROM_EACH_HALF
#define ZE_MADS ZE_EACH_MAD
#endif
#ifdef __AVX512F__
#define ZE_WIDE_FROM_HALVES ZE_FROM_HALVES
#define ZE_WIDE_MADS ZE_MADS
#else
#define ZE_WIDE_FROM_HALVES ZE_FROM_EACH_HALF
#define ZE_WIDE_MADS ZE_EACH_MAD
#endif
// In a loop that is not vectorised, one lane of that conversion is quicker than the arithmetic.
HELPER f32 ze_from_lone_half_u16(u16 half) {
#if defined __x86_64__ && defined __FMA__ && defined __F16C__
    typedef u32 u32x4 __attribute__((vector_size(16)));
    f32x4 w;
    ZE_FROM_HALVES(w, ((u32x4){half}));
    return w[0];
#else
    return ze_from_half_u16(half);
#endif
}

// The reentrant form leaves libm's global sign alone.
f64 lgamma_r(f64, int*);
HELPER f64 ze_log_gamma(f64 x) { int sign; return lgamma_r(x, &sign); }

#define NATIVE(name, fast, x) ze_##name##_f32(x)

// OpenCL's fence flag for where a pointer points. It uses the names of the kernel around it.
#define ze_space_ptr(p, local_end) \
    ((u64)(p) < (u64)private || (u64)(p) >= (u64)(local_end) ? 2u : (u64)(p) >= (u64)local)

HELPER void ze_fence_u32(u32 unused) { __atomic_thread_fence(__ATOMIC_SEQ_CST); }

HELPER void ze_prefetch_ptr(ptr at) { __builtin_prefetch(at); }

HELPER void ze_copy_ptr(ptr to, ptr from, u64 size, u32 align) { __builtin_memmove(to, from, size); }

// One thread runs a whole group, so local memory needs no atomic instruction.
#define ORDER (ordered ? __ATOMIC_SEQ_CST : __ATOMIC_RELAXED)
#define ATOMIC(name, T, updated, shared) \
    HELPER T ze_atomic_##name##_##T(T value, T expected, ptr at, bool local, bool ordered) { \
        T* p = (T*)at; \
        if (!local) { shared; } \
        T old = *p; \
        *p = updated; \
        return old; \
    }
#define ATOMIC_BY_RETRY(name, T, updated) \
    ATOMIC(name, T, updated, \
        T old = __atomic_load_n(p, __ATOMIC_RELAXED); \
        while (!__atomic_compare_exchange_n(p, &old, updated, 1, ORDER, __ATOMIC_RELAXED)) {} \
        return old)
#define ATOMICS(T, S) \
    ATOMIC(load, T, old, return __atomic_load_n(p, ORDER)) \
    ATOMIC(exchange, T, value, return __atomic_exchange_n(p, value, ORDER)) \
    ATOMIC(compare, T, old == expected ? value : old, \
        __atomic_compare_exchange_n(p, &expected, value, 0, ORDER, ORDER); return expected) \
    ATOMIC(add, T, old + value, return __atomic_fetch_add(p, value, ORDER)) \
    ATOMIC(and, T, old & value, return __atomic_fetch_and(p, value, ORDER)) \
    ATOMIC(or, T, old | value, return __atomic_fetch_or(p, value, ORDER)) \
    ATOMIC(xor, T, old ^ value, return __atomic_fetch_xor(p, value, ORDER)) \
    ATOMIC_BY_RETRY(umin, T, old < value ? old : value) \
    ATOMIC_BY_RETRY(umax, T, old > value ? old : value) \
    ATOMIC_BY_RETRY(smin, T, (S)old < (S)value ? old : value) \
    ATOMIC_BY_RETRY(smax, T, (S)old > (S)value ? old : value)
ATOMICS(u32, s32)
ATOMICS(u64, s64)
ATOMIC_BY_RETRY(fadd, u32, ze_bits_f32(ze_as_f32(old) + ze_as_f32(value)))
ATOMIC_BY_RETRY(fadd, u64, ze_bits_f64(ze_as_f64(old) + ze_as_f64(value)))

// These use the names of the kernel around them. The active work-items are those that a sweep
// resumes, and `active` has a bit for each.
#define ZE_FIND_ACTIVE(most) \
    u32 active[most / 32] = {0}; \
    for (item = 0; item < items; item += runs[item].n) \
        if (runs[item].waits_for == level) ze_set_bits(active, item, item + runs[item].n);
#define ze_active_u32(width) (active[(item + x) / 32] >> ((item + x) & 31 & -width) & ~0u >> (32 - width))
HELPER void ze_set_bits(u32* words, u32 start, u32 end) {
    for (u32 count; start < end; start += count) {
        count = end - start < 32 - start % 32 ? end - start : 32 - start % 32;
        words[start / 32] |= ~0u >> (32 - count) << start % 32;
    }
}

// The first work-item replaces the values in `count` slots of the exchange area by their results.
// A `mask` other than 0 says which of them take part.
#define SCAN(name, T, combined) \
    LARGE_HELPER void ze_scan_##name##_##T(T identity, u32 operation, ptr slots, u64 count, u32 mask) { \
        T a = *(T*)slots; \
        if (operation == EXCLUSIVE_SCAN) *(T*)slots = identity; \
        for (u64 i = 1; i < count; i++) { \
            if (mask && !(mask >> i & 1)) continue; \
            T* slot = (T*)(slots + 8 * i); \
            T b = *slot, before = a; \
            a = combined; \
            *slot = operation == EXCLUSIVE_SCAN ? before : a; \
        } \
        for (u64 i = 0; operation == REDUCE && i < count; i++) \
            if (!mask || mask >> i & 1) *(T*)(slots + 8 * i) = a; \
    }

