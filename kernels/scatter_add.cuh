// scatter_add for any rank, strides and dtype.
#pragma once

#include <type_traits>

#include "platform.cuh"

namespace bundled {

// The axes of the index, and the step of each operand along them.
struct ScatterAxes {
  int rank, dim;
  int64_t size[8], self[8], index[8], src[8];
};

struct ScatterOffsets {
  int64_t self, index, src;
};

// Returns where element i lies in each operand. The offset in self leaves out the axis dim.
__device__ inline ScatterOffsets scatter_offsets(const ScatterAxes& axes, int64_t i) {
  ScatterOffsets at{0, 0, 0};
  for (int d = axes.rank - 1; d >= 0; --d) {
    const int64_t c = i % axes.size[d];
    i /= axes.size[d];
    if (d != axes.dim) at.self += c * axes.self[d];
    at.index += c * axes.index[d];
    at.src += c * axes.src[d];
  }
  return at;
}

template <class T>
__device__ void add_atomically(T* to, T value) {
  if constexpr (std::is_same<T, int64_t>::value) {
    atomicAdd(reinterpret_cast<unsigned long long*>(to), static_cast<unsigned long long>(value));
  } else {
    atomicAdd(to, value);
  }
}

template <class T, class I>
__global__ void scatter_add_strided(T* self, const I* index, const T* src, ScatterAxes axes, int64_t count) {
  const int64_t i = global_thread();
  if (i >= count) return;
  const ScatterOffsets at = scatter_offsets(axes, i);
  add_atomically(self + at.self + index[at.index] * axes.self[axes.dim], src[at.src]);
}

// The fast path for a row-major index of rank 2.
template <class T, class I>
__global__ void scatter_add_matrix(T* self, const I* index, const T* src, ScatterAxes axes, int64_t count) {
  const int64_t i = global_thread();
  if (i >= count) return;
  const int64_t row = i / axes.size[1], col = i % axes.size[1];
  const int64_t target = index[i];
  const int64_t to = (axes.dim == 0 ? target : row) * axes.self[0] + (axes.dim == 1 ? target : col) * axes.self[1];
  add_atomically(self + to, src[row * axes.src[0] + col * axes.src[1]]);
}

// Types under 4 bytes have no atomics on every GPU, so one thread takes a whole lane along dim. No
// two lanes reach the same element of self.
template <class T, class I>
__global__ void scatter_add_lanes(T* self, const I* index, const T* src, ScatterAxes lanes, int64_t count,
                                  int64_t length) {
  const int64_t i = global_thread();
  if (i >= count) return;
  const ScatterOffsets at = scatter_offsets(lanes, i);
  for (int64_t k = 0; k < length; ++k) {
    T& to = self[at.self + index[at.index + k * lanes.index[lanes.dim]] * lanes.self[lanes.dim]];
    to = static_cast<T>(static_cast<float>(to) + static_cast<float>(src[at.src + k * lanes.src[lanes.dim]]));
  }
}

template <class Data, class Index>
void launch_scatter_add(const Data& self, const Index& index, const Data& src, int64_t dim, bool row_major_matrix) {
  constexpr int kThreads = 64;
  if (index.numel == 0) return;
  ScatterAxes axes{static_cast<int>(index.rank), static_cast<int>(dim), {}, {}, {}, {}};
  for (int d = 0; d < axes.rank; ++d) {
    axes.size[d] = index.shape[d];
    axes.self[d] = self.stride[d];
    axes.index[d] = index.stride[d];
    axes.src[d] = src.stride[d];
  }
  if constexpr (sizeof(*self.data) < 4) {
    const int64_t length = axes.size[dim], lanes = index.numel / length;
    axes.size[dim] = 1;
    scatter_add_lanes<<<blocks_for(lanes, kThreads), kThreads>>>(self.data, index.data, src.data, axes, lanes, length);
  } else if (row_major_matrix) {
    scatter_add_matrix<<<blocks_for(index.numel, kThreads), kThreads>>>(self.data, index.data, src.data, axes, index.numel);
  } else {
    scatter_add_strided<<<blocks_for(index.numel, kThreads), kThreads>>>(self.data, index.data, src.data, axes, index.numel);
  }
}

}  // namespace bundled
