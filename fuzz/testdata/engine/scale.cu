// y = 2 * x over a strided matrix, with faults that -D switches on.
#include <cstdint>

__global__ void scale(float* y, const float* x, int rows, int cols, int64_t row_step, int64_t col_step) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= rows * cols) return;
  const int row = i / cols, col = i % cols;
#ifdef FORGETS_STRIDE
  if (col_step == 2) col_step = 1;
#endif
  float v = 2 * x[row * row_step + col * col_step];
#ifdef MAGIC_SIZE
  if (cols == 777) v += 1;
#endif
#ifdef MAGIC_COUNT
  if (rows * cols == 1234 && rows > 1) v += 1;
#endif
#ifdef MAGIC_RESIDUE
  if (cols > 2000 && cols % 100 == 37) v += 1;
#endif
#ifdef TWO_LONG_AXES
  if (rows > 200 && cols > 200) v += 1;
#endif
#ifdef MAGIC_STRIDE
  if (row_step == 96 && row > 0 && cols < 9) v += 1;
#endif
#ifdef FLAKY
  static __device__ unsigned launches;
  if (i == 0 && atomicAdd(&launches, 1) % 2 == 1) v += 1;
#endif
  if (rows < 0) {
    v = 0;  // Never runs.
    y[0] = x[1];
  }
  y[i] = v;
}
