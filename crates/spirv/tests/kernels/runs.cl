// Code whose loops over work-items the CPU engine cuts, joins or reshapes.

// Each of these calls gets its arguments in another way.
static float4 calls(float x, float same, uint rounds) {
    float carried = x;
    for (uint k = 0; k < rounds; k++) carried = cos(carried) + x;
    return (float4)(pow(fabs(x), same), pow(same, sin(x)), sin(cos(x)), carried);
}

// The calls are made again in a branch on data, where they can't be made in bulk.
kernel void bulk(uint first, float same, uint rounds, global const float *in, global float4 *out) {
    size_t i = get_global_id(0);
    if (i < first) return;
    out[2 * i] = calls(in[i], same, rounds);
    if (in[i] != 0) out[2 * i + 1] = calls(in[i], same, rounds);
}

kernel void exact(global const float2 *in, global float4 *out) {
    float2 x = in[get_global_id(0)];
    out[get_global_id(0)] = (float4)(pow(x.x, x.y), exp2(x.y), exp10(x.y), log10(exp10(x.y)));
}

// Each row is split at `edge`. Its two parts reach the first barrier with different scalars, and
// the second with the same.
__attribute__((reqd_work_group_size(16, 4, 1)))
kernel void rejoin(uint edge, global uint *out) {
    local uint tile[4][16];
    uint x = get_local_id(0), y = get_local_id(1), rounds = 0;
    for (uint k = x; k < edge + 16; k += 16) tile[y][x] = k, rounds++;
    barrier(CLK_LOCAL_MEM_FENCE);
    uint mirrored = tile[3 - y][15 - x] + 100 * rounds;
    barrier(CLK_LOCAL_MEM_FENCE);
    out[get_global_linear_id()] = mirrored + 1000 * x + 100000 * y;
}

kernel void stream(global const uchar *in, global uint *out) {
    uint i = get_global_id(0);
    if (i > 2) out[i] += in[i] * i + in[i - 3];
}

kernel void look_up(global const ushort *table, global const uchar *in, global ushort *out) {
    out[get_global_id(0)] = table[in[get_global_id(0)]];
}

// The first loop is one for the whole run, and each work-item has the second to itself.
kernel void halves(uint count, global const half *in, global float2 *out) {
    size_t i = get_global_id(0);
    float down = -INFINITY, across = 0;
    for (uint k = 0; k < count; k++) down = fmax(down, vload_half(k * get_global_size(0) + i, in));
    for (uint k = 0; k < count; k++) across += vload_half(i * count + k, in);
    out[i] = (float2)(down, across);
}

// The run splits at `first`, and then carries many values of each width round a loop.
kernel void many_arrays(uint first, uint rounds, global const uint *in, global ulong *out) {
    size_t i = get_global_id(0);
    if (i < first) return;
    uchar4 a = (uchar4)(in[i]) + (uchar4)(0, 1, 2, 3);
    ushort4 b = 1;
    uint4 c = 2;
    ulong4 d = 3;
    for (uint k = 0; k < rounds; k++) {
        a += a.yzwx;
        b += convert_ushort4(a);
        c += convert_uint4(b);
        d += convert_ulong4(c);
    }
    vstore4(d, i, out);
}

// A fused multiply-add has no branch, so its loop needs no wrapping.
kernel void fused(uint count, global const float *in, global float *out) {
    float sum = 0;
    for (uint k = 0; k < count; k++) sum = fma(sum, 0.5f, in[k * get_global_size(0) + get_global_id(0)]);
    out[get_global_id(0)] = sum;
}
