// The two 16-bit floats. Arithmetic is done in double and rounded once, so it gives a GPU's bits.
#pragma once

#define __Half __half
#define __Pair __half2
#define OFFSTRIDE_RAW __half_raw
#define OFFSTRIDE_PAIR_RAW __half2_raw
#define OFFSTRIDE_NAME(before, after) before##half##after
#define OFFSTRIDE_WIDEN offstride_from_half
#define OFFSTRIDE_NARROW offstride_to_half
#include "half_type.h"

#define __Half __nv_bfloat16
#define __Pair __nv_bfloat162
#define OFFSTRIDE_RAW __nv_bfloat16_raw
#define OFFSTRIDE_PAIR_RAW __nv_bfloat162_raw
#define OFFSTRIDE_NAME(before, after) before##bfloat16##after
#define OFFSTRIDE_WIDEN offstride_from_bfloat
#define OFFSTRIDE_NARROW offstride_to_bfloat
#include "half_type.h"

OFFSTRIDE_API __half2 __half2half2(__half a) { return {a, a}; }
OFFSTRIDE_API __nv_bfloat162 __bfloat162bfloat162(__nv_bfloat16 a) { return {a, a}; }

typedef __half half;
typedef __half2 half2;
typedef __half __nv_half;
typedef __half nv_half;
typedef __half2 __nv_half2;
typedef __nv_bfloat16 nv_bfloat16;
typedef __nv_bfloat162 nv_bfloat162;

namespace offstride {
using bf16 = __nv_bfloat16;
}
