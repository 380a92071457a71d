// A transformer's residual add and RMS norm in one kernel, with one block for a row:
//
//   residual += x
//   y = residual * rsqrt(mean(residual * residual) + eps) * weight
//
// With -DBUG a barrier is missing from the reduction. Within one warp a GPU mostly hides that.
#include <cuda_runtime.h>

#include <cstdint>

constexpr int kThreads = 32;

// Returns the sum over the block in every thread.
__device__ float block_sum(float value) {
  __shared__ float partial[kThreads];
  partial[threadIdx.x] = value;
  __syncthreads();
  for (unsigned half = kThreads / 2; half > 0; half /= 2) {
    if (threadIdx.x < half) partial[threadIdx.x] += partial[threadIdx.x + half];
#ifndef BUG
    __syncthreads();  // The next round reads what other threads wrote in this one.
#endif
  }
  __syncthreads();
  return partial[0];
}

// The rows of x may lie apart, as those of a slice do. All else is packed.
__global__ void add_rms_norm(float* y, float* residual, const float* x, const float* weight, int cols,
                             int64_t x_row_stride, float eps) {
  const int64_t row = blockIdx.x;
  x += row * x_row_stride;
  residual += row * cols;
  y += row * cols;

  float squares = 0;
  for (int col = threadIdx.x; col < cols; col += kThreads) {
    const float sum = residual[col] + x[col];
    residual[col] = sum;
    squares += sum * sum;
  }
  const float scale = rsqrtf(block_sum(squares) / cols + eps);
  for (int col = threadIdx.x; col < cols; col += kThreads) y[col] = residual[col] * scale * weight[col];
}
