// Code that each optimisation changes, beside code that it would break if it went too far.

// Each way out of a scope with variables goes through the block that ends their lifetimes.
kernel void thread(global const uint *in, global uint *out) {
    size_t i = get_global_id(0);
    uint sum = 0;
    for (uint a = 0; a < in[i] % 7; a++) {
        uint bits = in[i] >> a;
        if (bits % 5 == 0) continue;
        for (uint b = 0; b < 100 && in[b] % 9 != bits % 9; b++) {
            uint mixed = bits ^ in[b];
            if (mixed % 7 == 0) break;
            if (mixed % 61 == 0) {
                out[i] = ~sum;
                return;
            }
            sum += mixed;
        }
        if (bits % 11 == 0) break;
        sum *= 3;
    }
    out[i] = sum;
}

kernel void unroll(global const uint *in, global uint *out) {
    size_t i = get_global_id(0);
    uint x = in[i], table[6][6], k;
    out += 4 * i;
    // The inner loop only has a constant count once the outer one is unrolled.
    for (int a = 0; a < 6; a++)
        for (int b = 0; b <= a; b++) table[a][b] = b == 0 || b == a ? x + a : table[a - 1][b - 1] + table[a - 1][b];
    out[0] = table[5][2];
    // Any iteration may be the last, and the counter is used afterwards.
    for (k = 0; k < 8; k++)
        if ((x >> 4 * k) % 4 == 0) break;
    out[1] = k;
    uint sum = 0;
    for (uchar wrapping = 250; wrapping != 4; wrapping += 2) sum = sum * 31 + (x ^ wrapping);
    out[2] = sum;
    k = 40;
    do sum += x % k; while (k /= 3);
    out[3] = sum;
}

#define ROTATION(name, hint) \
    kernel void name(global uint *x) { \
        uint held[100]; \
        _Pragma(hint) for (int k = 0; k < 100; k++) held[k] = x[k]; \
        _Pragma(hint) for (int k = 0; k < 100; k++) x[k] = held[(k + 1) % 100]; \
    }
ROTATION(unroll_requested, "unroll")
ROTATION(unroll_forbidden, "nounroll")

kernel void if_convert(global const int *in, global int *out) {
    size_t i = get_global_id(0);
    int x = in[i], y = 1;
    if (x < -1000) {
        x = x & 1 ? -x : x / 4;
        y = 2;
    } else if (x % 3 == 0) {
        y = x + 7;
    }
    if (x & 8) y += in[i ^ 1];
    x -= in[i ^ 1];
    switch (x & 3) {
    case 2: y ^= 64;
    }
    out[i] = x ^ y * 5;
}

// `nowhere` is no address, and `never` is 0.
kernel void guarded(ulong nowhere, uint never, global const uint *in, global uint *out) {
    global const uint *p = (global const uint *)nowhere;
    size_t i = get_global_id(0);
    uint sum = never ? *p : in[i];
    for (uint k = 0; k < never; k++) sum += p[1];
    for (uint k = 0; k < in[0] % 4 + 1; k++)
        if (k < never) sum += p[2];
    out[i] = sum;
}

kernel void repeat(global const uint *in, global uint *out) {
    size_t i = get_global_id(0);
    out[i] = in[i] * in[0] + (in[0] * in[i] >> 7);
}

// `zero` is 0, so the two places are one.
__attribute__((reqd_work_group_size(64, 1, 1)))
kernel void reload(uint zero, global uint *x) {
    local uint shared[64];
    size_t i = get_global_id(0), lane = get_local_id(0);
    uint before = x[i];
    x[i + zero] = before + 1;
    shared[lane] = x[i];
    barrier(CLK_LOCAL_MEM_FENCE);
    uint first = shared[lane];
    if (lane < 32) shared[lane] += 10;
    barrier(CLK_LOCAL_MEM_FENCE);
    uint second = shared[lane], other = shared[63 - lane];
    // The bound changes within the loop.
    uint rounds = 0;
    for (x[i] = 5; x[i]; x[i + zero]--) rounds++;
    x[i] = first + 3 * second + 5 * other + rounds;
}

kernel void hoist(uint rounds, global const uint *in, global uint *out) {
    size_t i = get_global_id(0);
    uint x = in[i], sum = 0;
    for (uint a = 0; a < rounds; a++)
        for (uint b = 0; b < rounds; b++) sum = sum * 3 + (popcount(x) * a ^ b);
    out[i] = sum;
}

// Constants may leave an index only where its narrow arithmetic does not wrap.
__attribute__((reqd_work_group_size(64, 1, 1)))
kernel void addresses(uint minus_two, global const uint *in, global uint *out) {
    size_t i = get_global_id(0);
    uint lane = get_local_id(0);
    uchar narrow = lane * 4;
    out += 5 * i;
    out[0] = (in + 3)[2 * (i + 5) + 1];
    out[1] = in[(lane + 7) * 3 + 2];
    out[2] = in[lane + minus_two + 2];
    out[3] = in[(uchar)(narrow + (uchar)200)];
    out[4] = (in + 9)[(int)lane - 9];
}

// Each work-item walks a row of its own, in a loop that the CPU gives vectors.
kernel void pack(uint fours, float scale, global const half *halves, global const float *floats, global float4 *out) {
    size_t row = get_global_id(0) * fours;
    float4 sums = 1, last = 0;
    for (uint k = 0; k < fours; k++) {
        float4 x = vload_half4(row + k, halves), y = vload4(row + k, floats);
        float4 scaled = x * scale;
        sums = mad(x - y, y, sums + scaled);
        last = (last - y).yzwx;
    }
    out[2 * get_global_id(0)] = sums, out[2 * get_global_id(0) + 1] = last;
}

// The halves of one load go to one sum of 16, or both to one sum of 8.
kernel void pack_wide(uint count, global const float16 *rows, global float16 *wide, global float8 *narrow) {
    size_t row = get_global_id(0);
    float16 squares = 0;
    for (uint k = 0; k < count; k++) squares = mad(rows[row * count + k], rows[row * count + k], squares);
    float8 sums = 0;
    for (uint k = 0; k < count; k++) {
        float16 x = rows[row * count + k];
        sums = sums + x.lo + x.hi;
    }
    wide[row] = squares, narrow[row] = sums;
}

// All that a lone work-item computes is uniform, and it still gets vectors.
__attribute__((reqd_work_group_size(1, 1, 1)))
kernel void pack_alone(uint count, global const half *rows, global const float16 *x, global float16 *out) {
    size_t row = get_group_id(0);
    float16 sums = 1;
    for (uint k = 0; k < count; k++) sums = fma(vload_half16(row * count + k, rows), x[k], sums);
    out[row] = sums;
}

__attribute__((reqd_work_group_size(1, 1, 1)))
kernel void fetch_ahead(global const uint *words, global uint *out) {
    prefetch(words + get_global_id(0) + 1, 1);
    out[get_global_id(0)] = words[get_global_id(0)];
}
