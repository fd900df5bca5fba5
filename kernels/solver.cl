// Conjugate gradients with a Jacobi preconditioner, for examples/solver. Every scalar stays in
// device memory, so that an iteration needs nothing from the host.

#define GROUP 128

#ifndef REAL
#define REAL double
#endif

// Once the residual is exactly zero, further iterations must change nothing.
static REAL ratio(global const REAL *above, global const REAL *below) {
    return *below == 0 ? 0 : *above / *below;
}

// q = A p, for A in compressed rows. One work-item per row.
kernel void multiply(global const uint *starts, global const uint *columns,
                     global const REAL *values, global const REAL *p, global REAL *q) {
    size_t row = get_global_id(0);
    REAL sum = 0;
    for (uint i = starts[row]; i < starts[row + 1]; i++) sum += values[i] * p[columns[i]];
    q[row] = sum;
}

// The dot product of a and b, as one partial sum per group. The groups share the n elements.
__attribute__((reqd_work_group_size(GROUP, 1, 1)))
kernel void partial_dot(uint n, global const REAL *a, global const REAL *b,
                        global REAL *sums) {
    local REAL tree[GROUP];
    size_t lane = get_local_id(0);
    size_t share = n / get_num_groups(0) + 1, first = get_group_id(0) * share;
    REAL sum = 0;
    for (size_t i = first + lane; i < min(first + share, (size_t)n); i += GROUP) sum += a[i] * b[i];
    tree[lane] = sum;
    for (size_t width = GROUP / 2; width > 0; width /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (lane < width) tree[lane] += tree[lane + width];
    }
    if (lane == 0) sums[get_group_id(0)] = tree[0];
}

// Steps along p, and preconditions the new residual. One work-item per row.
kernel void advance(global const REAL *rz, global const REAL *pq, global const REAL *p,
                    global const REAL *q, global const REAL *inverse_diagonal,
                    global REAL *x, global REAL *r, global REAL *z) {
    size_t i = get_global_id(0);
    REAL alpha = ratio(rz, pq);
    x[i] += alpha * p[i];
    r[i] -= alpha * q[i];
    z[i] = inverse_diagonal[i] * r[i];
}

// Chooses the next direction. One work-item per row.
kernel void turn(global const REAL *next_rz, global const REAL *rz, global const REAL *z,
                 global REAL *p) {
    size_t i = get_global_id(0);
    p[i] = z[i] + ratio(next_rz, rz) * p[i];
}

// flags: --overwrites=multiply.q,partial_dot.sums,advance.z
