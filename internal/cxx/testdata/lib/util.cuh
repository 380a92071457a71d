#pragma once

#include <no/such/library.h>

__device__ inline float twice(float x) { return 2 * x; }
inline void dropped_helper() { library_call(); }
