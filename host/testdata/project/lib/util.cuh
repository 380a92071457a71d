#pragma once

#include "../../../generated/not_built.h"

static inline __device__ __forceinline__ float factor() { return FACTOR; }
