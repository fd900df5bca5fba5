// What CUDA needs beyond the shared helpers, and its side of what the dialects spell differently.

#define HELPER static __device__ __forceinline__
#define LARGE_HELPER static __device__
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
#define ATOMICS(T, S, F) \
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
    ATOMIC(smax, T, atomicMax((S*)p, (S)value)) \
    ATOMIC(fadd, T, ze_bits_##F(atomicAdd((F*)p, ze_as_##F(value))))
ATOMICS(u32, s32, f32)
ATOMICS(u64, s64, f64)

// A sub-group is `width` lanes of a warp. The last one of a group can be short.
HELPER u32 ze_thread() { return (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x; }
HELPER u32 ze_threads() { return blockDim.x * blockDim.y * blockDim.z; }
HELPER u32 ze_member_count(u32 width) { return min(width, ze_threads() - (ze_thread() & -width)); }
HELPER u32 ze_members(u32 width) { return ~0u >> (32 - ze_member_count(width)) << (ze_thread() & 31 & -width); }

#define SHUFFLE(T) \
    HELPER T ze_shuffle_##T(T value, u32 lane, u32 width, bool everyone) { \
        return __shfl_sync(everyone ? ze_members(width) : __activemask(), value, lane, width); \
    }
SHUFFLE(u32)
SHUFFLE(u64)

// A width of 0 stands for the whole group, whose warps then add up each other's totals.
template <class T, class Combine>
HELPER T ze_scan(T value, T identity, u32 operation, u32 width, Combine combine) {
    const u32 lanes = width ? width : 32, members = ze_members(lanes), lane = ze_thread() % lanes;
    for (u32 distance = 1; distance < lanes; distance *= 2) {
        T other = __shfl_up_sync(members, value, distance, lanes);
        if (lane >= distance) value = combine(other, value);
    }
    T total = __shfl_sync(members, value, ze_member_count(lanes) - 1, lanes);
    if (operation == EXCLUSIVE_SCAN) {
        value = __shfl_up_sync(members, value, 1, lanes);
        if (lane == 0) value = identity;
    }
    if (width) return operation == REDUCE ? total : value;
    if (lane == 0) *(T*)(ze_exchange + ze_thread() / 32) = total;
    __syncthreads();
    const u32 warps = operation == REDUCE ? (ze_threads() + 31) / 32 : ze_thread() / 32;
    total = *(T*)ze_exchange;
    for (u32 warp = 1; warp < warps; warp++) total = combine(total, *(T*)(ze_exchange + warp));
    __syncthreads();
    return operation == REDUCE ? total : warps ? combine(total, value) : value;
}
#define SCAN(name, T, combined) \
    HELPER T ze_scan_##name##_##T(T value, T identity, u32 operation, u32 width) { \
        return ze_scan(value, identity, operation, width, [](T a, T b) -> T { return combined; }); \
    }

