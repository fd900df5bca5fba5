// One kernel of a linear layer for GPUs, of the shape that these macros give:
//
// NAME           The kernel's name.
// ROWS, COLUMNS  The tile of `out` that a group computes.
// DOWN, ACROSS   The part of it that a work-item keeps in registers, in fours.
// STEP           The depth that is in local memory at a time. The next is loaded meanwhile.
// SLICES         How many work-items share each sum, so that a small batch still fills the GPU.

#define WIDE (COLUMNS / (4 * ACROSS))
#define HIGH (ROWS / (4 * DOWN))
#define ITEMS (WIDE * HIGH * SLICES)
// In `float4`s. The spare one spreads the transposing stores over the banks.
#define LEFT_PITCH (ROWS / 4 + 1)
#define RIGHT_PITCH (COLUMNS / 4)
#define STAGE (STEP * (LEFT_PITCH + RIGHT_PITCH))
#define LEFT_LOADS (ROWS * STEP / 4 / ITEMS)
#define RIGHT_LOADS (COLUMNS * STEP / 4 / ITEMS)
#define PARTS (SLICES > 1 ? SLICES * ROWS * RIGHT_PITCH : 0)

__attribute__((reqd_work_group_size(ITEMS, 1, 1)))
kernel void NAME(LINEAR_PARAMETERS) {
    _Static_assert(LEFT_LOADS * ITEMS * 4 == ROWS * STEP && RIGHT_LOADS * ITEMS * 4 == COLUMNS * STEP,
                   "the work-items share the loads evenly");
    local float4 shared[2 * STAGE > PARTS ? 2 * STAGE : PARTS];
    const uint item = get_local_id(0), top = get_group_id(1) * ROWS, side = get_group_id(0) * COLUMNS;
    // A sub-group of 32 is 8 wide, and so reads the least of local memory.
    const uint x = item % 8 + item / (8 * HIGH) % (WIDE / 8) * 8, y = item / 8 % HIGH, slice = item / (WIDE * HIGH);
    if (is_padding(tokens, top)) return;

    // Where this work-item's first load of each step comes from, and where it goes.
    const uint left_row = item / (STEP / 4), left_k = item % (STEP / 4) * 4;
    const uint right_k = item / RIGHT_PITCH, right_x = item % RIGHT_PITCH;
    global const float4 *from_left = (global const float4 *)(in + (size_t)(top + left_row) * depth + left_k);
    global const float4 *from_right =
        (global const float4 *)(column_of(weights, depth, side) + right_k * PANEL) + right_x;

    float4 sums[4 * DOWN][ACROSS], next_left[LEFT_LOADS], next_right[RIGHT_LOADS];
    UNROLLED for (uint i = 0; i < 4 * DOWN; i++)
        UNROLLED for (uint j = 0; j < ACROSS; j++) sums[i][j] = 0;

#define LOAD                                                                                       \
    UNROLLED for (uint i = 0; i < LEFT_LOADS; i++) next_left[i] = from_left[i * (ITEMS / STEP) * depth]; \
    UNROLLED for (uint i = 0; i < RIGHT_LOADS; i++)                                                \
        next_right[i] = from_right[i * (ITEMS / RIGHT_PITCH) * (PANEL / 4)];

    LOAD
    for (uint step = 0, steps = depth / STEP; step < steps; step++) {
        local float4 *left = shared + step % 2 * STAGE, *right = left + STEP * LEFT_PITCH;
        UNROLLED for (uint i = 0; i < LEFT_LOADS; i++) {
            local float *to = (local float *)(left + left_k * LEFT_PITCH) + left_row + i * (4 * ITEMS / STEP);
            UNROLLED for (uint k = 0; k < 4; k++) to[k * 4 * LEFT_PITCH] = next_left[i][k];
        }
        UNROLLED for (uint i = 0; i < RIGHT_LOADS; i++) right[item + i * ITEMS] = next_right[i];
        barrier(CLK_LOCAL_MEM_FENCE);

        if (step + 1 < steps) {
            from_left += STEP / 4, from_right += STEP * PANEL / 4;
            LOAD
        }
        left += slice * (STEP / SLICES) * LEFT_PITCH + y, right += slice * (STEP / SLICES) * RIGHT_PITCH + x;
        UNROLLED for (uint k = 0; k < STEP / SLICES; k++) {
            float4 a[DOWN], b[ACROSS];
            UNROLLED for (uint i = 0; i < DOWN; i++) a[i] = left[k * LEFT_PITCH + i * HIGH];
            UNROLLED for (uint j = 0; j < ACROSS; j++) b[j] = right[k * RIGHT_PITCH + j * WIDE];
            UNROLLED for (uint i = 0; i < 4 * DOWN; i++)
                UNROLLED for (uint j = 0; j < ACROSS; j++)
                    sums[i][j] = mad((float4)a[i / 4][i % 4], b[j], sums[i][j]);
        }
    }

    global float4 *tile = (global float4 *)(out + (size_t)top * width + side);
    global const float4 *biases = (global const float4 *)(bias + side);
#if SLICES > 1
    barrier(CLK_LOCAL_MEM_FENCE);
#endif
    UNROLLED for (uint i = 0; i < 4 * DOWN; i++)
        UNROLLED for (uint j = 0; j < ACROSS; j++) {
            const uint row = (i / 4 * HIGH + y) * 4 + i % 4, four = j * WIDE + x;
#if SLICES > 1
            shared[(slice * ROWS + row) * RIGHT_PITCH + four] = sums[i][j];
#else
            put(finish, sums[i][j] + biases[four], tile + row * (width / 4) + four);
#endif
        }
#if SLICES > 1
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint i = item; i < ROWS * RIGHT_PITCH; i += ITEMS) {
        float4 sum = biases[i % RIGHT_PITCH];
        UNROLLED for (uint part = 0; part < SLICES; part++) sum += shared[part * ROWS * RIGHT_PITCH + i];
        put(finish, sum, tile + i / RIGHT_PITCH * (width / 4) + i % RIGHT_PITCH);
    }
#endif
}

#undef NAME
#undef ROWS
#undef COLUMNS
#undef DOWN
#undef ACROSS
#undef STEP
#undef SLICES
