// Kernels that go wrong for some arguments. The tests name some of these lines.
// flags: -w -Dcl_intel_subgroups

#define ID get_global_id(0)

kernel void gather(global const int *in, global const int *at, global int *out) {
    out[ID] = in[at[ID]] + 1;
}

kernel void scatter(global const int *at, global int *out) { out[at[ID]] = 7; }

constant int table[3] = {10, 20, 30};
global int counts[2];

// Reads or writes element `i` of one sort of memory.
kernel void spaces(int which, long i, constant int *fixed, local int *spare, global int *out) {
    local int shared[4];
    int own[5] = {1, 2, 3, 4, 5};
    switch (which) {
    case 0: out[0] = table[i]; break;
    case 1: out[0] = fixed[i]; break;
    case 2: out[0] = shared[i]; break;
    case 3: out[0] = own[i]; break;
    case 4: out[0] = spare[i]; break;
    case 5: counts[i] = 1; break;
    case 6: shared[i] = 1; break;
    case 7: own[i] = 1; break;
    case 8: spare[i] = 1; break;
    }
}

typedef struct { int first; float second; char tag; } Item;

// Touches `data` from element `i` on, in one of the ways that are not a plain load or store.
kernel void ways(int which, int i, global int *data, global int *out) {
    local int shared[8];
    global float *floats = (global float *)data;
    switch (which) {
    case 0: out[0] = vload3(0, data + i).z; break;
    case 1: vstore4((int4)(9), 0, data + i); break;
    case 2: out[0] = (*(global int4 *)(data + i)).w; break;
    case 3: { Item item = *(global Item *)(data + i); out[0] = item.first; break; }
    case 4: out[0] = atomic_add(data + i, 1); break;
    case 5: out[0] = atomic_cmpxchg(data + i, 0, 1); break;
    case 6: out[0] = frexp(8.0f, data + i) * 2; break;
    case 7: out[0] = sincos(0.0f, floats + i); break;
    case 8: out[0] = vload_half4(0, (global half *)(data + i)).x; break;
    case 9: vstore_half(1.0f, 0, (global half *)(data + i)); break;
    case 10: {
        event_t done = async_work_group_copy(shared, data + i, 4, 0);
        wait_group_events(1, &done);
        out[0] = shared[0];
        break;
    }
    case 11: __builtin_memcpy(shared, data, 4 * i); out[0] = shared[0]; break;
    case 12: out[0] = *(global int *)((global char *)data + i); break;
    }
}

#pragma OPENCL EXTENSION cl_intel_subgroups : enable
__attribute__((intel_reqd_sub_group_size(8)))
kernel void block(global const uint *in, global uint *out) { out[ID] = intel_sub_group_block_read2(in).y; }

typedef struct { const int *start; int skipped; } View;

static int element(View view, int i) { return view.start[view.skipped + i]; }
static const int *either(bool first, const int *a, const int *b) { return first ? a : b; }

// The pointer passes through a call, a struct, an array, a loop and a generic cast.
kernel void follow(int which, int i, global const int *a, global const int *b, global int *out) {
    local int shared[2];
    int own[3] = {5, 6, 7};
    const int *all[4] = {either(which == 0, a, b), shared, own};
    const int *p = all[which > 1 ? which - 1 : 0];
    for (int k = 0; k < i; k++) p++;
    View view = {p, 0};
    out[0] = element(view, 0);
}

// The distance leads from `a` exactly to `b`.
kernel void jump(global const int *a, global int *b) { *((global int *)a + (b - (global int *)a)) = 1; }

kernel void overwrite(int writes, global const int *in) {
    if (writes) ((global int *)in)[ID] = 1;
}

kernel void optional(int has_bias, global const int *bias, global int *out) { out[ID] = has_bias ? bias[ID] : 1; }

kernel void asserts(global const int *in, global int *out) {
    local int shared[4];
    if (in[ID] < 0) __builtin_trap();
    shared[get_local_id(0)] = in[ID];
    barrier(CLK_LOCAL_MEM_FENCE);
    out[ID] = shared[3 - get_local_id(0)];
}

kernel void texels(int x, int y, read_only image2d_t from, write_only image2d_t to, global int *out) {
    out[0] = read_imagei(from, (int2)(x, 0)).x;
    write_imagei(to, (int2)(0, y), (int4)(1));
}

// Only an element of -1 ends the search.
kernel void search(global const int *in, global int *out) {
    size_t i = 0;
    while (in[i] != -1) i++;
    out[ID] = i;
}

kernel void count_down(global int *out) {
    for (size_t i = 3; i >= 0; i--) out[i] = 1;
}

// One work-item loads the step, and the others loop without touching memory.
kernel void shared_step(global const uint *steps, int i, global uint *out) {
    local uint step;
    if (get_local_id(0) == 0) step = steps[i];
    barrier(CLK_LOCAL_MEM_FENCE);
    uint sum = 0;
    for (uint k = 0; get_local_id(0) != 0 && k < 100; k += step) sum = 3 * sum + 1;
    barrier(CLK_LOCAL_MEM_FENCE);
    out[ID] = sum;
}

// Each work-item loads its own number of rounds, which a right caller makes the same for all.
kernel void rounds(global const uint *counts, global uint *out) {
    uint left = counts[ID], sum = 0;
    do {
        barrier(CLK_LOCAL_MEM_FENCE);
        sum += sub_group_reduce_add(1u);
    } while (--left);
    out[ID] = sum;
}

// The whole group goes round, until it reads something other than zero.
kernel void together(global const uint *in, global uint *out) {
    size_t i = 0;
    while (!in[i++]) barrier(CLK_LOCAL_MEM_FENCE);
    out[ID] = i;
}

kernel void tangled(int start, global const int *in, global int *out) {
    int i = 0;
    if (start) goto second;
first:
    if (in[i++] == -1) { out[0] = i; return; }
second:
    i++;
    goto first;
}

kernel void early_return(uint n, global uint *out) {
    if (ID >= n) return;
    barrier(CLK_LOCAL_MEM_FENCE);
    out[ID] = 1;
}

// Fills its memory, so that a later launch would find something there.
kernel void unwritten(int fills, int i, local char *spare, global int *out) {
    local int shared[300];
    int own[200], sum = 0;
    for (int k = 0; k < 2; k++) {
        int inner[2];
        sum += inner[i & 1];
        inner[i & 1] = 5;
    }
    for (int k = 0; fills && k < 200; k++) own[k] = shared[k + 100] = spare[k % 7] = -1;
    out[ID] = sum + own[i] + shared[i + 100] + spare[6];
}

kernel void undefined(int zero, int least, float huge, global int *out) {
    int4 vector = (int4)(1, 2, 3, 4);
    out[0] = 7 / zero, out[1] = 7 % zero, out[2] = least / (zero - 1), out[3] = least % (zero - 1);
    out[4] = (int)huge, out[5] = vector[zero + 9];
    vector[zero + 9] = 5;
    out[6] = vector.x + vector.y + vector.z + vector.w;
    out[7] = work_group_broadcast(9, zero + 500);
}

// The sums of rows that lie wherever `starts` says.
kernel void rows(global const uint *starts, global const int *in, global int *out) {
    int sum = 0;
    for (uint k = starts[ID], end = starts[ID + 1]; k < end; k++) sum += in[k];
    out[ID] = sum;
}
