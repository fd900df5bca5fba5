// Runs a task of mod.rs with CUB or cuBLAS, in the calling thread's context, and waits for it.

#include <cassert>
#include <cub/cub.cuh>
#include <cublas_v2.h>

enum Task { SUM, SCAN, SELECT, SORT, PRODUCT, ROW_PRODUCT };

struct IsLow {
    __device__ bool operator()(unsigned element) const { return element < 1u << 31; }
};

// What a program would make once.
struct Session {
    size_t bytes = 512 << 20;
    void *scratch;
    cudaStream_t stream;
    cublasHandle_t blas;

    Session() {
        assert(!cudaMalloc(&scratch, bytes) && !cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
        // The default mode uses no TF32.
        assert(!cublasCreate(&blas) && !cublasSetStream(blas, stream) && !cublasSetMathMode(blas, CUBLAS_DEFAULT_MATH));
    }
};

static int enqueue(Session on, Task task, int len, int side, const unsigned *input, unsigned *output, long *count) {
    const float one = 1, zero = 0, *a = (const float *)input, *b = a + side * side;
    float *c = (float *)output;
    switch (task) {
    case SUM: return cub::DeviceReduce::Sum(on.scratch, on.bytes, input, output, len, on.stream);
    case SCAN: return cub::DeviceScan::InclusiveSum(on.scratch, on.bytes, input, output, len, on.stream);
    case SELECT: return cub::DeviceSelect::If(on.scratch, on.bytes, input, output, count, len, IsLow{}, on.stream);
    case SORT: return cub::DeviceRadixSort::SortKeys(on.scratch, on.bytes, input, output, len, 0, 32, on.stream);
    // cuBLAS stores columns, so it is asked for the transpose.
    case PRODUCT: return cublasSgemm(on.blas, CUBLAS_OP_N, CUBLAS_OP_N, side, len, side, &one, b, side, a, side, &zero, c, side);
    default: return cublasSgemv(on.blas, CUBLAS_OP_N, side, side, &one, b, side, a, 1, &zero, c, 1);
    }
}

// For a product, `len` is its number of rows.
extern "C" void run(Task task, int runs, size_t len, int side, const unsigned *input, unsigned *output, long *count) {
    static Session session;
    while (runs-- > 0) assert(!enqueue(session, task, len, side, input, output, count));
    assert(!cudaStreamSynchronize(session.stream));
}
