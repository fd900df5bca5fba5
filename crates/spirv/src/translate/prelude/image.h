// Images in linear memory, read and written by the formulas of the OpenCL specification.
// `Image::to_bytes` and `Sampler::to_bytes` define the encodings.

enum {
    SNORM8 = 0, SNORM16 = 1, UNORM8 = 2, UNORM16 = 3, SINT8 = 7, SINT16 = 8, SINT32 = 9,
    UINT8 = 10, UINT16 = 11, UINT32 = 12, HALF = 13, FLOAT = 14, SNORM32 = 30, UNORM32 = 31
};
enum { NO_ADDRESSING, CLAMP_TO_EDGE, CLAMP_TO_BORDER, REPEAT, MIRROR };
enum { SWIZZLE_ALPHA = 3, SWIZZLE_ONE = 5 };

typedef struct { ptr data; u64 row_pitch, slice_pitch; u32 extent[3], format; } Image;
#define IMAGE_PARAMETERS ptr data, u64 row_pitch, u64 slice_pitch, u32 width, u32 height, u32 depth, u32 format
#define IMAGE {data, row_pitch, slice_pitch, {width, height, depth}, format}

HELPER u32 ze_component_texel(texel value, u32 index) { return value.component[index]; }
HELPER u32 ze_channel_type_u32(u32 format) { return format & 0xff; }
HELPER u32 ze_channels(u32 format) { return format >> 8 & 0xff; }
HELPER u32 ze_swizzle(u32 format, u32 component) { return format >> (16 + 4 * component) & 15; }
HELPER bool ze_is_integer(u32 type) { return type >= SINT8 && type <= UINT32; }

// SPIR-V's ImageChannelOrder: R, RG, RGB, and RGBA, BGRA, ARGB or ABGR by where red comes from.
HELPER u32 ze_channel_order_u32(u32 format) {
    u32 channels = ze_channels(format), red = ze_swizzle(format, 0);
    return channels < 4 ? 2 * (channels - 1) : red == 2 ? 6 : red == 1 ? 7 : red == 3 ? 19 : 5;
}

HELPER u32 ze_channel_bytes(u32 type) {
    if (type == SNORM8 || type == UNORM8 || type == SINT8 || type == UINT8) return 1;
    return type == SNORM16 || type == UNORM16 || type == SINT16 || type == UINT16 || type == HALF ? 2 : 4;
}

// The texel's address, or null outside the image.
HELPER ptr ze_texel_address(Image image, s32 x, s32 y, s32 z) {
    if ((u32)x >= image.extent[0] || (u32)y >= image.extent[1] || (u32)z >= image.extent[2]) return 0;
    u64 size = ze_channels(image.format) * ze_channel_bytes(ze_channel_type_u32(image.format));
    return image.data + x * size + y * image.row_pitch + z * image.slice_pitch;
}

HELPER u32 ze_decode(ptr at, u32 channel, u32 type) {
    switch (type) {
    case SNORM8: return ze_bits_f32(ze_fmax_f32(((s8*)at)[channel] / 127.0f, -1));
    case SNORM16: return ze_bits_f32(ze_fmax_f32(((s16*)at)[channel] / 32767.0f, -1));
    case SNORM32: return ze_bits_f32(ze_narrow_f64(((s32*)at)[channel] / 2147483647.0));
    case UNORM8: return ze_bits_f32(((u8*)at)[channel] / 255.0f);
    case UNORM16: return ze_bits_f32(((u16*)at)[channel] / 65535.0f);
    case UNORM32: return ze_bits_f32(ze_narrow_f64(((u32*)at)[channel] / 4294967295.0));
    case SINT8: return ((s8*)at)[channel];
    case SINT16: return ((s16*)at)[channel];
    case UINT8: return ((u8*)at)[channel];
    case UINT16: return ((u16*)at)[channel];
    case HALF: return ze_bits_f32(ze_from_half_u16(((u16*)at)[channel]));
    default: return ((u32*)at)[channel];
    }
}

HELPER u32 ze_quantize(u32 bits, f32 least, f32 scale) {
    f32 x = ze_as_f32(bits);
    return ze_to_s32_f32(ze_rint_f32(ze_fclamp_f32(x == x ? x : 0, least, 1) * scale));
}

HELPER u32 ze_encode(u32 bits, u32 type) {
    switch (type) {
    case SNORM8: return ze_quantize(bits, -128 / 127.0f, 127);
    case SNORM16: return ze_quantize(bits, -32768 / 32767.0f, 32767);
    case SNORM32: return ze_to_s32_f64(ze_rint_f64(ze_as_f32(bits) * 2147483647.0));
    case UNORM8: return ze_quantize(bits, 0, 255);
    case UNORM16: return ze_quantize(bits, 0, 65535);
    case UNORM32: return ze_to_u32_f64(ze_rint_f64(ze_as_f32(bits) * 4294967295.0));
    case SINT8: return ze_s_min_u32(ze_s_max_u32(bits, -128), 127);
    case SINT16: return ze_s_min_u32(ze_s_max_u32(bits, -32768), 32767);
    case UINT8: return ze_u_min_u32(bits, 255);
    case UINT16: return ze_u_min_u32(bits, 65535);
    case HALF: return ze_to_half_f32(ze_as_f32(bits));
    default: return bits;
    }
}

// A texel as a kernel sees it. Outside the image every channel is 0, which makes the border colour.
LARGE_HELPER texel ze_fetch(Image image, s32 x, s32 y, s32 z) {
    ptr at = ze_texel_address(image, x, y, z);
    u32 type = ze_channel_type_u32(image.format), one = ze_is_integer(type) ? 1 : ze_bits_f32(1);
    texel value;
    for (u32 component = 0; component < 4; component++) {
        u32 source = ze_swizzle(image.format, component);
        if (source < ze_channels(image.format)) {
            value.component[component] = at ? ze_decode(at, source, type) : 0;
        } else {
            value.component[component] = source == SWIZZLE_ALPHA || source == SWIZZLE_ONE ? one : 0;
        }
    }
    return value;
}

HELPER s32 ze_to_edge(s32 i, u32 extent) { return ze_s_min_u32(ze_s_max_u32(i, 0), extent - 1); }

// The texel that index `i` along an axis stands for.
HELPER s32 ze_address(s32 i, u32 extent, u32 mode) {
    if (mode == REPEAT) return i < 0 ? i + (s32)extent : (u32)i >= extent ? i - (s32)extent : i;
    return mode == CLAMP_TO_BORDER ? i : ze_to_edge(i, extent);
}

// The two texels along one axis that a sample lies between, and the weight of the second.
typedef struct { s32 first, second; f32 weight; } Taps;

HELPER Taps ze_taps(f32 s, u32 extent, u32 sampler, bool linear, bool is_layer) {
    u32 mode = sampler >> 2;
    if (is_layer) {
        s32 layer = ze_to_edge(ze_to_s32_f32(ze_rint_f32(s)), extent);
        Taps taps = {layer, layer, 0};
        return taps;
    }
    // OpenCL repeats and mirrors normalised coordinates only; Level Zero allows the others too.
    f32 size = (f32)extent, period = sampler & 1 ? 1 : size;
    if (mode == REPEAT) s -= period * ze_floor_f32(s / period);
    if (mode == MIRROR) s = ze_fabs_f32(s - 2 * period * ze_rint_f32(0.5f * s / period));
    f32 u = (sampler & 1 ? s * size : s) - (linear ? 0.5f : 0), below = ze_floor_f32(u);
    s32 i = ze_to_s32_f32(ze_fclamp_f32(below, -2, size));
    Taps taps = {ze_address(i, extent, mode), ze_address((u32)i + 1, extent, mode), u - below};
    return taps;
}

LARGE_HELPER texel ze_read_image_f32(f32 s, f32 t, f32 r, IMAGE_PARAMETERS, u32 sampler, u32 dimensions) {
    Image image = IMAGE;
    bool linear = sampler & 2 && !ze_is_integer(ze_channel_type_u32(format));
    Taps x = ze_taps(s, width, sampler, linear, 0);
    Taps y = ze_taps(t, height, sampler, linear, dimensions < 2);
    Taps z = ze_taps(r, depth, sampler, linear, dimensions < 3);
    if (!linear) return ze_fetch(image, x.first, y.first, z.first);
    f32 sum[4] = {0, 0, 0, 0};
    for (u32 corner = 0; corner < 1u << dimensions; corner++) {
        texel value = ze_fetch(
            image, corner & 1 ? x.second : x.first, corner & 2 ? y.second : y.first, corner & 4 ? z.second : z.first);
        f32 weight = (corner & 1 ? x.weight : 1 - x.weight) * (corner & 2 ? y.weight : 1 - y.weight) *
                     (corner & 4 ? z.weight : 1 - z.weight);
        for (u32 i = 0; i < 4; i++) sum[i] += weight * ze_as_f32(value.component[i]);
    }
    texel blend = {{ze_bits_f32(sum[0]), ze_bits_f32(sum[1]), ze_bits_f32(sum[2]), ze_bits_f32(sum[3])}};
    return blend;
}

HELPER s32 ze_integer_tap(s32 i, u32 extent, u32 mode) {
    if (mode != REPEAT && mode != MIRROR) return ze_address(i, extent, mode);
    u32 place = ze_floored_mod_u32(i, mode == MIRROR ? 2 * extent : extent);
    return place < extent ? place : 2 * extent - 1 - place;
}

HELPER texel ze_read_image_u32(u32 x, u32 y, u32 z, IMAGE_PARAMETERS, u32 sampler, u32 dimensions) {
    Image image = IMAGE;
    u32 mode = sampler >> 2;
    return ze_fetch(
        image,
        ze_integer_tap(x, width, mode),
        ze_integer_tap(y, height, dimensions < 2 ? CLAMP_TO_EDGE : mode),
        ze_integer_tap(z, depth, dimensions < 3 ? CLAMP_TO_EDGE : mode));
}

// A write outside the image does nothing.
LARGE_HELPER void ze_write_image_u32(u32 x, u32 y, u32 z, IMAGE_PARAMETERS, u32 r, u32 g, u32 b, u32 a) {
    Image image = IMAGE;
    ptr at = ze_texel_address(image, x, y, z);
    u32 type = ze_channel_type_u32(format), bytes = ze_channel_bytes(type), value[4] = {r, g, b, a};
    // Backwards, so that the first component wins a channel that several name.
    for (s32 component = 3; at && component >= 0; component--) {
        u32 channel = ze_swizzle(format, component), bits = ze_encode(value[component], type);
        if (channel >= ze_channels(format)) continue;
        if (bytes == 1) ((u8*)at)[channel] = bits;
        if (bytes == 2) ((u16*)at)[channel] = bits;
        if (bytes == 4) ((u32*)at)[channel] = bits;
    }
}

// Intel's block reads and writes move `size` bytes as they are, from the byte `x` of a row on. A read
// beyond an edge repeats the texel at that edge.
HELPER ptr ze_block_byte(Image image, s32 x, s32 y, bool clamps) {
    s32 size = ze_channels(image.format) * ze_channel_bytes(ze_channel_type_u32(image.format));
    s32 within = ze_floored_mod_u32(x, size), column = ((s64)x - within) / size;
    if (clamps) column = ze_to_edge(column, image.extent[0]), y = ze_to_edge(y, image.extent[1]);
    ptr at = ze_texel_address(image, column, y, 0);
    return at ? at + within : 0;
}

LARGE_HELPER u64 ze_read_image_block_u32(u32 x, u32 y, u32 z, IMAGE_PARAMETERS, u32 size) {
    Image image = IMAGE;
    u64 bits = 0;
    for (u32 i = 0; i < size; i++) bits |= (u64)*(u8*)ze_block_byte(image, x + i, y, 1) << 8 * i;
    return bits;
}

LARGE_HELPER void ze_write_image_block_u32(u32 x, u32 y, u32 z, IMAGE_PARAMETERS, u32 size, u64 bits) {
    Image image = IMAGE;
    for (u32 i = 0; i < size; i++) {
        ptr at = ze_block_byte(image, x + i, y, 0);
        if (at) *(u8*)at = bits >> 8 * i;
    }
}

