#pragma OPENCL FP_CONTRACT OFF

// PoCL runs some code twice around a loop whose bound it knows to be uniform, so it is not told.
#ifdef FOR_POCL
#define DISGUISE + (x == UINT_MAX)
#else
#define DISGUISE
#endif

typedef struct { char tag; int2 pair; short lanes[3]; float weight; ulong wide; } Record;

// NaNs differ in their bits from one device to the next, so no kernel sees those.
ulong mix_in(ulong digest, ulong bits) { return (digest ^ bits ^ digest >> 29) * 0x9e3779b97f4a7c15ul; }
ulong float_bits(float x) { return x != x ? 1 : as_uint(x); }
ulong double_bits(double x) { return x != x ? 1 : as_ulong(x); }

