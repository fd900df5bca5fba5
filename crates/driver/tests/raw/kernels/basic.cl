kernel void add(global uint *data, uint amount) { data[get_global_id(0)] += amount; }

kernel void ids(global uint *out) { out[get_global_id(0) - get_global_offset(0)] = get_global_id(0); }

kernel void reverse_groups(global uint *data, local uint *tile) {
    tile[get_local_id(0)] = data[get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    data[get_global_id(0)] = tile[get_local_size(0) - 1 - get_local_id(0)];
}

// Counts itself in flags[1], and runs until the host sets flags[0].
kernel void spin(volatile global uint *flags) {
    atomic_inc(flags + 1);
    while (flags[0] == 0) {}
}

__attribute__((reqd_work_group_size(4, 2, 1))) kernel void fixed(void) {}

kernel void store_at(ulong address) { *(global uint *)address = 7; }

kernel void greet(int number) { printf("hello %d\n", number); }
