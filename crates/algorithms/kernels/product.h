// What the kernels of a matrix product share: c = a × b, where a is m × k and b is k × n.
//
// A layout is the distance between a matrix's rows, and between the matrices of its batch. If it is
// transposed, the first is the distance between its columns. c never is.

#pragma once
#include "common.h"

#define A_IS_TRANSPOSED SETTING(0)
#define B_IS_TRANSPOSED SETTING(1)

#define PRODUCT_PARAMETERS                                                                                  \
    ulong m, ulong n, ulong k, ulong2 a_layout, ulong2 b_layout, ulong2 c_layout, global const float *a, \
        global const float *b, global float *c

// The offset of the element at `depth` of a row of a, or of a column of b.
static ulong offset_of(bool is_along_depth, ulong2 layout, ulong batch, ulong line, ulong depth) {
    return batch * layout.y + (is_along_depth ? line * layout.x + depth : depth * layout.x + line);
}
