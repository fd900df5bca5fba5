// The non-uniform instructions of sub-groups, where only some work-items reach them.
#pragma OPENCL EXTENSION cl_khr_subgroups : enable
#pragma OPENCL EXTENSION cl_khr_fp16 : enable

// A work-item takes part if its number has one of the bits of `gate`.
#define GATED(name, size, results) \
    __attribute__((intel_reqd_sub_group_size(size))) \
    kernel void name##_##size(int gate, global const int *in, global long *out) { \
        size_t i = get_global_linear_id(); \
        if (in[i] & gate) name(in[i], out + results * i); \
    }

static long word(uint4 ballot) { return ballot.x + ((long)(ballot.y | ballot.z | ballot.w) << 32); }

static void votes(int x, global long *out) {
    uint4 odd = sub_group_ballot(x & 16);
    // The bits beyond the sub-group do not count.
    uint4 noisy = (uint4)(odd.x | (uint)(~0ul << get_max_sub_group_size()), 1, 2, 3);
    out[0] = word(odd);
    out[1] = sub_group_elect() != 0;
    out[2] = sub_group_non_uniform_all(x > -900) != 0;
    out[3] = sub_group_non_uniform_any(x > 900) != 0;
    out[4] = sub_group_non_uniform_all_equal(x > -900) != 0;
    out[5] = sub_group_non_uniform_all_equal(x * 0.0f) != 0;
    out[6] = sub_group_broadcast_first(x);
    out[7] = sub_group_inverse_ballot(odd) != 0;
    out[8] = sub_group_ballot_bit_extract(odd, 3) != 0;
    out[9] = sub_group_ballot_bit_count(noisy);
    out[10] = sub_group_ballot_inclusive_scan(noisy);
    out[11] = sub_group_ballot_exclusive_scan(noisy);
    out[12] = odd.x ? (long)sub_group_ballot_find_lsb(noisy) : -1;
    out[13] = odd.x ? (long)sub_group_ballot_find_msb(noisy) : -1;
    out[14] = word(get_sub_group_eq_mask());
    out[15] = word(get_sub_group_ge_mask());
    out[16] = word(get_sub_group_gt_mask());
    out[17] = word(get_sub_group_le_mask());
    out[18] = word(get_sub_group_lt_mask());
    uint last = sub_group_ballot_find_msb(sub_group_ballot(1));
    out[19] = sub_group_non_uniform_broadcast((long)x << 24, last);
}
GATED(votes, 8, 20)
GATED(votes, 32, 20)

static void arithmetic(int x, global long *out) {
    out[0] = sub_group_non_uniform_reduce_add(x);
    out[1] = sub_group_non_uniform_scan_inclusive_mul((long)x | 1);
    out[2] = sub_group_non_uniform_scan_exclusive_min((short)x);
    out[3] = sub_group_non_uniform_scan_exclusive_max((uchar)x);
    out[4] = sub_group_non_uniform_scan_exclusive_and(x);
    out[5] = sub_group_non_uniform_scan_inclusive_or((char)x);
    out[6] = sub_group_non_uniform_reduce_xor(x);
    out[7] = sub_group_non_uniform_scan_exclusive_logical_and(x > -900) != 0;
    out[8] = sub_group_non_uniform_reduce_logical_or(x > 900) != 0;
    out[9] = sub_group_non_uniform_scan_inclusive_logical_xor(x > 0) != 0;
    out[10] = sub_group_non_uniform_scan_exclusive_add((float)x);
    out[11] = sub_group_non_uniform_scan_exclusive_mul(x & 16 ? -2.0 : 1.0);
    out[12] = sub_group_non_uniform_reduce_min((half)x);
    out[13] = sub_group_non_uniform_scan_inclusive_max((float)x);
    out[14] = sub_group_clustered_reduce_add(x, 4);
    out[15] = sub_group_clustered_reduce_max(x, 8);
    out[16] = sub_group_clustered_reduce_min((uint)x, 1);
}
GATED(arithmetic, 16, 17)
GATED(arithmetic, 32, 17)

// Each takes from a work-item that may not be there, in which case the result is not checked.
static void shuffles(int x, global long *out) {
    uint lane = get_sub_group_local_id();
    out[0] = sub_group_shuffle(x, (lane * 5 + 3) % get_max_sub_group_size());
    out[1] = sub_group_shuffle_xor((double)x, 5);
    out[2] = sub_group_shuffle_up((short)x, 2);
    out[3] = sub_group_shuffle_down((long)x << 24, lane % 3) >> 24;
    out[4] = sub_group_rotate(x, 3);
    out[5] = sub_group_clustered_rotate(x, 3, 4);
}
GATED(shuffles, 8, 6)
GATED(shuffles, 32, 6)

// This notes who else is there, at each place that a work-item comes to.
#define NOTE *out++ = sub_group_ballot(1).x

#define PATHS(size) \
    __attribute__((intel_reqd_sub_group_size(size))) \
    kernel void paths_##size(global const uint *in, global uint *out) { \
        uint x = in[get_global_linear_id()]; \
        out += 64 * get_global_linear_id(); \
        if (x & 1) NOTE; \
        else if (x & 2) NOTE; \
        barrier(CLK_GLOBAL_MEM_FENCE); \
        if (x & 4 || (in[0] + x) & 8) NOTE; \
        *out++ = sub_group_reduce_add(1u); \
        switch (x >> 4 & 3) { \
        case 0: NOTE; \
        case 1: NOTE; break; \
        case 2: NOTE; \
        } \
        for (uint a = 0; a < (x >> 6 & 3); a++) { \
            NOTE; \
            if (x >> (8 + a) & 1) continue; \
            for (uint b = 0; b < (x >> (12 + 2 * a) & 3); b++) \
                if (x >> (18 + a + b) & 1) NOTE; \
            if ((x >> 24 & 7) == a) break; \
            NOTE; \
        } \
        NOTE; \
        for (uint rest = x >> 27 & 3;; rest--) { \
            if (rest == 0) break; \
            NOTE; \
        } \
        if (x >> 29 & 1) { \
            if (x >> 30 & 1) return; \
            NOTE; \
        } \
        NOTE; \
    }
PATHS(8)
PATHS(32)

// A branch on an argument, or on the group, keeps every sub-group whole.
kernel void whole(uint rounds, global int *x) {
    int own = x[get_global_id(0)];
    if (own < 0) x[get_global_id(0)] = 0;
    for (uint round = 0; round < rounds + get_group_id(0); round++) own += sub_group_shuffle_xor(own, 1);
    x[get_global_id(0)] += own;
}
