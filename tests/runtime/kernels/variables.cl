global uint hits = 1;
global uint misses = 2;

void count(global uint *counter) { *counter += 1; }

kernel void hit(void) { count(&hits); }

kernel void miss(void) { misses += 1; }

kernel void append(global float *cache, uint pos, float value) { cache[pos] = value; }
