// The instructions that the graph kernels take as data, and how they are read from a step's integers.
//
//   step         kind, on_cpu, and what that kind of step reads
//   instruction  op, inputs, count of attributes, the attributes, the view of the result, a view per input
//   view         slot, offset, dtype, rank, shape, strides
//
// A slot picks a pointer: that of one of the step's operands or, in a loop, of a buffer of its own.
#pragma once

#include <string.h>

#include "../platform.cuh"

#define BUNDLED_BOTH __host__ __device__ inline

namespace bundled {

enum class DType : int { kF64 = 1, kF32, kF16, kBF16, kI64, kI32, kI8, kU32, kU8, kBool };

enum class Op : int {
  kConst, kCast, kNeg, kAbs, kExp, kLog, kSqrt, kRsqrt, kTanh, kErf, kSin, kCos, kFloor, kRound, kNot,
  kAdd, kSub, kMul, kDiv, kPow, kMaximum, kMinimum, kLt, kLe, kGt, kGe, kEq, kNe, kAnd, kOr, kWhere,
  kSum, kMean, kMax, kMin, kArgmax, kSoftmax, kCumsum,
  kGather, kIndexSelect, kScatterAdd, kSetSlice, kPad, kMatmul, kConv, kConvInputGrad, kConvWeightGrad,
  kMaxPool, kAvgPool, kReshape, kReduce, kJump, kJumpUnless,
};

template <class To, class From>
BUNDLED_BOTH To same_bits(From from) {
  union {
    From from;
    To to;
  } both{from};
  return both.to;
}

BUNDLED_BOTH uint16_t to_f16(double v) {
  const int sign = v < 0 ? 0x8000 : 0;
  if (v != v) return 0x7e00;
  if (fabs(v) >= 65520) return static_cast<uint16_t>(sign | 0x7c00);
  int exponent = -13;
  if (fabs(v) >= 0x1p-14) frexp(v, &exponent);
  return static_cast<uint16_t>(sign | (((exponent + 13) << 10) + static_cast<int>(rint(ldexp(fabs(v), 11 - exponent)))));
}

BUNDLED_BOTH double from_f16(uint16_t bits) {
  const int exponent = bits >> 10 & 31, fraction = bits & 1023;
  const double size = exponent == 31  ? (fraction != 0 ? NAN : INFINITY)
                      : exponent == 0 ? ldexp(static_cast<double>(fraction), -24)
                                      : ldexp(static_cast<double>(1024 + fraction), exponent - 25);
  return (bits & 0x8000) != 0 ? -size : size;
}

BUNDLED_BOTH uint16_t to_bf16(double v) {
  const uint32_t bits = same_bits<uint32_t>(static_cast<float>(v));
  return static_cast<uint16_t>(v != v ? 0x7fc0 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16);
}

// Every op computes in double. These two keep the dtypes out of all the rest.
__attribute__((noinline)) BUNDLED_BOTH double load(const void* data, DType dtype, int64_t at) {
  switch (dtype) {
    case DType::kF64: return static_cast<const double*>(data)[at];
    case DType::kF32: return static_cast<const float*>(data)[at];
    case DType::kF16: return from_f16(static_cast<const uint16_t*>(data)[at]);
    case DType::kBF16: return same_bits<float>(static_cast<uint32_t>(static_cast<const uint16_t*>(data)[at]) << 16);
    case DType::kI64: return static_cast<double>(static_cast<const int64_t*>(data)[at]);
    case DType::kI32: return static_cast<const int32_t*>(data)[at];
    case DType::kI8: return static_cast<const int8_t*>(data)[at];
    case DType::kU32: return static_cast<const uint32_t*>(data)[at];
    default: return static_cast<const uint8_t*>(data)[at];
  }
}

__attribute__((noinline)) BUNDLED_BOTH void store(void* data, DType dtype, int64_t at, double v) {
  switch (dtype) {
    case DType::kF64: static_cast<double*>(data)[at] = v; break;
    case DType::kF32: static_cast<float*>(data)[at] = static_cast<float>(v); break;
    case DType::kF16: static_cast<uint16_t*>(data)[at] = to_f16(v); break;
    case DType::kBF16: static_cast<uint16_t*>(data)[at] = to_bf16(v); break;
    case DType::kI64: static_cast<int64_t*>(data)[at] = static_cast<int64_t>(v); break;
    case DType::kI32:
    case DType::kU32: static_cast<uint32_t*>(data)[at] = static_cast<uint32_t>(static_cast<int64_t>(v)); break;
    case DType::kBool: static_cast<uint8_t*>(data)[at] = v != 0; break;
    default: static_cast<uint8_t*>(data)[at] = static_cast<uint8_t>(static_cast<int64_t>(v));
  }
}

struct Index {
  int at[8];
};

struct View {
  void* data;
  int64_t offset, stride[8];
  int slot, rank, shape[8];
  DType dtype;

  BUNDLED_BOTH int64_t numel() const {
    int64_t n = 1;
    for (int axis = 0; axis < rank; ++axis) n *= shape[axis];
    return n;
  }

  // Returns the coordinates of the element with row-major number i.
  BUNDLED_BOTH Index index(int64_t i) const {
    Index c{};
    for (int axis = rank - 1; axis >= 0; --axis) {
      c.at[axis] = static_cast<int>(i % shape[axis]);
      i /= shape[axis];
    }
    return c;
  }

  BUNDLED_BOTH int64_t position(const Index& c) const {
    int64_t at = offset;
    for (int axis = 0; axis < rank; ++axis) at += c.at[axis] * stride[axis];
    return at;
  }

  __attribute__((noinline)) BUNDLED_BOTH double operator[](const Index& c) const { return load(data, dtype, position(c)); }
};

struct Instruction {
  Op op;
  int inputs;
  int64_t attr[13];
  View out, in[3];
};

// Reads a step's integers in order.
struct Reader {
  const int64_t* cursor;

  int64_t next() { return *cursor++; }
  int next_int() { return static_cast<int>(next()); }

  View view() {
    View v{};
    v.slot = next_int();
    v.offset = next();
    v.dtype = static_cast<DType>(next());
    v.rank = next_int();
    for (int axis = 0; axis < v.rank; ++axis) v.shape[axis] = next_int();
    for (int axis = 0; axis < v.rank; ++axis) v.stride[axis] = next();
    return v;
  }

  Instruction instruction() {
    Instruction code{};
    code.op = static_cast<Op>(next());
    code.inputs = next_int();
    for (int count = next_int(), i = 0; i < count; ++i) code.attr[i] = next();
    code.out = view();
    for (int i = 0; i < code.inputs; ++i) code.in[i] = view();
    return code;
  }
};

// Reads an instruction whose slots are the step's operands.
template <class Call>
Instruction read_bound_instruction(Reader& reader, const Call& call) {
  Instruction code = reader.instruction();
  code.out.data = call.operands[code.out.slot].data;
  for (int i = 0; i < code.inputs; ++i) code.in[i].data = call.operands[code.in[i].slot].data;
  return code;
}

}  // namespace bundled
