kernel void dots(global const uint *in, global int *out) {
    out[0] = dot(as_char4(in[0]), as_char4(in[1]));
    out[1] = dot(as_uchar4(in[0]), as_uchar4(in[1]));
    out[2] = dot_4x8packed_su_int(in[0], in[1]);
    out[3] = dot_acc_sat(as_char4(in[0]), as_char4(in[1]), -INT_MAX);
    out[4] = dot_acc_sat(as_uchar4(in[0]), as_uchar4(in[1]), UINT_MAX - 1);
}
