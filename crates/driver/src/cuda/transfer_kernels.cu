// The engine's own kernels, for the transfers that CUDA lacks or makes the caller wait for.
// Both work in chunks that are 16-byte aligned in the destination, and bytewise at the two ends.

typedef unsigned long long u64;
typedef unsigned char u8;

struct Span {
    u64 to, from, len;
};

// The byte for an address is at that address modulo 128.
struct Pattern {
    uint4 chunks[8];
};

#define FOR_EACH_CHUNK(at, span)                                                    \
    for (u64 at = (span.to & ~15ull) + 16 * ((u64)blockIdx.x * blockDim.x + threadIdx.x); \
         at < span.to + span.len; at += 16ull * gridDim.x * blockDim.x)

// The kernel before this one may not have ended yet (see `overlap.rs`).
static __device__ void ze_await_earlier() {
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

static __device__ bool inside(Span span, u64 at) { return at - span.to < span.len; }

extern "C" __global__ void fill(const Span span, const Pattern pattern) {
    ze_await_earlier();
    // The stride is a multiple of 128, so a thread meets the same chunk of the pattern throughout.
    const uint4 value = pattern.chunks[(span.to / 16 + threadIdx.x) % 8];
    const unsigned words[4] = {value.x, value.y, value.z, value.w};
    FOR_EACH_CHUNK(at, span) {
        if (inside(span, at) && inside(span, at + 15)) {
            *(uint4 *)at = value;
        } else {
#pragma unroll
            for (int i = 0; i < 16; i++)
                if (inside(span, at + i)) *(u8 *)(at + i) = words[i / 4] >> i % 4 * 8;
        }
    }
}

extern "C" __global__ void copy(const Span span) {
    ze_await_earlier();
    const u64 distance = span.from - span.to;
    FOR_EACH_CHUNK(at, span) {
        if (distance % 16 == 0 && inside(span, at) && inside(span, at + 15)) {
            *(uint4 *)at = *(const uint4 *)(at + distance);
        } else {
            for (int i = 0; i < 16; i++)
                if (inside(span, at + i)) *(u8 *)(at + i) = *(const u8 *)(at + i + distance);
        }
    }
}
