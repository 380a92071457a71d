// Atomic functions, in every scope.
#pragma once

namespace offstride {

template <class T>
OFFSTRIDE_INLINE T atomic(Atomic what, T* address, T value, T expected = T()) {
  using Word = Bits<sizeof(T)>;
  constexpr Number kType = std::is_same_v<T, bf16>  ? Number::Bfloat
                           : !std::is_integral_v<T> ? Number::Float
                           : std::is_signed_v<T>    ? Number::Signed
                                                    : Number::Unsigned;
  return bit_cast<T>(Word(offstride_atomic(address, sizeof(T), what, kType, bit_cast<Word>(value), bit_cast<Word>(expected))));
}

}  // namespace offstride

#define OFFSTRIDE_SCOPES(name, T, parameters, ...)                       \
  OFFSTRIDE_API T name parameters { return __VA_ARGS__; }                \
  OFFSTRIDE_API T name##_block parameters { return __VA_ARGS__; }        \
  OFFSTRIDE_API T name##_system parameters { return __VA_ARGS__; }
#define OFFSTRIDE_ATOMIC(name, what, T) OFFSTRIDE_SCOPES(name, T, (T* p, T v), offstride::atomic(offstride::Atomic::what, p, v))
#define OFFSTRIDE_SWAP(T) \
  OFFSTRIDE_SCOPES(atomicCAS, T, (T* p, T expected, T v), offstride::atomic(offstride::Atomic::CompareSwap, p, v, expected))
#define OFFSTRIDE_NUMBER_ATOMICS(T)        \
  OFFSTRIDE_ATOMIC(atomicAdd, Add, T)      \
  OFFSTRIDE_ATOMIC(atomicExch, Exchange, T) \
  OFFSTRIDE_SCOPES(atomicSub, T, (T* p, T v), atomicAdd(p, T(-v)))
#define OFFSTRIDE_INTEGER_ATOMICS(T)   \
  OFFSTRIDE_NUMBER_ATOMICS(T)          \
  OFFSTRIDE_ATOMIC(atomicMin, Min, T)  \
  OFFSTRIDE_ATOMIC(atomicMax, Max, T)  \
  OFFSTRIDE_ATOMIC(atomicAnd, And, T)  \
  OFFSTRIDE_ATOMIC(atomicOr, Or, T)    \
  OFFSTRIDE_ATOMIC(atomicXor, Xor, T)  \
  OFFSTRIDE_SWAP(T)
// HIP has these for floats. CUDA sources write their own, which win over templates.
#define OFFSTRIDE_REAL_ATOMICS(T)          \
  OFFSTRIDE_NUMBER_ATOMICS(T)              \
  OFFSTRIDE_ATOMIC(atomicMin, Min, T)      \
  OFFSTRIDE_ATOMIC(atomicMax, Max, T)      \
  OFFSTRIDE_ATOMIC(unsafeAtomicAdd, Add, T) \
  OFFSTRIDE_SWAP(T)
#define OFFSTRIDE_PAIR_ATOMIC(T) OFFSTRIDE_SCOPES(atomicAdd, T, (T* p, T v), {atomicAdd(&p->x, v.x), atomicAdd(&p->y, v.y)})

OFFSTRIDE_INTEGER_ATOMICS(int)
OFFSTRIDE_INTEGER_ATOMICS(unsigned)
OFFSTRIDE_INTEGER_ATOMICS(unsigned long)
OFFSTRIDE_INTEGER_ATOMICS(unsigned long long)
OFFSTRIDE_ATOMIC(atomicMin, Min, long long)
OFFSTRIDE_ATOMIC(atomicMax, Max, long long)
OFFSTRIDE_ATOMIC(atomicAnd, And, long long)
OFFSTRIDE_ATOMIC(atomicOr, Or, long long)
OFFSTRIDE_ATOMIC(atomicXor, Xor, long long)
OFFSTRIDE_ATOMIC(atomicInc, Increment, unsigned)
OFFSTRIDE_ATOMIC(atomicDec, Decrement, unsigned)
OFFSTRIDE_SWAP(unsigned short)
OFFSTRIDE_REAL_ATOMICS(float)
OFFSTRIDE_REAL_ATOMICS(double)
OFFSTRIDE_ATOMIC(atomicAdd, Add, __half)
OFFSTRIDE_ATOMIC(atomicAdd, Add, __nv_bfloat16)
OFFSTRIDE_PAIR_ATOMIC(__half2)
OFFSTRIDE_PAIR_ATOMIC(__nv_bfloat162)
OFFSTRIDE_PAIR_ATOMIC(float2)
OFFSTRIDE_SCOPES(atomicAdd, float4, (float4* p, float4 v),
                 {atomicAdd(&p->x, v.x), atomicAdd(&p->y, v.y), atomicAdd(&p->z, v.z), atomicAdd(&p->w, v.w)})

#undef OFFSTRIDE_SCOPES
#undef OFFSTRIDE_ATOMIC
#undef OFFSTRIDE_SWAP
#undef OFFSTRIDE_NUMBER_ATOMICS
#undef OFFSTRIDE_INTEGER_ATOMICS
#undef OFFSTRIDE_REAL_ATOMICS
#undef OFFSTRIDE_PAIR_ATOMIC
