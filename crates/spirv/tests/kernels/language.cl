kernel void positions(global uint *out) {
    out += 24 * get_global_linear_id();
    for (uint axis = 0; axis < 3; axis++) {
        *out++ = get_global_id(axis);
        *out++ = get_local_id(axis);
        *out++ = get_group_id(axis);
        *out++ = get_global_size(axis);
        *out++ = get_local_size(axis);
        *out++ = get_num_groups(axis);
        *out++ = get_global_offset(axis);
        *out++ = axis ? get_local_linear_id() : get_work_dim();
    }
}

kernel void count(global uint *out) { out[get_global_linear_id()] += 1 + get_global_id(1); }

kernel void collatz(global uint *out) {
    uint n = get_global_id(0) + 1, steps = 0;
    if (n % 7 == 0) goto odd;
    while (n != 1) {
        if (steps == 60) return;
        switch (n % 4) {
        case 0: n /= 2, steps++;
        case 2: n /= 2, steps++; continue;
        default: break;
        }
    odd:
        n = 3 * n + 1, steps++;
    }
    out[get_global_id(0)] = steps;
}

typedef struct { char tag; float3 at; short ids[3]; long big; } Padded;
typedef struct __attribute__((packed)) { char tag; uint count; ushort last; } Packed;

static Padded __attribute__((noinline)) moved(Padded p, int by) {
    p.at += (float3)(by, 2 * by, 3 * by);
    p.ids[by % 3] = -by;
    return p;
}

kernel void structs(Padded start, global Padded *out, global Packed *packed) {
    int i = get_global_id(0);
    out[i] = moved(start, i);
    out[i].big += start.ids[i % 3];
    packed[i].count += packed[i].tag + packed[i].last;
}

constant uint primes[] = {2, 3, 5, 7, 11};
static void __attribute__((noinline)) add(uint *to, uint term) { *to += term; }
static uint __attribute__((noinline)) space(uint *p) {
    return (to_global(p) != 0) + 2 * (to_local(p) != 0) + 4 * (to_private(p) != 0);
}

kernel void spaces(constant uint *in, global uint *out, local uint *shared) {
    size_t i = get_global_id(0), lane = get_local_id(0);
    uint own = 100;
    shared[lane] = 200;
    uint *places[] = {&out[2 * i], &shared[lane], &own};
    add(places[i % 3], in[i] * primes[i % 5]);
    out[2 * i + 1] = space(places[i % 3]) + 8 * (shared[lane] + 1000 * own);
}

#define ARRAY(name, WORDS)                                             \
    kernel void name(uint step, global uint *out) {                    \
        uint table[WORDS], i = get_global_id(0);                       \
        for (uint at = 0; at < WORDS; at++) table[at] = at * step + i; \
        out[i] = table[table[WORDS - 1 - i] % WORDS];                  \
    }
ARRAY(large_array, 4000)
ARRAY(huge_array, 102400)

kernel void vectors(global const int *in, global int *out) {
    size_t i = get_global_id(0);
    int8 v = vload8(0, in + i);
    int3 three = vload3(i, in);
    out += 20 * i;
    vstore4(v.odd - v.lo.wzyx, 0, out);
    vstore4(shuffle2(v.lo, v.hi, as_uint4(v.hi)), 1, out);
    vstore4(v.lo < v.hi ? v.even : (int4)(1, 2, 3, 4), 2, out);
    vstore3(three.zxy >> 3, 4, out);
    out[15] = any(three) + 2 * all(three) + 4 * any(v.s0);
    v[i % 8] = 9;
    vstore2(as_int2(as_char8(v.s01).s76543210), 8, out);
    out[18] = v[(i + 4) % 8];
    out[19] = v.s5;
}

// What would trap on a CPU, and ramps that wrap in the middle of a group.
kernel void edges(int divisor, global const int *in, global long *out) {
    int i = get_global_id(0);
    out += 4 * i;
    out[0] = divisor ? in[i] / divisor : 5;
    out[1] = (int)(0x7fffffe0u + i);
    out[2] = (ulong)(20u - i) / 3;
    out[3] = in[clamp(i - 3, 0, 50)] + in[(uchar)(i + 250) % 64];
}

// Each work-item's channels make one word, which the CPU engine loads and stores whole.
kernel void channels(global uchar *pixels, global ushort *pairs) {
    pixels += 4 * get_global_id(0) + 1, pairs += 2 * get_global_id(0);
    uchar r = pixels[0], a = pixels[3], g = pixels[1], b = pixels[2];
    pixels[2] = r, pixels[0] = b, pixels[1] = g + a, pixels[3] = 255;
    pairs[1] = 3 * r, pairs[0] = 1000 - g;
}

kernel void divide(global int *values) {
    values += 2 * get_global_id(0);
    values[0] = values[0] / values[1] + values[0] % values[1];
}
