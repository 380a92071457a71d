// CUDA and HIP for the CPU. Every translation unit starts with this, as nvcc's start with
// cuda_runtime.h, so the usual header names are empty files.
#pragma once

#include <assert.h>
#include <float.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cstdint>
#include <new>
#include <type_traits>
#include <utility>

#include "abi.h"

// Inlining puts the user's line above ours in the debug information.
#define OFFSTRIDE_INLINE inline __attribute__((always_inline))
// Being a template lets a function give way to one that the source defines for older GPUs.
#define OFFSTRIDE_API template <int = 0> OFFSTRIDE_INLINE

// The rewriter looks for these after preprocessing.
#define __global__ __global__
#define __shared__ __shared__

#define __device__
#define __host__
#define __constant__
#define __managed__
#define __grid_constant__
#define __forceinline__ inline
#define __inline_hint__ inline
#define __maxnreg__(...)
#define __align__(n) __attribute__((aligned(n)))
#define __builtin_align__(n) __align__(n)
#define __builtin_assume(condition) ((void)0)
#define __assume(condition) ((void)0)
#define CUDART_VERSION 12040
#define CUDA_VERSION 12040
#define __CUDACC_VER_MAJOR__ 12
#define __CUDACC_VER_MINOR__ 4
#define __CUDACC_VER_BUILD__ 0

namespace offstride {

template <class To, class From>
OFFSTRIDE_INLINE To bit_cast(From from) {
  return __builtin_bit_cast(To, from);
}

template <size_t kSize>
using Bits = std::conditional_t<kSize == 1, uint8_t, std::conditional_t<kSize == 2, uint16_t, std::conditional_t<kSize == 4, uint32_t, uint64_t>>>;

// Keeps a parameter out of template argument deduction.
template <class T>
using Exactly = typename std::enable_if<true, T>::type;

}  // namespace offstride

#include "vectors.h"
#include "kernel.h"
#include "arithmetic.h"
#include "halves.h"
#include "atomics.h"
#include "warp.h"
#include "runtime_api.h"
#include "hip.h"
