kernel void sample(read_only image2d_t image, sampler_t sampler, float2 at, global float *out) {
    *out = read_imagef(image, sampler, at).x;
}

kernel void paint(write_only image2d_t image, float value) {
    write_imagef(image, (int2)(get_global_id(0), 0), (float4)value);
}
