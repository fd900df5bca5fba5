// Every source is compiled behind this header.
#pragma clang system_header

// `llvm-spirv` drops a trap. A call of this function marks its place, and is a fault in a checked kernel.
__attribute__((nodebug)) static inline void __async_ze_trap(void) {}
#define __builtin_trap() (__async_ze_trap(), __builtin_trap())
