// For examples/selftest, in a module of its own: a device without doubles refuses the whole of it.

kernel void third(global double *values) { values[get_global_id(0)] /= 3; }
