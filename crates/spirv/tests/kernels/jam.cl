// Loops that walk a row for each work-item, which the CPU engine runs for several side by side.

// The run splits at `first`. `before` starts as the work-item's own and then follows the counter,
// and the counter outlives the loop.
kernel void weighted(uint first, uint count, global const float *in, global float2 *out) {
    uint i = get_global_id(0), before = i, k;
    if (i < first) return;
    float sum = 0;
    for (k = 0; k < count; before = k++) sum += in[i * count + k] * before;
    out[i] = (float2)(sum, k);
}

kernel void two_sums_in_memory(uint count, global const float *in, global float *sums, global float *squares) {
    uint i = get_global_id(0);
    for (uint k = 0; k < count; k++) {
        sums[i] += in[i * count + k];
        squares[i] += in[i * count + k] * in[i * count + k];
    }
}

// Only the first lane of `common` is the same for all work-items.
kernel void vectors(uint count, global const float4 *in, global float4 *out) {
    uint i = get_global_id(0);
    float4 sum = 0, common = (float4)(0, out[i].yzw);
    for (uint k = 0; k < count; k++) sum += in[i * count + k] * in[k], common += in[k];
    out[i] = sum + common;
}

// The sum comes to its loop by either of two ways, which a run takes as one.
kernel void after_a_branch(uint count, global const float *in, global float *out) {
    uint i = get_global_id(0);
    float sum = 0;
    if (count > 1) sum = in[i];
    for (uint k = 0; k < count; k++) sum += in[i * count + k];
    out[i] = sum;
}

// The loop takes a value and a private array from before a barrier, and leaves a value for after one.
kernel void between_barriers(uint count, global const float *in, global float *out) {
    local float firsts[7];
    uint i = get_global_id(0), x = get_local_id(0);
    float own[3] = {i, 1, 2}, first = firsts[x] = in[i * count], sum = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint k = 0; k < count; k++) sum += in[i * count + k] * own[k % 3] + first;
    barrier(CLK_LOCAL_MEM_FENCE);
    out[i] = sum + firsts[6 - x];
}

// These three must take their work-items one at a time.
kernel void ragged(uint count, global const float *in, global float *out) {
    uint i = get_global_id(0);
    float sum = 0;
    for (uint k = 0; k < count; k++) {
        if (in[i * count + k] == 0) break;
        sum += in[i * count + k];
    }
    out[i] = sum;
}

kernel void one_private_array(uint count, global const float *in, global float *out) {
    uint i = get_global_id(0);
    float own[3] = {i, 1, 2}, sum = 0;
    for (uint k = 0; k < count; k++) sum += in[i * count + k] * own[k % 3];
    out[i] = sum;
}

kernel void resumed(uint count, global const float *in, global float *out) {
    uint i = get_global_id(0);
    float sum = 0;
    for (uint k = i % 3; k < count; k++) sum += in[i * count + k];
    out[i] = sum;
}
