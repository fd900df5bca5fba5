int __attribute__((overloadable)) __spirv_SpecConstant(int id, int fallback);
long __attribute__((overloadable)) __spirv_SpecConstant(int id, long fallback);
float __attribute__((overloadable)) __spirv_SpecConstant(int id, float fallback);

kernel void specialised(global long *out) {
    for (int i = 0; i < __spirv_SpecConstant(1, 2); i++) out[0] += __spirv_SpecConstant(7, 10l);
    out[1] = 4 * __spirv_SpecConstant(3, 0.25f);
}

global uint launches = 5;
global short cells[4] = {1, 2, 3};
global short *global cursor = cells;

kernel void remember(short next) {
    launches++;
    *cursor++ += next;
}

kernel void print(int n, float x) {
    printf("%d|%5u|%-4x|%+04d|%#o|%c|%ld|%hhd|%%\n", -n, n, n, n, n, 'z', (long)n << 40, (char)(n + 200));
    printf("%f|%.2e|%g|%8.3f|%a|%s|%.3s\n", x, x, x * 1e6f, -x, x, "\"*/ text", "abcdef");
    printf("%v4hld|%.1v2hlf\n", (int4)(n, 2, 3, -4), (float2)(x, 2));
}

kernel void print_ids(global int *results) {
    results[get_global_id(0)] = printf("%d\n", (int)get_global_id(0));
}
