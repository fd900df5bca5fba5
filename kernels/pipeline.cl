// The stages of examples/pipeline. All arithmetic is on integers, so every device gives the same
// bytes. Images are rows without padding, and a pixel beyond an edge reads as the nearest one.

static uint pixel(global const uchar *image, int width, int height, int x, int y) {
    return image[(size_t)clamp(y, 0, height - 1) * width + clamp(x, 0, width - 1)];
}

// One frame of an animation: rings around two moving centres. One work-item per pixel.
kernel void render(uint frame, global uchar *rgba) {
    int width = get_global_size(0), height = get_global_size(1);
    int x = get_global_id(0), y = get_global_id(1), shift = frame % 64 * width / 256;
    int ax = x - width / 4 - shift, ay = y - height / 3;
    int bx = x - 3 * width / 4 + shift, by = y - 2 * height / 3;
    uint a = (ax * ax + ay * ay) / 64, b = (bx * bx + by * by) / 96;
    global uchar *out = rgba + 4 * ((size_t)y * width + x);
    out[0] = a & 256 ? 240 : 30;
    out[1] = (a ^ b) & 256 ? 200 : 60;
    out[2] = b & 256 ? 250 : 90;
    out[3] = 255;
}

// BT.601 luma, laid over white where the pixel is transparent. One work-item per pixel.
kernel void grey(global const uchar *rgba, global uchar *out) {
    size_t i = get_global_id(0);
    global const uchar *in = rgba + 4 * i;
    uint luma = (77 * in[0] + 150 * in[1] + 29 * in[2] + 128) >> 8, alpha = in[3];
    out[i] = (luma * alpha + 255 * (255 - alpha) + 127) / 255;
}

#define TILE 16
#define HALO 2
#define SPAN (TILE + 2 * HALO)
#define BINOMIAL(a, b, c, d, e) ((a) + 4 * (b) + 6 * (c) + 4 * (d) + (e))

// A 5 x 5 Gaussian, along rows and then columns of a tile in local memory. The grid is the image
// rounded up to whole tiles.
__attribute__((reqd_work_group_size(TILE, TILE, 1)))
kernel void blur(int width, int height, global const uchar *in, global uchar *out) {
    local uchar tile[SPAN][SPAN];
    local ushort rows[SPAN][TILE];
    int i = get_local_id(0), j = get_local_id(1);
    int x = get_global_id(0), y = get_global_id(1);

    for (int v = j; v < SPAN; v += TILE)
        for (int u = i; u < SPAN; u += TILE)
            tile[v][u] = pixel(in, width, height, x - i + u - HALO, y - j + v - HALO);
    barrier(CLK_LOCAL_MEM_FENCE);

    for (int v = j; v < SPAN; v += TILE) {
        local const uchar *t = &tile[v][i];
        rows[v][i] = BINOMIAL(t[0], t[1], t[2], t[3], t[4]);
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    uint sum = BINOMIAL(rows[j][i], rows[j + 1][i], rows[j + 2][i], rows[j + 3][i], rows[j + 4][i]);
    if (x < width && y < height) out[(size_t)y * width + x] = (sum + 128) >> 8;
}

// The strength of the Sobel gradient. One work-item per pixel.
kernel void sobel(global const uchar *in, global uchar *out) {
    int width = get_global_size(0), height = get_global_size(1);
    int x = get_global_id(0), y = get_global_id(1);
#define AT(dx, dy) (int)pixel(in, width, height, x + dx, y + dy)
    int across = AT(1, -1) + 2 * AT(1, 0) + AT(1, 1) - AT(-1, -1) - 2 * AT(-1, 0) - AT(-1, 1);
    int down = AT(-1, 1) + 2 * AT(0, 1) + AT(1, 1) - AT(-1, -1) - 2 * AT(0, -1) - AT(1, -1);
    out[(size_t)y * width + x] = min(abs(across) + abs(down), 255u);
}

#define LEVELS 256

// Adds the image's levels to `counts`. Any number of groups share the pixels, and each counts in
// local memory first, so that few atomics reach global memory.
__attribute__((reqd_work_group_size(LEVELS, 1, 1)))
kernel void histogram(uint pixels, global const uchar *in, global uint *counts) {
    local uint ours[LEVELS];
    size_t level = get_local_id(0);
    ours[level] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);

    size_t share = pixels / get_num_groups(0) + 1, first = get_group_id(0) * share;
    for (size_t i = first + level; i < min(first + share, (size_t)pixels); i += LEVELS)
        atomic_inc(&ours[in[i]]);
    barrier(CLK_LOCAL_MEM_FENCE);

    if (ours[level]) atomic_add(&counts[level], ours[level]);
}

// The curve that spreads the levels evenly, taking the darkest one in use to black. One work-item
// per level.
kernel void curve(global const uint *counts, global uchar *table) {
    size_t level = get_global_id(0);
    ulong darkest = 0, up_to_here = 0, all = 0;
    for (size_t other = 0; other < LEVELS; other++) {
        if (darkest == 0) darkest = counts[other];
        if (other <= level) up_to_here += counts[other];
        all += counts[other];
    }
    table[level] = up_to_here > darkest ? (up_to_here - darkest) * 255 / (all - darkest) : 0;
}

// Sends every pixel through `table`. One work-item per pixel.
kernel void look_up(global const uchar *table, global uchar *image) {
    size_t i = get_global_id(0);
    image[i] = table[image[i]];
}

// flags: --overwrites=render.rgba,grey.out,blur.out,sobel.out,curve.table
