// What the generated bindings must carry from the source to Rust.
// flags: --half-as-f16
#pragma OPENCL EXTENSION cl_khr_fp16 : enable

#define TILE 4
#define AREA (TILE * TILE)
#define GAIN 0.1f
#define BIAS 1.5h
enum Mode { ADD = 3, MULTIPLY };
constant uchar LEVEL = 200;

kernel void scale(enum Mode mode, half by, global half *x) {
    x[0] = mode == MULTIPLY ? x[0] * by : x[0] + by;
}

kernel void numbers(global float *out) {
    out[0] = AREA, out[1] = GAIN, out[2] = BIAS, out[3] = LEVEL;
}

typedef uint word;
typedef struct { float x, y; } Point;
typedef struct { int a, b, c; } Triple;
struct Opaque;

static float first(const float *p) { return p[0]; }

// Each pointer is used as another type than it has, or not at all.
kernel void pun(global const word *bits, global const void *any, global const uchar *bytes,
                global const Point *points, global const float *passed, global const float *unused,
                global struct Opaque *opaque, global float *out) {
    out[0] = ((global const float *)bits)[0] + ((global const float *)any)[0] + first(passed);
    out[0] += *(global const float *)(bytes + 4) + ((global const Triple *)points)->c;
}

// Every second parameter is a buffer. Each has its own place in the output.
#define PAIR(n) uint s##n, global const uint *b##n
#define PUT(n) out[2 * n] = s##n, out[2 * n + 1] = *b##n
#define FIVE(F, a, b, c, d, e) F(a), F(b), F(c), F(d), F(e)
#define EACH(F) FIVE(F, 0, 1, 2, 3, 4), FIVE(F, 5, 6, 7, 8, 9), FIVE(F, 10, 11, 12, 13, 14), \
    FIVE(F, 15, 16, 17, 18, 19), FIVE(F, 20, 21, 22, 23, 24), FIVE(F, 25, 26, 27, 28, 29), F(30)

kernel void widest(EACH(PAIR), global uint *out, uint4 last) {
    EACH(PUT);
    out[62] = last.w;
}
