// For each work-item: its sub-group's size, its id in that, and the sum of that's global ids.
kernel void sub_groups(global uint *out) {
    size_t i = get_global_id(0);
    out[3 * i] = get_sub_group_size();
    out[3 * i + 1] = get_sub_group_local_id();
    out[3 * i + 2] = sub_group_reduce_add((uint)i);
}
