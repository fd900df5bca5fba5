#pragma OPENCL EXTENSION cl_khr_fp16 : enable

kernel void scale(half by, global half *x) { x[get_global_id(0)] *= by; }
