static void meet(void) { barrier(CLK_LOCAL_MEM_FENCE); }

// An inclusive prefix sum that swaps two local arguments, with a barrier in a function in a loop.
kernel void prefix_sum(global uint *values, local uint *from, local uint *to) {
    size_t lane = get_local_id(0);
    uint history[3] = {values[get_global_id(0)], 0, 0};
    from[lane] = history[0];
    for (size_t reach = 1; reach < get_local_size(0); reach *= 2) {
        meet();
        to[lane] = from[lane] + (lane >= reach ? from[lane - reach] : 0);
        history[1 + reach % 2]++;
        local uint *other = from;
        from = to, to = other;
    }
    values[get_global_id(0)] = from[lane] + history[1];
}

__attribute__((reqd_work_group_size(8, 8, 1)))
kernel void transpose(global const ushort *in, global ushort *out) {
    local ushort tile[8][9];
    size_t i = get_local_id(0), j = get_local_id(1);
    tile[j][i] = in[get_global_linear_id()];
    barrier(CLK_LOCAL_MEM_FENCE);
    out[(get_group_id(0) * 8 + j) * get_global_size(1) + get_group_id(1) * 8 + i] = tile[i][j];
}

// The number of rounds is the same for the whole group, but only its memory says so.
kernel void until_sorted(global uint *values) {
    local uint tile[64], unsorted;
    uint lane = get_local_id(0);
    tile[lane] = values[get_global_id(0)];
    for (bool again = true; again;) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (lane == 0) unsorted = 0;
        for (uint parity = 0; parity < 2; parity++) {
            barrier(CLK_LOCAL_MEM_FENCE);
            if (lane % 2 == parity && lane < 63 && tile[lane] > tile[lane + 1]) {
                uint larger = tile[lane];
                tile[lane] = tile[lane + 1], tile[lane + 1] = larger;
                atomic_or(&unsorted, 1);
            }
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        again = unsorted;
    }
    values[get_global_id(0)] = tile[lane];
}

kernel void copy_together(global const uint *in, global uint *out) {
    local uint tile[50];
    event_t event = async_work_group_strided_copy(tile, in + get_group_id(0), 50, 2, 0);
    wait_group_events(1, &event);
    tile[get_local_id(0)]++;
    barrier(CLK_LOCAL_MEM_FENCE);
    event = async_work_group_copy(out + 50 * get_group_id(0), tile, 50, 0);
    wait_group_events(1, &event);
}
