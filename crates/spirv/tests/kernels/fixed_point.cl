// The high part of a product, as fixed-point arithmetic takes it. Processors have vector
// instructions for just this, and a C compiler must choose the one with the right sign.
#define HIGH_PARTS(T) \
    kernel void of_##T(global const T *a, global const T *b, global T *high, global T *scaled, \
                       global T *rounded, global T *built_in) { \
        size_t i = get_global_id(0); \
        high[i] = (long)a[i] * b[i] >> 16; \
        scaled[i] = (long)a[i] * b[i] >> 15; \
        rounded[i] = (((long)a[i] * b[i] >> 14) + 1) >> 1; \
        built_in[i] = mul_hi(a[i], b[i]); \
    }
HIGH_PARTS(short)
HIGH_PARTS(ushort)

kernel void in_an_int(global const short *a, global const short *b, global short *high) {
    size_t i = get_global_id(0);
    high[i] = a[i] * b[i] >> 16;
}
