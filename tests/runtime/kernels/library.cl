global uint tally[2] = {10, 20};

__attribute__((noinline)) uint square(uint value) { return value * value; }

kernel void bump(uint by) { tally[get_global_id(0)] += by; }
