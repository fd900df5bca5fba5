// The product for processors. `pack` copies a and b into panels, which `product` reads in order.
//
// A panel is ROWS rows of a, or COLUMNS columns of b, with the depth varying slowest. Zeros fill up
// the last one of a matrix.
//
// variant: product_cpu

#include "product.h"

// The sums of one work-item fill twelve vector registers, of 8 or 16 floats.
#define ROWS 6
#define COLUMNS SETTING(2)
#define MOST_COLUMNS 32
// A group computes GROUP panels of a by several of b, so much of the depth at a time that those
// in use stay in the core's own caches.
#define GROUP 32
#define DEPTH 512

// A work-item copies DEPTH of each of PACKED panels, so that it uses whole cache lines.
#define PACKED 8

static void pack(bool is_along_depth, int width, ulong lines, ulong k, ulong2 layout, global const float *from,
                 global float *to) {
    const ulong panels = (lines + width - 1) / width, across = (panels + PACKED - 1) / PACKED;
    const ulong steps = (k + DEPTH - 1) / DEPTH, group = get_group_id(0);
    const ulong batch = group / across / steps, start = group / across % steps * DEPTH, end = min(start + DEPTH, k);
    const ulong first = group % across * PACKED;
    for (ulong panel = first; panel < min(first + PACKED, panels); panel++) {
        global float *packed = to + (batch * panels + panel) * k * width;
        const ulong line = panel * width;
        if (line + width <= lines)
            for (ulong depth = start; depth < end; depth++)
                for (int i = 0; i < width; i++)
                    packed[depth * width + i] = from[offset_of(is_along_depth, layout, batch, line + i, depth)];
        else
            for (ulong i = start * width; i < end * width; i++)
                packed[i] = line + i % width < lines ? from[offset_of(is_along_depth, layout, batch, line + i % width, i / width)] : 0;
    }
}

GROUP_OF(1)
kernel void pack_a(ulong m, ulong k, ulong2 layout, global const float *a, global float *panels) {
    pack(!A_IS_TRANSPOSED, ROWS, m, k, layout, a, panels);
}

GROUP_OF(1)
kernel void pack_b(ulong n, ulong k, ulong2 layout, global const float *b, global float *panels) {
    pack(B_IS_TRANSPOSED, COLUMNS, n, k, layout, b, panels);
}

// The panels need no stride for their rows. In its place, `b_layout.x` has the columns of a group.
GROUP_OF(GROUP)
kernel void product(PRODUCT_PARAMETERS) {
    const ulong across = (n + b_layout.x - 1) / b_layout.x, down = (m + GROUP * ROWS - 1) / (GROUP * ROWS);
    const ulong group = get_group_id(0), batch = group / across / down;
    const ulong top = (group % down * GROUP + get_local_id(0)) * ROWS, first = group / down % across * b_layout.x;
    if (top >= m) return;

    for (ulong start = 0; start < k || start == 0; start += DEPTH)
        for (ulong side = first; side < min(first + b_layout.x, n); side += COLUMNS) {
            global const float *a_panel = a + batch * a_layout.y + top * k + start * ROWS;
            global const float *b_panel = b + batch * b_layout.y + side * k + start * COLUMNS;
            float8 sums[ROWS][MOST_COLUMNS / 8];
            UNROLLED for (int i = 0; i < ROWS; i++)
                UNROLLED for (int j = 0; j < COLUMNS / 8; j++) sums[i][j] = 0;
            for (ulong depth = 0, end = min(k - start, (ulong)DEPTH); depth < end; depth++) {
                float8 b_part[MOST_COLUMNS / 8];
                UNROLLED for (int j = 0; j < COLUMNS / 8; j++) b_part[j] = vload8(j, b_panel + depth * COLUMNS);
                UNROLLED for (int i = 0; i < ROWS; i++) {
                    const float8 a_part = a_panel[depth * ROWS + i];
                    UNROLLED for (int j = 0; j < COLUMNS / 8; j++) sums[i][j] = mad(b_part[j], a_part, sums[i][j]);
                }
            }

            float block[ROWS * MOST_COLUMNS];
            UNROLLED for (int i = 0; i < ROWS; i++)
                UNROLLED for (int j = 0; j < COLUMNS / 8; j++) vstore8(sums[i][j], j, block + i * COLUMNS);
            for (ulong i = 0; i < min(m - top, (ulong)ROWS); i++) {
                global float *to = c + batch * c_layout.y + (top + i) * c_layout.x + side;
                for (ulong j = 0; j < min(n - side, (ulong)COLUMNS); j++) to[j] = block[i * COLUMNS + j] + (start == 0 ? 0 : to[j]);
            }
        }
}
