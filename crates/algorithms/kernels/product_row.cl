// The product for one row. It reads b once, and several work-items share the sum of each column.
//
// variant: product_row

#include "product.h"

#define GROUP 256
#define BATCH 16

// A group has GROUP work-items in two dimensions, and its x goes the way that b lies in memory.
// `c_layout.x` is the distance between the results.
kernel void product(PRODUCT_PARAMETERS) {
    local float parts[GROUP];
    const bool a_along = !A_IS_TRANSPOSED, b_along = B_IS_TRANSPOSED;
    const size_t slice = b_along ? get_local_id(0) : get_local_id(1), own = b_along ? get_local_id(1) : get_local_id(0);
    const size_t slices = get_local_size(!b_along), columns = get_local_size(b_along);
    const ulong across = (n + columns - 1) / columns, batch = get_group_id(0) / across;
    const ulong column = get_group_id(0) % across * columns + own;

#define A(depth) a[offset_of(a_along, a_layout, batch, 0, depth)]
#define B(depth) b[offset_of(b_along, b_layout, batch, column, depth)]
    float sum = 0;
    if (column < n) {
        ulong start = 0;
        for (; start + BATCH * slices <= k; start += BATCH * slices) {
            // With the loads among the sums, NVIDIA's compiler has only two of b on their way at a time.
            float loaded[BATCH];
            UNROLLED for (size_t i = 0; i < BATCH; i++) loaded[i] = B(start + i * slices + slice);
            UNROLLED for (size_t i = 0; i < BATCH; i++) sum = mad(A(start + i * slices + slice), loaded[i], sum);
        }
        for (; start < k; start += slices)
            if (start + slice < k) sum = mad(A(start + slice), B(start + slice), sum);
    }
    parts[slice * columns + own] = sum;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (slice != 0 || column >= n) return;
    for (size_t other = 1; other < slices; other++) sum += parts[other * columns + own];
    c[batch * c_layout.y + column * c_layout.x] = sum;
}
