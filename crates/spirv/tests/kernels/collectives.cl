#pragma OPENCL EXTENSION cl_khr_subgroups : enable

#define COLLECTIVES(scope, last) \
    size_t i = get_global_linear_id(); \
    int x = in[i]; \
    out += 13 * i; \
    out[0] = scope##_reduce_add(x); \
    out[1] = scope##_reduce_min(x); \
    out[2] = scope##_reduce_max((uint)x); \
    out[3] = scope##_scan_inclusive_add((long)x << 20); \
    out[4] = scope##_scan_exclusive_max(x); \
    out[5] = scope##_scan_inclusive_add((float)x); \
    out[6] = scope##_reduce_max((double)x); \
    out[7] = (scope##_any(x > 990) != 0) + 2 * (scope##_all(x > -990) != 0); \
    out[8] = scope##_broadcast(x, last);

kernel void of_group(global const int *in, global long *out) {
    COLLECTIVES(work_group, get_local_size(0) - 1)
}

#define OF_SUB_GROUP(size) \
    __attribute__((intel_reqd_sub_group_size(size))) \
    kernel void of_sub_group_##size(global const int *in, global long *out) { \
        COLLECTIVES(sub_group, get_sub_group_size() - 1) \
        out[9] = get_sub_group_id() * 100 + get_sub_group_local_id(); \
        out[10] = get_num_sub_groups() * 100 + get_max_sub_group_size(); \
        out[11] = sub_group_shuffle_xor(x, 1); \
        /* Sub-groups go their own ways. */ \
        for (uint round = 0; round < get_sub_group_id() % 3; round++) x = sub_group_reduce_add(x); \
        out[12] = x; \
    }
OF_SUB_GROUP(8)
OF_SUB_GROUP(32)
