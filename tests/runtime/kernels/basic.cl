kernel void nothing(void) {}

kernel void add(uint k, global uint *x) { x[get_global_id(0)] += k; }

// The result depends on the order of launches.
kernel void mix(uint k, global const uint *from, global uint *to) {
    size_t i = get_global_id(0);
    to[i] = to[i] * 31 + from[i] + k;
}

kernel void flip(uint k, global const uint *from, global uint *to) {
    size_t i = get_global_id(0);
    to[i] = ~to[i] ^ (from[i] * k);
}

kernel void count(global uint *counter) { atomic_inc(counter); }

// Each work-item's global id, as decimal digits.
kernel void ids(global uint *out) {
    out[get_global_linear_id()] = get_global_id(0) + 100 * get_global_id(1) + 10000 * get_global_id(2);
}

kernel void group_sums(global const uint *in, local uint *scratch, global uint *out) {
    size_t item = get_local_id(0);
    scratch[item] = in[get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    if (item == 0) {
        uint sum = 0;
        for (size_t i = 0; i < get_local_size(0); i++) sum += scratch[i];
        out[get_group_id(0)] = sum;
    }
}

__attribute__((reqd_work_group_size(8, 1, 1)))
kernel void eights(global uint *out) { out[get_global_id(0)] = get_local_size(0); }

typedef struct { ushort low; ushort high; float scale; ulong base; } Line;

kernel void line(Line line, global ulong *out) {
    size_t i = get_global_id(0);
    out[i] = line.base + (ulong)(line.scale * i) + line.high - line.low;
}

kernel void widths(constant float4 *in, global float *out) {
    float4 v = in[get_global_id(0)];
    out[get_global_id(0)] = v.x + v.y + v.z + v.w;
}

kernel void follow(ulong address, global uint *out) {
    size_t i = get_global_id(0);
    out[i] = ((global uint *)address)[i]++;
}

kernel void poke(ulong index, uint value, global uint *x) { x[index] = value; }

kernel void say(int number) { printf("the number is %d\n", number); }
