// It has no double of its own.
uint through_double(uint value);
uint doubled(uint value);

kernel void imports_double(global uint *x) { x[0] = through_double(x[0]); }
kernel void imports_plain(global uint *x) { x[0] = doubled(x[0]); }
