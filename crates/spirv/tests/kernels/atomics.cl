#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
#pragma OPENCL EXTENSION cl_khr_int64_extended_atomics : enable

kernel void combine(global const uint *in, global uint *narrow, global ulong *wide) {
    uint x = in[get_global_id(0)];
    atomic_add(narrow, x);
    atomic_sub(narrow + 1, x);
    atomic_xor(narrow + 2, x);
    atomic_or(narrow + 3, x & 0xf0f0);
    atomic_and(narrow + 4, x | 0xf0f0);
    atomic_min(narrow + 5, x);
    atomic_max(narrow + 6, x);
    atomic_min((global int *)narrow + 7, (int)x);
    atomic_max((global int *)narrow + 8, (int)x);
    atomic_dec(narrow + 9);
    atom_add(wide, (ulong)x);
    atom_min((global long *)wide + 1, (long)(int)x * 5);
    atomic_fetch_max((global atomic_ulong *)wide + 2, (ulong)x << 32);
}

// Every work-item takes a ticket, through a counter of its group.
kernel void tickets(global uint *next, global uint *taken) {
    local uint count, first;
    if (get_local_id(0) == 0) count = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    uint own = atomic_inc(&count);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (own == 0) first = atomic_fetch_add_explicit((global atomic_uint *)next, count, memory_order_relaxed);
    barrier(CLK_LOCAL_MEM_FENCE);
    taken[get_global_id(0)] = first + own;
}

kernel void retry(global atomic_float *sum, global uint *last, global uint *before) {
    float seen = atomic_load(sum);
    while (!atomic_compare_exchange_weak(sum, &seen, seen + 0.5f)) {}
    before[get_global_id(0)] = atomic_xchg(last, get_global_id(0) + 1);
}
