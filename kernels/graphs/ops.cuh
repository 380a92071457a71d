// Every op as a function that computes one element of its result, on the device or on the CPU.
#pragma once

#include "program.cuh"

namespace bundled {

BUNDLED_BOTH double maximum(double a, double b) { return a > b || a != a ? a : b; }

__attribute__((noinline)) BUNDLED_BOTH double pointwise(Op op, DType dtype, double a, double b, double c) {
  switch (op) {
    case Op::kNeg: return -a;
    case Op::kAbs: return fabs(a);
    case Op::kExp: return exp(a);
    case Op::kLog: return log(a);
    case Op::kSqrt: return sqrt(a);
    case Op::kRsqrt: return 1 / sqrt(a);
    case Op::kTanh: return tanh(a);
    case Op::kErf: return erf(a);
    case Op::kSin: return sin(a);
    case Op::kCos: return cos(a);
    case Op::kFloor: return floor(a);
    case Op::kRound: return rint(a);
    case Op::kNot: return a == 0;
    case Op::kAdd: return a + b;
    case Op::kSub: return a - b;
    case Op::kMul: return a * b;
    case Op::kDiv: return dtype >= DType::kI64 ? (a - fmod(a, b)) / b : a / b;
    case Op::kPow: return pow(a, b);
    case Op::kMaximum: return maximum(a, b);
    case Op::kMinimum: return -maximum(-a, -b);
    case Op::kLt: return a < b;
    case Op::kLe: return a <= b;
    case Op::kGt: return a > b;
    case Op::kGe: return a >= b;
    case Op::kEq: return a == b;
    case Op::kNe: return a != b;
    case Op::kAnd: return a != 0 && b != 0;
    case Op::kOr: return a != 0 || b != 0;
    case Op::kWhere: return a != 0 ? b : c;
    default: return a;
  }
}

// sum, mean, max, min, argmax, softmax and cumsum.
BUNDLED_BOTH double along_axis(const Instruction& code, Index c) {
  const View& x = code.in[0];
  const int dim = static_cast<int>(code.attr[0]), own = c.at[dim];
  const int length = code.op == Op::kCumsum ? own + 1 : x.shape[dim];
  double sum = 0, top = -INFINITY;
  int top_at = 0;
  for (int k = 0; k < length; ++k) {
    c.at[dim] = k;
    const double v = code.op == Op::kMin ? -x[c] : x[c];
    sum += v;
    if (top == top && !(v <= top)) {
      top = v;
      top_at = k;
    }
  }
  switch (code.op) {
    case Op::kMean: return sum / length;
    case Op::kMax: return top;
    case Op::kMin: return -top;
    case Op::kArgmax: return top_at;
    case Op::kSoftmax: break;
    default: return sum;
  }
  sum = 0;
  for (c.at[dim] = 0; c.at[dim] < length; ++c.at[dim]) sum += exp(x[c] - top);
  c.at[dim] = own;
  return exp(x[c] - top) / sum;
}

// gather, index_select, set_slice and scatter_add.
BUNDLED_BOTH double indexed(const Instruction& code, Index c) {
  const View &self = code.in[0], &index = code.in[1];
  const int dim = static_cast<int>(code.attr[0]), own = c.at[dim];
  if (code.op == Op::kGather || code.op == Op::kIndexSelect) {
    c.at[dim] = static_cast<int>(index[code.op == Op::kGather ? c : Index{{own}}]);
    return self[c];
  }
  double v = self[c];
  if (code.op == Op::kSetSlice) {
    c.at[dim] = 0;
    return index[c] == own ? code.in[2][c] : v;
  }
  for (int axis = 0; axis < index.rank; ++axis) {
    if (axis != dim && c.at[axis] >= index.shape[axis]) return v;
  }
  for (c.at[dim] = 0; c.at[dim] < index.shape[dim]; ++c.at[dim]) {
    if (index[c] == own) v += code.in[2][c];
  }
  return v;
}

BUNDLED_BOTH double padded(const Instruction& code, Index c) {
  for (int axis = 0; axis < code.out.rank; ++axis) {
    c.at[axis] -= static_cast<int>(code.attr[axis]);
    if (c.at[axis] < 0 || c.at[axis] >= code.in[0].shape[axis]) return 0;
  }
  return code.in[0][c];
}

// Returns the coordinates in an operand of matmul that broadcasts to the result's c.
BUNDLED_BOTH Index broadcast_index(const View& operand, const View& out, const Index& c) {
  Index own{};
  for (int axis = 0; axis < operand.rank; ++axis) {
    own.at[axis] = operand.shape[axis] == 1 ? 0 : c.at[axis + out.rank - operand.rank];
  }
  return own;
}

BUNDLED_BOTH double matmul(const Instruction& code, const Index& c) {
  const View &a = code.in[0], &b = code.in[1];
  Index in_a = broadcast_index(a, code.out, c), in_b = broadcast_index(b, code.out, c);
  double sum = 0;
  for (int k = 0; k < a.shape[a.rank - 1]; ++k) {
    in_a.at[a.rank - 1] = in_b.at[b.rank - 2] = k;
    sum += a[in_a] * b[in_b];
  }
  return sum;
}

// Steps the spatial coordinates of c through a shape, and returns false after the last.
BUNDLED_BOTH bool next_spatial(Index& c, const int* shape, int rank) {
  for (int axis = rank - 1; axis >= 2; --axis) {
    if (++c.at[axis] < shape[axis]) return true;
    c.at[axis] = 0;
  }
  return false;
}

// The attributes of a conv: stride, pad, pad_end and dilation for each spatial axis, then groups.
struct ConvAttrs {
  const int64_t* attr;
  int spatial;

  BUNDLED_BOTH int stride(int axis) const { return static_cast<int>(attr[axis - 2]); }
  BUNDLED_BOTH int groups() const { return static_cast<int>(attr[4 * spatial]); }
  BUNDLED_BOTH int shift(int axis, int tap) const {
    return static_cast<int>(tap * attr[3 * spatial + axis - 2] - attr[spatial + axis - 2]);
  }

  // Finds the input position under one tap of one output, and returns false if it is padding.
  BUNDLED_BOTH bool reach(const View& x, const Index& out, const Index& tap, Index& in) const {
    for (int axis = 2; axis < x.rank; ++axis) {
      in.at[axis] = out.at[axis] * stride(axis) + shift(axis, tap.at[axis]);
      if (in.at[axis] < 0 || in.at[axis] >= x.shape[axis]) return false;
    }
    return true;
  }
};

BUNDLED_BOTH double conv_forward(const Instruction& code, const ConvAttrs& attrs, const Index& c) {
  const View &x = code.in[0], &w = code.in[1];
  const int first = c.at[1] / (w.shape[0] / attrs.groups()) * w.shape[1];
  double sum = code.inputs == 3 ? code.in[2][Index{{c.at[1]}}] : 0;
  Index tap{{c.at[1]}}, in{{c.at[0]}};
  do {
    if (!attrs.reach(x, c, tap, in)) continue;
    for (tap.at[1] = 0; tap.at[1] < w.shape[1]; ++tap.at[1]) {
      in.at[1] = first + tap.at[1];
      sum += x[in] * w[tap];
    }
  } while (next_spatial(tap, w.shape, w.rank));
  return sum;
}

BUNDLED_BOTH double conv_input_grad(const Instruction& code, const ConvAttrs& attrs, const Index& c) {
  const View &grad = code.in[0], &w = code.in[1];
  const int filters = w.shape[0] / attrs.groups(), first = c.at[1] / w.shape[1] * filters;
  double sum = 0;
  Index tap{{0, c.at[1] % w.shape[1]}}, out{{c.at[0]}};
  do {
    bool hit = true;
    for (int axis = 2; axis < w.rank; ++axis) {
      const int distance = c.at[axis] - attrs.shift(axis, tap.at[axis]);
      out.at[axis] = distance / attrs.stride(axis);
      hit = hit && distance >= 0 && distance % attrs.stride(axis) == 0 && out.at[axis] < grad.shape[axis];
    }
    for (int k = first; hit && k < first + filters; ++k) {
      tap.at[0] = out.at[1] = k;
      sum += grad[out] * w[tap];
    }
  } while (next_spatial(tap, w.shape, w.rank));
  return sum;
}

BUNDLED_BOTH double conv_weight_grad(const Instruction& code, const ConvAttrs& attrs, const Index& tap) {
  const View &grad = code.in[0], &x = code.in[1], &w = code.out;
  double sum = 0;
  Index out{{0, tap.at[0]}}, in{{0, tap.at[0] / (w.shape[0] / attrs.groups()) * w.shape[1] + tap.at[1]}};
  do {
    if (!attrs.reach(x, out, tap, in)) continue;
    for (int image = 0; image < x.shape[0]; ++image) {
      out.at[0] = in.at[0] = image;
      sum += grad[out] * x[in];
    }
  } while (next_spatial(out, grad.shape, grad.rank));
  return sum;
}

// The attributes of a pool are window, stride and pad for each spatial axis.
BUNDLED_BOTH double pool(const Instruction& code, const Index& c) {
  const View& x = code.in[0];
  const int spatial = x.rank - 2;
  int window[8] = {}, area = 0;
  for (int i = 0; i < spatial; ++i) window[2 + i] = static_cast<int>(code.attr[i]);
  double sum = 0, top = -INFINITY;
  Index tap{}, in = c;
  do {
    bool inside = true;
    for (int i = 0; i < spatial; ++i) {
      in.at[2 + i] = static_cast<int>(c.at[2 + i] * code.attr[spatial + i] - code.attr[2 * spatial + i]) + tap.at[2 + i];
      inside = inside && in.at[2 + i] >= 0 && in.at[2 + i] < x.shape[2 + i];
    }
    ++area;
    if (!inside) continue;
    sum += x[in];
    top = maximum(top, x[in]);
  } while (next_spatial(tap, window, x.rank));
  return code.op == Op::kMaxPool ? top : sum / area;
}

BUNDLED_BOTH double element(const Instruction& code, int64_t i, const Index& c) {
  const Op op = code.op;
  if (op == Op::kConst) return same_bits<double>(code.attr[0]);
  if (op <= Op::kWhere) {
    return pointwise(op, code.out.dtype, code.in[0][c], code.inputs > 1 ? code.in[1][c] : 0, code.inputs > 2 ? code.in[2][c] : 0);
  }
  if (op <= Op::kCumsum) return along_axis(code, c);
  if (op <= Op::kSetSlice) return indexed(code, c);
  const ConvAttrs attrs{code.attr, code.out.rank - 2};
  switch (op) {
    case Op::kPad: return padded(code, c);
    case Op::kMatmul: return matmul(code, c);
    case Op::kConv: return conv_forward(code, attrs, c);
    case Op::kConvInputGrad: return conv_input_grad(code, attrs, c);
    case Op::kConvWeightGrad: return conv_weight_grad(code, attrs, c);
    case Op::kReshape: return code.in[0][code.in[0].index(i)];
    default: return pool(code, c);
  }
}

// Computes the elements first, first + step, ... of an instruction's result.
__attribute__((noinline)) BUNDLED_BOTH void execute(const Instruction& code, int64_t first, int64_t step) {
  for (int64_t i = first, count = code.out.numel(); i < count; i += step) {
    const Index c = code.out.index(i);
    store(code.out.data, code.out.dtype, code.out.position(c), element(code, i, c));
  }
}

}  // namespace bundled
