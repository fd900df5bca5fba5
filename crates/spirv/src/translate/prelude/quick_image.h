// The CPU's way to the most common images: four channels in order, of floats or normalised bytes. A
// texel is one vector here. The results are those of `image.h`, bit for bit, which takes all other images.

typedef s32 s32x4 __attribute__((vector_size(16)));
enum { IN_ORDER = 0x3210 << 16 | 4 << 8, FOUR_FLOATS = IN_ORDER | FLOAT, FOUR_BYTES = IN_ORDER | UNORM8 };

HELPER texel ze_as_texel(f32x4 x) { return (union { f32x4 x; texel bits; }){x}.bits; }

HELPER bool ze_is_common(u32 format) { return format == FOUR_FLOATS || format == FOUR_BYTES; }

// Texel `x` of a row of one of those.
HELPER f32x4 ze_load_texel(ptr row, u64 x, u32 format) {
    f32x4 value;
    if (format == FOUR_FLOATS) return __builtin_memcpy(&value, row + 16 * x, sizeof value), value;
    // Each lane keeps the bits of its channel where they are, and its divisor makes up for that.
    u32 word = ((struct unaligned_u32*)row)[x].value;
    s32x4 channels = (s32x4){word, word, word, word >> 8} & (s32x4){0xff, 0xff00, 0xff0000, 0xff0000};
    return __builtin_convertvector(channels, f32x4) / (f32x4){0xff, 0xff00, 0xff0000, 0xff0000};
}

HELPER f32x4 ze_fetch_vector(Image image, s32 x, s32 y, s32 z) {
    if ((u32)x >= image.extent[0] || (u32)y >= image.extent[1] || (u32)z >= image.extent[2]) return (f32x4){0};
    return ze_load_texel(image.data + y * image.row_pitch + z * image.slice_pitch, x, image.format);
}

#define IMAGE_ARGUMENTS data, row_pitch, slice_pitch, width, height, depth, format

CALLED_HELPER texel ze_sample_anywhere(f32 s, f32 t, f32 r, IMAGE_PARAMETERS, u32 sampler, u32 dimensions) {
    if (!ze_is_common(format)) return ze_read_image_f32(s, t, r, IMAGE_ARGUMENTS, sampler, dimensions);
    Image image = IMAGE;
    bool linear = sampler & 2;
    Taps x = ze_taps(s, width, sampler, linear, 0);
    Taps y = ze_taps(t, height, sampler, linear, dimensions < 2);
    Taps z = ze_taps(r, depth, sampler, linear, dimensions < 3);
    if (!linear) return ze_as_texel(ze_fetch_vector(image, x.first, y.first, z.first));
    f32x4 sum = {0};
    for (u32 corner = 0; corner < 1u << dimensions; corner++) {
        f32 weight = (corner & 1 ? x.weight : 1 - x.weight) * (corner & 2 ? y.weight : 1 - y.weight) *
                     (corner & 4 ? z.weight : 1 - z.weight);
        sum += weight * ze_fetch_vector(
            image, corner & 1 ? x.second : x.first, corner & 2 ? y.second : y.first, corner & 4 ? z.second : z.first);
    }
    return ze_as_texel(sum);
}

// Away from the edges of a plane, the sampler's addressing makes no difference and nothing needs a check.
HELPER texel ze_quick_read_image_f32(f32 s, f32 t, f32 r, IMAGE_PARAMETERS, u32 sampler, u32 dimensions) {
    f32 u = (sampler & 1 ? s * (f32)width : s) - (sampler & 2 ? 0.5f : 0);
    f32 v = (sampler & 1 ? t * (f32)height : t) - (sampler & 2 ? 0.5f : 0);
    bool inside = u >= 0 && u < (s32)width - 1 && v >= 0 && v < (s32)height - 1;
    if (!inside || dimensions != 2 || r != 0 || !ze_is_common(format))
        return ze_sample_anywhere(s, t, r, IMAGE_ARGUMENTS, sampler, dimensions);
    s32 x = u, y = v;
    ptr row = data + y * row_pitch;
    if (!(sampler & 2)) return ze_as_texel(ze_load_texel(row, x, format));
    f32 right = u - x, below = v - y;
    f32x4 sum = {0};
    sum += (1 - right) * (1 - below) * ze_load_texel(row, x, format);
    sum += right * (1 - below) * ze_load_texel(row, x + 1, format);
    sum += (1 - right) * below * ze_load_texel(row + row_pitch, x, format);
    return ze_as_texel(sum + right * below * ze_load_texel(row + row_pitch, x + 1, format));
}

CALLED_HELPER texel ze_read_anywhere(u32 x, u32 y, u32 z, IMAGE_PARAMETERS, u32 sampler, u32 dimensions) {
    return ze_read_image_u32(x, y, z, IMAGE_ARGUMENTS, sampler, dimensions);
}

// Within the image, every sampler takes a whole coordinate as it is.
HELPER texel ze_quick_read_image_u32(u32 x, u32 y, u32 z, IMAGE_PARAMETERS, u32 sampler, u32 dimensions) {
    if (x >= width || y >= height || z >= depth || !ze_is_common(format))
        return ze_read_anywhere(x, y, z, IMAGE_ARGUMENTS, sampler, dimensions);
    return ze_as_texel(ze_load_texel(data + y * row_pitch + z * slice_pitch, x, format));
}

HELPER void ze_quick_write_image_u32(u32 x, u32 y, u32 z, IMAGE_PARAMETERS, u32 r, u32 g, u32 b, u32 a) {
    if (x >= width || y >= height || z >= depth || !ze_is_common(format))
        return ze_write_image_u32(x, y, z, IMAGE_ARGUMENTS, r, g, b, a);
    ptr row = data + y * row_pitch + z * slice_pitch;
    f32x4 value = {ze_as_f32(r), ze_as_f32(g), ze_as_f32(b), ze_as_f32(a)}, one = {1, 1, 1, 1};
    if (format == FOUR_FLOATS) return (void)__builtin_memcpy(row + 16 * (u64)x, &value, sizeof value);
    // A comparison gives a mask, and a NaN passes neither. The sum is rounded to an integer, in its low bits.
    s32x4 clamped = ((s32x4)value & (value > 0) & (value < 1)) | ((s32x4)one & (value >= 1));
    s32x4 bytes = (s32x4)((f32x4)clamped * 255 + 0x1p23f);
    for (u32 i = 0; i < 4; i++) row[4 * (u64)x + i] = bytes[i];
}
