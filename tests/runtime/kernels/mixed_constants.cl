int __attribute__((overloadable)) __spirv_SpecConstant(int id, int value);
double __attribute__((overloadable)) __spirv_SpecConstant(int id, double value);

kernel void integer(global uint *x) { x[0] = __spirv_SpecConstant(1, 10); }
kernel void real(global uint *x) { x[0] = x[0] * __spirv_SpecConstant(2, 0.3); }
