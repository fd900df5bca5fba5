// The solver's kernels in single precision, for GPUs without doubles.

#define REAL float
#include "solver.cl"

// flags: --overwrites=multiply.q,partial_dot.sums,advance.z
