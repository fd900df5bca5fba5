kernel void add(global uint *data, uint amount) { data[get_global_id(0)] += amount; }

kernel void reverse_groups(global uint *data, local uint *tile) {
    tile[get_local_id(0)] = data[get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    data[get_global_id(0)] = tile[get_local_size(0) - 1 - get_local_id(0)];
}
