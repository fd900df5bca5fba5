extern global uint stride;

uint next(uint value);

kernel void advance(global uint *x) { *x = next(*x); }

kernel void set_stride(uint value) { stride = value; }
