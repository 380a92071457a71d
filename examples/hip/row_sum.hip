// Sums each row of a matrix, with one block of 64 threads for a row: one wavefront on an Instinct GPU,
// and two on a Radeon.
//
// With -DBUG the shuffles cover 32 lanes, as in code that was ported from CUDA. That is right where a
// wavefront has 32 lanes, and loses half of a long row where it has 64.
#include <hip/hip_runtime.h>

#include <cstdint>

constexpr int kThreads = 64;

// Returns the sum over the wavefront in its first lane.
__device__ float wavefront_sum(float value) {
#ifdef BUG
  for (int distance = 16; distance > 0; distance /= 2) value += __shfl_down(value, distance);
#else
  for (int distance = warpSize / 2; distance > 0; distance /= 2) value += __shfl_down(value, distance);
#endif
  return value;
}

__global__ void row_sum(float* sums, const float* x, int64_t cols, int64_t row_stride, int64_t col_stride) {
  __shared__ float partial[kThreads / 32];  // One for each wavefront.
  const int thread = threadIdx.x;
  const float* row = x + blockIdx.x * row_stride;

  float sum = 0;
  for (int64_t col = thread; col < cols; col += kThreads) sum += row[col * col_stride];
  sum = wavefront_sum(sum);
  if (thread % warpSize == 0) partial[thread / warpSize] = sum;
  __syncthreads();

  if (thread == 0) {
    for (int wavefront = 1; wavefront < kThreads / warpSize; ++wavefront) sum += partial[wavefront];
    sums[blockIdx.x] = sum;
  }
}
