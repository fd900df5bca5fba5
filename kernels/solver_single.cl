// The solver's kernels in single precision, for GPUs without doubles.

#define REAL float
#include "solver.cl"
