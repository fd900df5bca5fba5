// A group computes a tile of ROWS × COLUMNS. Each work-item keeps DOWN × ACROSS blocks of 4 × 4 in
// registers. Local memory has STEP of the depth at a time, and the next step is loaded meanwhile.
//
// variant: product_gpu_large -DROWS=128 -DCOLUMNS=128 -DDOWN=2 -DACROSS=2 -DSTEP=8
// variant: product_gpu_small -DROWS=32 -DCOLUMNS=64 -DDOWN=1 -DACROSS=1 -DSTEP=32

#include "product.h"

#define WIDE (COLUMNS / (4 * ACROSS))
#define HIGH (ROWS / (4 * DOWN))
#define GROUP (WIDE * HIGH)
// In `float4`s. The spare one spreads the transposing stores over the banks.
#define A_PITCH (ROWS / 4 + 1)
#define B_PITCH (COLUMNS / 4 + 1)
#define STAGE (STEP * (A_PITCH + B_PITCH))

// The line and the depth of a work-item's element `i` of one step. Neighbours load neighbours.
static int2 place_of(bool is_along_depth, int lines, int item, int i) {
    const int lanes = is_along_depth ? 8 : 32, across = (is_along_depth ? STEP : lines) / lanes;
    const int2 place = (int2)(item / lanes + i / across * (GROUP / lanes), item % lanes + i % across * lanes);
    return is_along_depth ? place : place.yx;
}

// `from` points to the work-item's first element, and `left` counts the lines and the depth from there.
static float fetch(bool is_along_depth, int lines, global const float *from, ulong2 layout, int2 left, int i) {
    const int2 place = place_of(is_along_depth, lines, 0, i);
    return place.x < left.x & place.y < left.y ? from[offset_of(is_along_depth, layout, 0, place.x, place.y)] : 0;
}

GROUP_OF(GROUP)
kernel void product(PRODUCT_PARAMETERS) {
    local float4 stages[2 * STAGE];
    const bool a_along = !A_IS_TRANSPOSED, b_along = B_IS_TRANSPOSED;
    const ulong across = (n + COLUMNS - 1) / COLUMNS, down = (m + ROWS - 1) / ROWS, group = get_group_id(0);
    const ulong batch = group / across / down, top = group / across % down * ROWS, side = group % across * COLUMNS;
    const int rows = min(m - top, (ulong)ROWS), columns = min(n - side, (ulong)COLUMNS);
    // A sub-group of 32 covers 4 × 8 blocks, and so reads the least of local memory.
    const uint item = get_local_id(0);
    const int x = item % 8 + item / 32 % (WIDE / 8) * 8, y = item / 8 % 4 + item / (4 * WIDE) * 4;

    const int2 a_place = place_of(a_along, ROWS, item, 0), b_place = place_of(b_along, COLUMNS, item, 0);
    global const float *a_from = a + offset_of(a_along, a_layout, batch, top + a_place.x, a_place.y);
    global const float *b_from = b + offset_of(b_along, b_layout, batch, side + b_place.x, b_place.y);
    float a_next[ROWS * STEP / GROUP], b_next[COLUMNS * STEP / GROUP];
    float4 sums[4 * DOWN][ACROSS];
    UNROLLED for (int i = 0; i < 4 * DOWN; i++)
        UNROLLED for (int j = 0; j < ACROSS; j++) sums[i][j] = 0;

#define FETCH(depth)                                                                          \
    UNROLLED for (int i = 0; i < ROWS * STEP / GROUP; i++)                                    \
        a_next[i] = fetch(a_along, ROWS, a_from, a_layout, (int2)(rows, depth) - a_place, i); \
    UNROLLED for (int i = 0; i < COLUMNS * STEP / GROUP; i++)                                 \
        b_next[i] = fetch(b_along, COLUMNS, b_from, b_layout, (int2)(columns, depth) - b_place, i);

    FETCH((int)min(k, (ulong)STEP))
    uint stage = 0;
    for (long left = k; left > 0; stage ^= STAGE) {
        local float4 *a_stage = stages + stage, *b_stage = a_stage + STEP * A_PITCH;
        local float *a_to = (local float *)(a_stage + a_place.y * A_PITCH) + a_place.x;
        local float *b_to = (local float *)(b_stage + b_place.y * B_PITCH) + b_place.x;
        UNROLLED for (int i = 0; i < ROWS * STEP / GROUP; i++) {
            const int2 place = place_of(a_along, ROWS, 0, i);
            a_to[place.y * 4 * A_PITCH + place.x] = a_next[i];
        }
        UNROLLED for (int i = 0; i < COLUMNS * STEP / GROUP; i++) {
            const int2 place = place_of(b_along, COLUMNS, 0, i);
            b_to[place.y * 4 * B_PITCH + place.x] = b_next[i];
        }
        barrier(CLK_LOCAL_MEM_FENCE);

        left -= STEP;
        a_from += offset_of(a_along, a_layout, 0, 0, STEP), b_from += offset_of(b_along, b_layout, 0, 0, STEP);
        FETCH((int)min(left, (long)STEP))
        a_stage += y, b_stage += x;
        UNROLLED for (int depth = 0; depth < STEP; depth++) {
            float4 a_part[DOWN], b_part[ACROSS];
            UNROLLED for (int i = 0; i < DOWN; i++) a_part[i] = a_stage[depth * A_PITCH + i * HIGH];
            UNROLLED for (int j = 0; j < ACROSS; j++) b_part[j] = b_stage[depth * B_PITCH + j * WIDE];
            UNROLLED for (int i = 0; i < 4 * DOWN; i++)
                UNROLLED for (int j = 0; j < ACROSS; j++)
                    sums[i][j] = mad((float4)a_part[i / 4][i % 4], b_part[j], sums[i][j]);
        }
    }

    c += batch * c_layout.y + (top + 4 * y) * c_layout.x + side + 4 * x;
    UNROLLED for (int i = 0; i < 4 * DOWN; i++)
        UNROLLED for (int j = 0; j < 4 * ACROSS; j++) {
            const int row = i / 4 * 4 * HIGH + i % 4, column = j / 4 * 4 * WIDE + j % 4;
            if (row < rows - 4 * y & column < columns - 4 * x) c[row * c_layout.x + column] = sums[i][j / 4][j % 4];
        }
}
