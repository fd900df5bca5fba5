// Conversions that clang 22 leaves as calls to imports.

kernel void widen(global const long *in, global double *out) {
    out[0] = convert_double(in[0]);
    out[1] = convert_double_rtz(in[0]);
    out[2] = convert_double((ulong)in[1]);
    out[3] = convert_double(out[3]);
}
