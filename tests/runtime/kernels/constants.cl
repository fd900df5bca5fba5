__attribute__((overloadable)) int __spirv_SpecConstant(int id, int fallback);
__attribute__((overloadable)) long __spirv_SpecConstant(int id, long fallback);

kernel void constants(global long *out) {
    out[0] = __spirv_SpecConstant(3, -1);
    out[1] = __spirv_SpecConstant(7, -2L);
}
