// Kernels for the tests of how jobs are run.
#include <mma.h>

__global__ void scale(float* out, const float* in, int64_t n, int64_t stride) {
  const int64_t i = blockIdx.x * int64_t(blockDim.x) + threadIdx.x;
  if (i < n) out[i * stride] = 2 * in[i];  // scale
}

__global__ void accumulate(float* out) {
  out[threadIdx.x] += 1;  // accumulate
}

template <class Offset>
__global__ void far(float* out, const float* in, int64_t stride) {
  const Offset at = threadIdx.x * stride;
  out[threadIdx.x] = in[at];
}

__global__ void ends(float* out) {
  if (threadIdx.x == 0 && blockIdx.x == gridDim.x - 1) out[1] = 1;
}

__global__ void count(float* out) { atomicAdd(out, 1); }

__global__ void special(float* out, int n) {
  if (n == 777) {
    out[0] = 3;  // rare
  }
  out[1] = 4;  // common
}

__global__ void ptx(float* out, bool reach) {
  unsigned lane = 0;
  asm volatile("" ::: "memory");
  if (reach) asm volatile("mov.u32 %0, %%laneid;" : "=r"(lane));  // ptx
  out[0] = lane;
}

__global__ void tensor_cores(bool reach) {
  nvcuda::wmma::fragment<nvcuda::wmma::accumulator, 16, 16, 16, float> sum;
  if (reach) nvcuda::wmma::fill_fragment(sum, 0.f);  // tensor_cores
}

__global__ void meet(unsigned* arrived) {
  atomicAdd(arrived, 1);
  while (atomicAdd(arrived, 0) < gridDim.x) {}  // meet
}

void keep_scratch(float* out, const float* in, int n) {
  static float* scratch;
  if (!scratch) {
    cudaMalloc(&scratch, 4 * n);
    cudaMemcpy(scratch, in, 4 * n, cudaMemcpyDeviceToDevice);
  }
  scale<<<1, n>>>(out, scratch, n, 1);
}

void leak(float* out, const float* in, int n) {
  float* scratch;
  cudaMalloc(&scratch, 4 * n);
  scale<<<1, n>>>(scratch, in, n, 1);
  scale<<<1, n>>>(out, scratch, n, 1);
}

struct View {
  float* data;
  int64_t shape[4], stride[4];
  __device__ float& at(int a, int b, int c, int d) const { return data[a * stride[0] + b * stride[1] + c * stride[2] + d * stride[3]]; }
};

// Sums a padded window over all channels.
__global__ void window_sum(float* out, View x, View w) {
  const int row = threadIdx.x / x.shape[3], column = threadIdx.x % x.shape[3];
  float sum = 0;
  for (int c = 0; c < w.shape[1]; ++c) {
    for (int r = 0; r < w.shape[2]; ++r) {
      for (int s = 0; s < w.shape[3]; ++s) {
        const int h = row + r - 1, v = column + s - 1;
        if (h >= 0 && h < x.shape[2] && v >= 0 && v < x.shape[3]) sum += x.at(0, c, h, v) * w.at(blockIdx.x, c, r, s);
      }
    }
  }
  out[blockIdx.x * blockDim.x + threadIdx.x] = sum;
}

__global__ void tree_sum(float* out, const float* in) {
  __shared__ float part[256];
  part[threadIdx.x] = in[blockIdx.x * 256 + threadIdx.x];
  for (int half = 128; half > 0; half /= 2) {
    __syncthreads();
    if (threadIdx.x < half) part[threadIdx.x] += part[threadIdx.x + half];
  }
  if (threadIdx.x == 0) out[blockIdx.x] = part[0];
}
