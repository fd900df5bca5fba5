uint square(uint value);

kernel void squares(global uint *x) { x[get_global_id(0)] = square(x[get_global_id(0)]); }
