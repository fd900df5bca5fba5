// Intel's compiler passes the work-item's id to such a function in implicit arguments.
__attribute__((noinline)) void add_to_own(uint k, global uint *x) { x[get_global_id(0)] += k; }

kernel void add_by_call(uint k, global uint *x) { add_to_own(k, x); }
