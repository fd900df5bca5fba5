// Kernels that each need one optional feature, beside those that need none.
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable

global uint launches = 5;
global double level[2] = {1.5, 2.5};

__attribute__((noinline)) uint through_double(uint value) { return (double)value / 0.3; }
__attribute__((noinline)) uint doubled(uint value) { return 2 * value; }

kernel void plain(global uint *x) { x[0] = doubled(x[0]) + launches++; }
kernel void calls_double(global uint *x) { x[0] = through_double(x[0]); }
kernel void raise(global uint *x) { x[0] = level[1] += 1; }
kernel void in_half(global uint *x) { ((global half *)x)[0] *= ((global half *)x)[1]; }
kernel void loads_half(global uint *x) { x[0] = vload_half(0, (global half *)x); }
kernel void wide_atomic(global uint *x) { atom_add((global ulong *)x, 1); }
kernel void wide_minimum(global uint *x) { atom_min((global ulong *)x, 1); }
kernel void image(read_only image2d_t from, global uint *x) { x[0] = get_image_width(from); }
kernel void shuffles(global uint *x) { x[get_global_id(0)] = sub_group_shuffle_xor(x[get_global_id(0)], 1); }
kernel void prints(global uint *x) { printf("%.2f %.1f\n", x[0] / 4.0f, 0.5f); }
