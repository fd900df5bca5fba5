kernel void scale(double by, global double *x) { x[get_global_id(0)] *= by; }
