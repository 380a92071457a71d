// Convolution in 1 to 3 dimensions as an implicit GEMM. In each group, the rows are the filters, the
// columns are the output pixels of all images, and the sum runs over channels and taps.
#pragma once

#include <type_traits>

#include "platform.cuh"

namespace bundled {

// The axes of a GEMM column: three spatial ones, of which unused ones have length 1, and the batch.
constexpr int kPixelAxes = 4, kBatchAxis = 3;

// How a column walks the input. When axes are collapsed, the innermost of a run takes its whole
// length, and the others get length 1.
struct PixelWalk {
  int64_t length[kPixelAxes], step[kPixelAxes];

  bool continues(int axis) const { return step[axis] == length[axis + 1] * step[axis + 1]; }

  void merge_inward(int axis) {
    length[axis + 1] *= length[axis];
    length[axis] = 1;
  }
};

struct ConvShape {
  int64_t filters, channels, pixels, depth;  // Filters and channels of one group.
  int64_t in[3], out[3], taps[3], stride[3], pad[3], dilation[3];
  int64_t x_step[5], w_step[5], out_step[5], bias_step;
  PixelWalk walk;
};

struct Pixel {
  int64_t x_offset, image, at[3];
};

__device__ inline Pixel locate_pixel(const ConvShape& s, int64_t column) {
  int64_t merged[kPixelAxes];
  Pixel p{0, 0, {}};
  for (int axis = kBatchAxis; axis >= 0; --axis) {
    merged[axis] = column % s.walk.length[axis];
    column /= s.walk.length[axis];
    p.x_offset += merged[axis] * s.walk.step[axis];
  }
  // The padding tests need the true position, which the merged spatial coordinates carry.
  int64_t carry = 0;
  for (int axis = 2; axis >= 0; --axis) {
    p.at[axis] = (merged[axis] + carry) % s.out[axis];
    carry = (merged[axis] + carry) / s.out[axis];
  }
  p.image = merged[kBatchAxis];
  return p;
}

struct Tap {
  int64_t channel, at[3];
};

__device__ inline Tap locate_tap(const ConvShape& s, int64_t k) {
  Tap t{k % s.channels, {}};
  k /= s.channels;
  for (int axis = 2; axis >= 0; --axis) {
    t.at[axis] = k % s.taps[axis];
    k /= s.taps[axis];
  }
  return t;
}

template <class Sum, class T>
__device__ Sum load_input(const T* x, const ConvShape& s, const Pixel& p, int64_t k) {
  const Tap t = locate_tap(s, k);
  int64_t offset = p.x_offset + t.channel * s.x_step[1];
  for (int axis = 0; axis < 3; ++axis) {
    const int64_t shift = t.at[axis] * s.dilation[axis] - s.pad[axis];
    const int64_t position = p.at[axis] * s.stride[axis] + shift;
    if (position < 0 || position >= s.in[axis]) return 0;
    offset += shift * s.x_step[2 + axis];
  }
  return static_cast<Sum>(x[offset]);
}

template <class Sum, class T>
__device__ Sum load_weight(const T* w, const ConvShape& s, int64_t k) {
  const Tap t = locate_tap(s, k);
  return static_cast<Sum>(w[t.channel * s.w_step[1] + t.at[0] * s.w_step[2] + t.at[1] * s.w_step[3] + t.at[2] * s.w_step[4]]);
}

template <int Rows, int Columns, class T>
__global__ void conv_gemm(T* out, const T* x, const T* w, const T* bias, ConvShape s) {
  using Sum = typename std::conditional<sizeof(T) == 8, double, float>::type;
  constexpr int kDepth = 32;
  __shared__ Sum w_tile[Rows][kDepth];
  __shared__ Sum x_tile[kDepth][Columns];

  const int64_t across = (s.pixels + Columns - 1) / Columns, down = (s.filters + Rows - 1) / Rows;
  const int tx = threadIdx.x, ty = threadIdx.y;
  const int64_t column = blockIdx.x % across * Columns + tx, row = blockIdx.x / across % down * Rows + ty;
  const int64_t group = blockIdx.x / across / down, filter = group * s.filters + row;
  const bool has_column = column < s.pixels, has_row = row < s.filters;
  const Pixel p = locate_pixel(s, has_column ? column : 0);

  Sum sum = 0;
  for (int64_t first = 0; first < s.depth; first += kDepth) {
    const int depth = s.depth - first < kDepth ? static_cast<int>(s.depth - first) : kDepth;
    for (int k = tx; k < depth && has_row; k += Columns) w_tile[ty][k] = load_weight<Sum>(w + filter * s.w_step[0], s, first + k);
    for (int k = ty; k < depth && has_column; k += Rows)
      x_tile[k][tx] = load_input<Sum>(x + group * s.channels * s.x_step[1], s, p, first + k);
    __syncthreads();
    for (int k = 0; k < depth && has_row && has_column; ++k) sum += w_tile[ty][k] * x_tile[k][tx];
    __syncthreads();
  }
  if (!has_row || !has_column) return;
  if (bias != nullptr) sum += static_cast<Sum>(bias[filter * s.bias_step]);
  int64_t to = p.image * s.out_step[0] + filter * s.out_step[1];
  for (int axis = 0; axis < 3; ++axis) to += p.at[axis] * s.out_step[2 + axis];
  out[to] = static_cast<T>(sum);
}

// Describes a convolution, with no axes collapsed yet.
template <class Tensor>
ConvShape conv_shape(const Tensor& out, const Tensor& x, const Tensor& w, const Tensor& bias, const int64_t* stride,
                     const int64_t* pad, const int64_t* dilation, int64_t groups) {
  ConvShape s{};
  s.filters = w.shape[0] / groups;
  s.channels = w.shape[1];
  s.pixels = out.numel / out.shape[1];
  s.depth = w.numel / w.shape[0];
  s.bias_step = bias.data != nullptr ? bias.stride[0] : 0;
  for (int axis = 0; axis < 5; ++axis) {
    const int from = axis < 2 ? axis : axis - (5 - static_cast<int>(x.rank));
    const bool used = axis < 2 || from >= 2;
    s.x_step[axis] = used ? x.stride[from] : 0;
    s.w_step[axis] = used ? w.stride[from] : 0;
    s.out_step[axis] = used ? out.stride[from] : 0;
    if (axis < 2) continue;
    const int i = axis - 2;
    s.in[i] = used ? x.shape[from] : 1;
    s.out[i] = used ? out.shape[from] : 1;
    s.taps[i] = used ? w.shape[from] : 1;
    s.stride[i] = used ? stride[from - 2] : 1;
    s.pad[i] = used ? pad[from - 2] : 0;
    s.dilation[i] = used ? dilation[from - 2] : 1;
    s.walk.length[i] = s.out[i];
    s.walk.step[i] = s.stride[i] * s.x_step[axis];
  }
  s.walk.length[kBatchAxis] = x.shape[0];
  s.walk.step[kBatchAxis] = x.stride[0];
  return s;
}

// Joins the axes of a walk that follow one another in memory.
inline void collapse_contiguous(PixelWalk& walk);

template <int Rows, int Columns, class Tensor>
void conv(const Tensor& out, const Tensor& x, const Tensor& w, const Tensor& bias, const int64_t* stride,
          const int64_t* pad, const int64_t* dilation, int64_t groups) {
  if (out.numel == 0) return;
  ConvShape s = conv_shape(out, x, w, bias, stride, pad, dilation, groups);
  collapse_contiguous(s.walk);
  const unsigned blocks = blocks_for(s.pixels, Columns) * blocks_for(s.filters, Rows) * static_cast<unsigned>(groups);
  conv_gemm<Rows, Columns><<<blocks, dim3(Columns, Rows)>>>(out.data, x.data, w.data, bias.data, s);
}

}  // namespace bundled
