// Plain code that some compiler or engine has got wrong.
#pragma OPENCL EXTENSION cl_khr_fp16 : enable

kernel void lanes(int3 v, global int *out) {
    out[0] = all(v > 0), out[1] = any(v > 3), out[2] = all(v > 1), out[3] = any(v == 3);
}

kernel void copy_through_local(global const ulong *in, global ulong *out) {
    local ulong held[6];
    event_t event = async_work_group_copy(held, in + 2, 6, 0);
    wait_group_events(1, &event);
    event = async_work_group_copy(out, held, 6, 0);
    wait_group_events(1, &event);
}

kernel void signs(int negative, uchar bright, char4 bytes, global long *out) {
    out[0] = convert_long(negative);
    out[1] = convert_uint(bright);
    out[2] = convert_char_sat(negative);
    out[3] = convert_uchar_sat((uint)negative);
    vstore4(convert_long4(convert_int4(bytes)), 1, out);
}

// C gives a function that is only `inline` no definition of its own.
inline ulong decimal(global const uchar *digits, uint count) {
    ulong number = 0;
    for (uint k = 0; k < count; k++) number = number * 10 + (ulong)fmin(rint(sqrt((float)digits[k] * digits[k])), 9.0f);
    return number;
}

kernel void helper(uint count, global const uchar *digits, global ulong *out) {
    out[0] = decimal(digits, count), out[1] = decimal(digits + count, count - 1);
}

// An optimiser makes a product of 65 bits of this.
kernel void triangular(ulong n, global ulong *out) {
    ulong sum = 0;
    for (ulong k = 0; k < n; k++) sum += k;
    *out = sum;
}

kernel void add_floats(global const float *in, global atomic_float *sum) {
    atomic_fetch_add_explicit(sum, in[get_global_id(0)], memory_order_relaxed);
}

kernel void divide(float x, float y, global float *out) { *out = half_divide(x, y); }

kernel void scale_halves(half by, global half *x) { x[get_global_id(0)] *= by; }

kernel void reinterpret(global const uint *bits, global float *out) {
    out[get_global_id(0)] = ((global const float *)bits)[get_global_id(0)] * 2;
}

kernel void add_to_each_other(global float *a, global float *b) { a[0] += b[0], b[0] += a[0]; }

kernel void half_rows(global const half *matrix, global const float *vector, uint length, global float *out) {
    global const half *row = matrix + get_global_id(0) * length;
    float8 sums = 0;
    for (uint k = 0; k < length / 8; k++) sums += vload_half8(k, row) * vload8(k, vector);
    float4 fewer = sums.lo + sums.hi;
    out[get_global_id(0)] = fewer.x + fewer.y + fewer.z + fewer.w;
}

kernel void cleared(global const uint *in, global uint *out) {
    uint sums[48] = {0}, weights[] = {3, 1, 4, 1, 5, 9, 2, 6, 5, 3, 5, 8};
    for (int k = 0; k < 48; k++) sums[k / 2] += in[k] * weights[k % 12];
    for (int k = 0; k < 48; k++) out[k] = sums[k];
}

// llvm-spirv writes functions of its own for these.
kernel void wrapped(uint x, uint y, global uint *out) {
    out[0] = __builtin_bswap32(x);
    out[1] = __builtin_rotateleft32(x, y);
    out[2] = __builtin_rotateright32(x, y);
    uint product;
    out[3] = __builtin_umul_overflow(x, y, &product), out[4] = product;
    __builtin_memset(out + 5, 0x5a, 8);
}

kernel void print_size(void) { printf("item %zu\n", get_global_id(0)); }

// The loop's end comes from memory, so each work-item goes round by itself.
kernel void own_rounds(global const uint *rounds, global uint *out) {
    uint sum = out[get_global_id(0)] = 1;
    for (uint k = 0; k < rounds[get_global_id(0)]; k++) out[get_global_id(0)] = sum = 3 * sum + k;
    out[get_global_id(0)] = sum + rounds[0];
}
