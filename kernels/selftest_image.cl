// For examples/selftest, in a module of its own: a device without images refuses the whole of it.

// Samples the first row where pixels i and i + 1 meet.
kernel void between(read_only image2d_t image, sampler_t sampler, global float *out) {
    size_t i = get_global_id(0);
    out[i] = read_imagef(image, sampler, (float2)(i + 1.0f, 0.5f)).x;
}

// flags: --overwrites=between.out
