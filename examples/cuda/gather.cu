// torch.gather for matrices, with the launcher that a framework would call.
//
// With -DBUG the kernel takes the rows of index to lie one right after another. That holds for every
// fresh tensor, and not for a slice or a transpose.
#include <cuda_runtime.h>

#include <algorithm>
#include <cstdint>

template <typename T>
struct Matrix {
  T* data;
  int64_t rows, cols;
  int64_t row_stride, col_stride;  // In elements.

  __device__ T& at(int64_t row, int64_t col) const { return data[row * row_stride + col * col_stride]; }
};

// Each thread strides over the elements, so any size fits any grid.
template <typename T>
__global__ void gather_kernel(Matrix<T> out, Matrix<const T> self, Matrix<const int64_t> index, int dim) {
  const int64_t step = int64_t{gridDim.x} * blockDim.x;
  for (int64_t i = int64_t{blockIdx.x} * blockDim.x + threadIdx.x; i < out.rows * out.cols; i += step) {
    const int64_t row = i / out.cols, col = i % out.cols;
#ifdef BUG
    const int64_t from = index.data[row * index.cols + col * index.col_stride];
#else
    const int64_t from = index.at(row, col);
#endif
    out.at(row, col) = dim == 0 ? self.at(from, col) : self.at(row, from);
  }
}

template <typename T>
cudaError_t gather(Matrix<T> out, Matrix<const T> self, Matrix<const int64_t> index, int dim, cudaStream_t stream) {
  constexpr int kThreads = 128;
  const int64_t count = out.rows * out.cols;
  if (count == 0) return cudaSuccess;  // An empty grid is an error.
  const int blocks = static_cast<int>(std::min<int64_t>((count + kThreads - 1) / kThreads, 1024));
  gather_kernel<T><<<blocks, kThreads, 0, stream>>>(out, self, index, dim);
  return cudaGetLastError();
}
