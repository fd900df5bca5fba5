kernel void gather(global const uint *index, global const uint *from, global uint *to) {
    size_t i = get_global_id(0);
    to[i] = from[index[i]];
}

kernel void head(uint count, global uint *out) {
    size_t i = get_global_id(0);
    if (i < count) out[i] = i + 1;
}

// The same as `mix` in basic.cl, but no launch of it is known not to fault.
kernel void mix_or_trap(uint k, global const uint *from, global uint *to) {
    size_t i = get_global_id(0);
    uint value = from[i];
    if (value == 0xdeadbeef && k == 0xfeedface) __builtin_trap();
    to[i] = to[i] * 31 + value + k;
}

kernel void quads(global const uint *from, global uint *to) {
    uint4 quad = ((global const uint4 *)from)[get_global_id(0)];
    to[get_global_id(0)] = quad.x + quad.y + quad.z + quad.w;
}

kernel void corner(read_only image2d_t image, global uint *x) { x[get_global_id(0)] = read_imageui(image, (int2)0).x; }
