// Kernels of which it is easy to prove too much.
// flags: -w

// A negative number never becomes zero.
kernel void halves(int s, global int *out) {
    for (int k = 0; s != 0; s >>= 1) out[k++] = 1;
}

kernel void linear(global int *out) { out[get_global_linear_id()] = 1; }

// Each flag is known to be zero a round of folding later than the one before. Only from then on does
// `i < 4` lead out of its loop.
#define STAGE(before, after)                                \
    int after = 0;                                          \
    for (int k = 0; k < n; k++) if (before) after = 1;      \
    for (;;) {                                              \
        uint i = in[*in] + 4;                               \
        if (i < 4) { out[i] = 1; if (!after) break; }       \
    }
#define STAGES(before, after) \
    STAGE(before, after##1) STAGE(after##1, after##2) STAGE(after##2, after##3) STAGE(after##3, after)

kernel void late_exits(int n, global const uint *in, global int *out) {
    STAGES(0, a) STAGES(a, b) STAGES(b, c) STAGES(c, d)
}

kernel void loaded_limit(uint i, global const uint *limit, global int *out) {
    uint n = *limit;
    if (n < 16 && i + 1 < n && i < 99) out[i] = 1;
}

kernel void loaded_coordinate(global const int *at, write_only image2d_t to) {
    write_imagei(to, (int2)(*at, 0), (int4)(1));
}

kernel void two_barriers(global int *out) {
    uint i = get_local_id(0);
    if (i < 4) { barrier(CLK_LOCAL_MEM_FENCE); out[i] = 1; }
    else barrier(CLK_GLOBAL_MEM_FENCE);
}

kernel void prints_wide_text(void) { printf("%ls", "abc"); }
