// The types of generated code. A helper is named ze_<operation>_<type of its first argument>.

typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;
typedef unsigned long long u64;
typedef signed char s8;
typedef short s16;
typedef int s32;
typedef long long s64;
typedef float f32;
typedef double f64;
typedef char* ptr;
typedef struct { u32 component[4]; } texel;

#define JOIN_EXPANDED(a, b) a##b
#define JOIN(a, b) JOIN_EXPANDED(a, b)

// SPIR-V's FPRoundingMode and GroupOperation.
enum { TO_NEAREST, TO_ZERO, UPWARD, DOWNWARD };
enum { REDUCE, INCLUSIVE_SCAN, EXCLUSIVE_SCAN };

