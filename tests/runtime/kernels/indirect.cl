// Each work-item leaves the size of the grid.
kernel void sizes(global uint *out) {
    out[get_global_id(0)] = get_global_size(0);
}

// Each group of 2 x 2 x 1 sums its items' ids through local memory.
kernel void tiles(global uint *out) {
    local uint ids[4];
    ids[get_local_linear_id()] = get_global_id(0) + 10 * get_global_id(1) + 100 * get_global_id(2);
    barrier(CLK_LOCAL_MEM_FENCE);
    size_t row = get_group_id(2) * get_num_groups(1) + get_group_id(1);
    if (get_local_linear_id() == 0)
        out[row * get_num_groups(0) + get_group_id(0)] = ids[0] + ids[1] + ids[2] + ids[3];
}

// Counts the work-items, a sub-group at a time.
kernel void census(global uint *total) {
    uint own = sub_group_reduce_add(1u);
    if (get_sub_group_local_id() == 0) atomic_add(total, own);
}

// Halves the count, which it is launched with, and counts its launches.
kernel void halve(global uint *count, global uint *rounds) {
    if (get_global_id(0) != 0) return;
    *count /= 2;
    *rounds += 1;
}

// With one element, only a grid of two groups is in bounds.
kernel void needs_two(global uint *out) {
    out[get_num_groups(0) - 2] = 1;
}
