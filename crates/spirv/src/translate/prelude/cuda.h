// What CUDA needs beyond the shared helpers, and its side of what the dialects spell differently.

#define HELPER static __device__ __forceinline__
#define LARGE_HELPER static __device__
// A call would take registers from the code around it.
#define COLD_HELPER HELPER
#define LIBM(name) name
#define UNALIGNED(T) \
    struct unaligned_##T { \
        struct { \
            char bytes[sizeof(T)]; \
            __device__ operator T() const volatile { T x; memcpy(&x, (const char*)bytes, sizeof x); return x; } \
            __device__ void operator=(T x) volatile { memcpy((char*)bytes, &x, sizeof x); } \
        } value; \
    };

// Without this, a parameter whose address is taken is first copied, byte by byte.
#if __CUDA_ARCH__ >= 700
#define IN_PLACE __grid_constant__
#else
#define IN_PLACE
#endif
template <int SIZE> struct __align__(8) Block { char bytes[SIZE]; };
template <class T, int LANES> struct alignas(sizeof(T) * LANES) Wide { T lane[LANES]; };

extern __shared__ __align__(128) char ze_local[];
static __shared__ u64 ze_exchange[32];

// Every entry point begins with this, so that it may be launched before the kernels that it follows have ended.
HELPER void ze_await_earlier() {
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

// The group that this block stands for in a folded grid, given the launch's work-items.
struct Place { u32 x, y, z; bool beyond; };
HELPER Place ze_unfold(u64 width, u64 height, u64 depth) {
    u64 columns = (width - 1) / blockDim.x + 1, rows = (height - 1) / blockDim.y + 1;
    u64 index = (u64)blockIdx.y * gridDim.x + blockIdx.x, row = index / columns, slice = row / rows;
    return {(u32)(index - row * columns), (u32)(row - slice * rows), (u32)slice, slice * blockDim.z >= depth};
}

HELPER f32 ze_as_f32(u32 bits) { return __uint_as_float(bits); }
HELPER f64 ze_as_f64(u64 bits) { return __longlong_as_double(bits); }
HELPER u32 ze_bits_f32(f32 x) { return __float_as_uint(x); }
HELPER u64 ze_bits_f64(f64 x) { return __double_as_longlong(x); }

HELPER u64 ze_high_product(u64 a, u64 b) { return __umul64hi(a, b); }
HELPER u32 ze_leading_zeros(u64 x) { return __clzll(x); }
HELPER u32 ze_ones(u64 x) { return __popcll(x); }

// These saturate. Only the first two also give 0 for a NaN.
HELPER s32 ze_to_s32_f32(f32 x) { return __float2int_rz(x); }
HELPER u32 ze_to_u32_f32(f32 x) { return __float2uint_rz(x); }
HELPER s64 ze_to_s64_f32(f32 x) { return x == x ? __float2ll_rz(x) : 0; }
HELPER u64 ze_to_u64_f32(f32 x) { return x == x ? __float2ull_rz(x) : 0; }
HELPER s32 ze_to_s32_f64(f64 x) { return x == x ? __double2int_rz(x) : 0; }
HELPER u32 ze_to_u32_f64(f64 x) { return x == x ? __double2uint_rz(x) : 0; }
HELPER s64 ze_to_s64_f64(f64 x) { return x == x ? __double2ll_rz(x) : 0; }
HELPER u64 ze_to_u64_f64(f64 x) { return x == x ? __double2ull_rz(x) : 0; }

HELPER f32 ze_from_half_u16(u16 half) { f32 x; asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(half)); return x; }
HELPER u16 ze_to_half_f32(f32 x) { u16 half; asm("cvt.rn.f16.f32 %0, %1;" : "=h"(half) : "f"(x)); return half; }

HELPER f32 ze_nearest_half_f32(f32 x) { return ze_from_half_u16(ze_to_half_f32(x)); }

#define MAD(fma, a, b, c) fma(a, b, c)
HELPER f64 ze_log_gamma(f64 x) { return lgamma(x); }
#define NATIVE(name, fast, x) (fast)

HELPER u32 ze_space_ptr(ptr p, ptr) { return __isLocal(p) ? 0 : __isShared(p) ? 1 : 2; }

HELPER void ze_fence_u32(u32) { __threadfence(); }

HELPER void ze_copy_ptr(ptr to, ptr from, u64 size, u32 align) {
    if (align >= 4) {
        for (u64 i = 0; i < size; i += 4) *(u32*)(to + i) = *(u32*)(from + i);
    } else {
        for (u64 i = 0; i < size; i++) to[i] = from[i];
    }
}

#define ATOMIC(name, T, operation) \
    HELPER T ze_atomic_##name##_##T(T value, T expected, ptr at, bool local, bool ordered) { \
        T* p = (T*)at; \
        if (ordered) local ? __threadfence_block() : __threadfence(); \
        T old = operation; \
        if (ordered) local ? __threadfence_block() : __threadfence(); \
        return old; \
    }
#define ATOMIC_BY_RETRY(name, T, updated) \
    ATOMIC(name, T, [&] { \
        for (T old = *(volatile T*)p, seen;; old = seen) \
            if ((seen = atomicCAS(p, old, updated)) == old) return old; \
    }())
#define ATOMICS(T, S) \
    ATOMIC(load, T, *(volatile T*)p) \
    ATOMIC(exchange, T, atomicExch(p, value)) \
    ATOMIC(compare, T, atomicCAS(p, expected, value)) \
    ATOMIC(add, T, atomicAdd(p, value)) \
    ATOMIC(and, T, atomicAnd(p, value)) \
    ATOMIC(or, T, atomicOr(p, value)) \
    ATOMIC(xor, T, atomicXor(p, value)) \
    ATOMIC(umin, T, atomicMin(p, value)) \
    ATOMIC(umax, T, atomicMax(p, value)) \
    ATOMIC(smin, T, atomicMin((S*)p, (S)value)) \
    ATOMIC(smax, T, atomicMax((S*)p, (S)value))
ATOMICS(u32, s32)
ATOMICS(u64, s64)

// The instruction flushes subnormal floats to zero. That can only change the sum if `x` is tiny.
HELPER u32 ze_add_keeping_subnormals(u32* p, f32 x) {
    if (__builtin_expect(!(fabsf(x) < 0x1p-101f), 1)) return ze_bits_f32(atomicAdd((f32*)p, x));
    for (u32 old = *(volatile u32*)p, seen;; old = seen) {
        u32 sum = ze_bits_f32(ze_as_f32(old) + x);
        if (sum == old || (seen = atomicCAS(p, old, sum)) == old) return old;
    }
}
ATOMIC(fadd, u32, ze_add_keeping_subnormals(p, ze_as_f32(value)))
#if __CUDA_ARCH__ >= 600
ATOMIC(fadd, u64, ze_bits_f64(atomicAdd((f64*)p, ze_as_f64(value))))
#else
ATOMIC_BY_RETRY(fadd, u64, ze_bits_f64(ze_as_f64(old) + ze_as_f64(value)))
#endif

