#define ONE(f) *out++ = f(a);
#define TWO(f) *out++ = f(a, b);
#define THREE(f) *out++ = f(a, b, c);
#define ordered_clamp(a, b, c) clamp(a, min(b, c), max(b, c))
#define shift_left(a, b) ((a) << (b))
#define shift_right(a, b) ((a) >> (b))

#define INTEGERS(T) \
    kernel void of_##T(global const T *in, global T *out) { \
        size_t i = get_global_id(0); \
        T a = in[3 * i], b = in[3 * i + 1], c = in[3 * i + 2]; \
        out += 32 * i; \
        ONE(abs) ONE(clz) ONE(ctz) ONE(popcount) \
        TWO(abs_diff) TWO(add_sat) TWO(sub_sat) TWO(hadd) TWO(rhadd) TWO(min) TWO(max) \
        TWO(mul_hi) TWO(rotate) TWO(shift_left) TWO(shift_right) \
        THREE(mad_hi) THREE(mad_sat) THREE(ordered_clamp) THREE(bitselect) THREE(select) \
    }
INTEGERS(char) INTEGERS(uchar) INTEGERS(short) INTEGERS(ushort)
INTEGERS(int) INTEGERS(uint) INTEGERS(long) INTEGERS(ulong)

kernel void widening(global const int *in, global long *out) {
    out[0] = upsample((char)in[0], (uchar)in[1]);
    out[1] = upsample((ushort)in[0], (ushort)in[1]);
    out[2] = upsample(in[0], (uint)in[1]);
    out[3] = mul24(in[0], in[1]);
    out[4] = mad24((uint)in[1], (uint)in[1], 7u);
}
