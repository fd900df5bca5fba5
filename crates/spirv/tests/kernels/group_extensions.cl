// SPV_KHR_uniform_group_instructions and SPV_INTEL_subgroups.
#pragma OPENCL EXTENSION cl_khr_subgroups : enable

// Clang declares none of these, so they go by their names in SPIR-V, as they do in SYCL.
#define DECLARE(T, name) T __attribute__((overloadable, convergent)) __spirv_Group##name##KHR(int, int, T);
DECLARE(long, IMul) DECLARE(float, FMul)
DECLARE(int, BitwiseAnd) DECLARE(int, BitwiseOr) DECLARE(int, BitwiseXor)
DECLARE(bool, LogicalAnd) DECLARE(bool, LogicalOr) DECLARE(bool, LogicalXor)
enum { WORKGROUP = 2 };
enum { REDUCE, INCLUSIVE_SCAN, EXCLUSIVE_SCAN };

kernel void products(global const int *in, global long *out) {
    int x = in[get_global_id(0)];
    out += 8 * get_global_id(0);
    out[0] = __spirv_GroupIMulKHR(WORKGROUP, REDUCE, (long)x | 1);
    out[1] = __spirv_GroupFMulKHR(WORKGROUP, EXCLUSIVE_SCAN, x % 8 ? 1.0f : -2.0f);
    out[2] = __spirv_GroupBitwiseAndKHR(WORKGROUP, EXCLUSIVE_SCAN, ~(1 << x));
    out[3] = __spirv_GroupBitwiseOrKHR(WORKGROUP, INCLUSIVE_SCAN, 1 << x);
    out[4] = __spirv_GroupBitwiseXorKHR(WORKGROUP, REDUCE, x);
    out[5] = __spirv_GroupLogicalAndKHR(WORKGROUP, EXCLUSIVE_SCAN, x % 32);
    out[6] = __spirv_GroupLogicalOrKHR(WORKGROUP, INCLUSIVE_SCAN, x % 32 == 0);
    out[7] = __spirv_GroupLogicalXorKHR(WORKGROUP, INCLUSIVE_SCAN, x & 2);
}

#define SIXTEEN __attribute__((intel_reqd_sub_group_size(16))) kernel void

SIXTEEN shuffles(global const int *in, global int *out) {
    int x = in[get_global_id(0)];
    uint lane = get_sub_group_local_id();
    out += 6 * get_global_id(0);
    out[0] = intel_sub_group_shuffle(x, 15 - lane);
    out[1] = intel_sub_group_shuffle_xor(x, 6);
    out[2] = intel_sub_group_shuffle_down(x, ~x, lane % 4 + 3);
    vstore2(intel_sub_group_shuffle_up((int2)(~x, 7), (int2)(x, 9), 5), 0, out + 3);
    // The others reach the broadcast while the first sub-group is still shuffling.
    int y = get_sub_group_id() == 0 ? intel_sub_group_shuffle(x, 0) : 0;
    out[5] = y ^ work_group_broadcast(x, 20);
}

// Each sub-group moves a block, and each work-item adds what tells its components apart.
SIXTEEN blocks(global const uint *in, global uint *out, global const ushort *narrow_in, global ushort *narrow_out) {
    size_t block = get_global_id(0) / 16;
    uint lane = get_sub_group_local_id();
    intel_sub_group_block_write4(out + 64 * block, intel_sub_group_block_read4(in + 64 * block).wxyz + lane);
    intel_sub_group_block_write_us(narrow_out + 16 * block, intel_sub_group_block_read_us2(narrow_in + 32 * block).y);
}

SIXTEEN image_blocks(read_only image2d_t from, int2 source, write_only image2d_t to, int2 target, global uint2 *seen) {
    uint2 rows = intel_sub_group_block_read2(from, source);
    seen[get_global_id(0)] = rows;
    intel_sub_group_block_write2(to, target, rows);
}
