extern global uint total;
uint triple(uint value);

kernel void add_triple(uint value) { total += triple(value); }
