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

// A pointer passes through these when it comes from memory or a number, and when it goes to one.
// Whoever runs the code in another address space than the device's defines them beforehand.
#ifndef ZE_POINTER_IN
#define ZE_POINTER_IN(address) ((ptr)(address))
#define ZE_POINTER_OUT(pointer) (pointer)
#endif

// When GCC 12 vectorises the high part of a product, it can multiply signed factors as unsigned ones.
// This keeps it from seeing that a shift's operand is a product, and costs no instruction.
#if !defined(__CUDACC__) && !defined(__clang__) && __GNUC__ >= 12
#define ZE_OPAQUE(x) __builtin_assoc_barrier(x)
#else
#define ZE_OPAQUE(x) (x)
#endif

#define JOIN_EXPANDED(a, b) a##b
#define JOIN(a, b) JOIN_EXPANDED(a, b)

// SPIR-V's FPRoundingMode and GroupOperation.
enum { TO_NEAREST, TO_ZERO, UPWARD, DOWNWARD };
enum { REDUCE, INCLUSIVE_SCAN, EXCLUSIVE_SCAN };

