global uint total = 100;

__attribute__((noinline)) uint triple(uint value) { return 3 * value; }

kernel void read_total(global uint *out) { *out = total; }
