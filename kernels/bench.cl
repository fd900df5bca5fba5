// The kernels with which benches/ measures everything but the kernel.

kernel void empty(void) {}

// As little as a kernel with a scalar and two buffers can do.
kernel void tiny(uint term, global const uint *in, global uint *out) { *out += *in + term; }

// Takes a time in proportion to `rounds`: each one needs the result of the one before.
kernel void spin(uint rounds, global uint *state) {
    uint x = *state;
    for (uint i = 0; i < rounds; i++) x = (x ^ x >> 7) * 2654435761u + 1;
    *state = x;
}
