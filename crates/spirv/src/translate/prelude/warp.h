// What the threads of a warp or a block do together in CUDA.

// A sub-group is `width` lanes of a warp. The last one of a group can be short.
HELPER u32 ze_thread() { return (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x; }
HELPER u32 ze_threads() { return blockDim.x * blockDim.y * blockDim.z; }
HELPER u32 ze_member_count(u32 width) { return min(width, ze_threads() - (ze_thread() & -width)); }
HELPER u32 ze_first_lane(u32 width) { return ze_thread() & 31 & -width; }
HELPER u32 ze_members(u32 width) { return ~0u >> (32 - ze_member_count(width)) << ze_first_lane(width); }

// Waits until no thread of the sub-group is at a lower level, and returns those at this one. No
// level is above `levels`. From Volta on, `__activemask` only tells which threads happen to run
// together, but threads in different places can vote. Those that have ended are left out of a vote.
HELPER u32 ze_converge(u32 level, u32 levels, u32 width) {
    const u32 members = ze_members(width);
#if __CUDA_ARCH__ >= 700
    for (;;) {
        const u32 alive = __ballot_sync(members, 1), same = __match_any_sync(members, level);
        if (same == alive) return same;
        // Bit by bit, from the highest, this keeps the threads that have the lowest level.
        bool is_lowest = true;
        for (u32 bit = 1u << (31 - __clz(levels)); bit; bit >>= 1)
            if (__any_sync(members, is_lowest && !(level & bit)) && level & bit) is_lowest = false;
        if (is_lowest) return same;
    }
#else
    return __activemask() & members;
#endif
}

// A kernel's masks count from the start of the sub-group, and 0 stands for all of that. This macro
// uses the name of the kernel around it.
#define ze_active_u32(width) (active >> ze_first_lane(width))
HELPER u32 ze_lanes(u32 mask, u32 width) { return mask ? mask << ze_first_lane(width) : ze_members(width); }

HELPER u32 ze_ballot_u32(u32 vote, u32 width, u32 mask) {
    return (__ballot_sync(ze_lanes(mask, width), vote) & ze_lanes(mask, width)) >> ze_first_lane(width);
}

#define SHUFFLE(T) \
    HELPER T ze_shuffle_##T(T value, u32 lane, u32 width, u32 mask) { \
        return __shfl_sync(ze_lanes(mask, width), value, lane, width); \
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

// A scan over any of a warp's `lanes`. Each follows a chain of the lanes before it, twice as far
// with each step.
template <class T, class Combine>
HELPER T ze_sparse_scan(T value, T identity, u32 operation, u32 lanes, u32 cluster, Combine combine) {
    const u32 lane = ze_thread() % 32, peers = lanes & ze_members(cluster);
    const s32 previous = 31 - __clz(peers & ((1u << lane) - 1));
    s32 from = previous;
    for (u32 distance = 1; distance < cluster; distance *= 2) {
        T other = __shfl_sync(lanes, value, from < 0 ? lane : from);
        s32 further = __shfl_sync(lanes, from, from < 0 ? lane : from);
        if (from >= 0) value = combine(other, value), from = further;
    }
    if (operation == INCLUSIVE_SCAN) return value;
    if (operation == REDUCE) return __shfl_sync(lanes, value, 31 - __clz(peers));
    value = __shfl_sync(lanes, value, previous < 0 ? lane : previous);
    return previous < 0 ? identity : value;
}

#define SCAN(name, T, combined) \
    HELPER T ze_scan_##name##_##T(T value, T identity, u32 operation, u32 width, u32 cluster, u32 mask) { \
        auto combine = [](T a, T b) -> T { return combined; }; \
        if (!mask || ze_lanes(mask, width) == ze_members(width)) \
            return ze_scan(value, identity, operation, cluster, combine); \
        return ze_sparse_scan(value, identity, operation, ze_lanes(mask, width), cluster, combine); \
    }

