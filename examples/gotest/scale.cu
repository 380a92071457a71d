#include <stdint.h>

// Multiplies each row of x, which may have any strides, by w.
__global__ void scale_rows(float* y, const float* x, const float* w, int64_t rows, int64_t cols, int64_t row_stride,
                           int64_t col_stride) {
  const int64_t i = blockIdx.x * static_cast<int64_t>(blockDim.x) + threadIdx.x;
  if (i >= rows * cols) return;
  const int64_t row = i / cols, col = i % cols;
  y[i] = x[row * row_stride + col * col_stride] * w[col];
}
