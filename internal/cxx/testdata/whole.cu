#include <cstdio>
#ifdef NEVER
#include "lib/util.cuh"
#endif
#if __has_include("lib/util.cuh")
#include <util.cuh>
#endif

#define KERNEL(T, name) \
  __global__ void name(T* p) { *p = STEP(*p); }

__device__ float for_other_macro(float x) { return x; }
#ifdef OTHER
#define STEP for_other_macro
#else
#define STEP twice
#endif

KERNEL(float,
       scale)
KERNEL(dropped_type,
       dropped_kernel)

namespace app {

void for_other_branch() {}

#ifdef OTHER
void in_other_branch() {}
void dropped_in_other_branch() { library_call(); }
#endif

/* A comment that goes on
 */ void dropped_wrapper(dropped_tensor t) {
#pragma unroll
  for (;;) dropped_helper();
#define DEFINED_IN_DROPPED 1
}

int launch(float* p) {
#ifdef OTHER
  for_other_branch();
  in_other_branch();
#endif
  scale<<<DEFINED_IN_DROPPED, 1>>>(p);
  static_assert(__LINE__ == 46);
  return 0;
}

}  // namespace app

int main() { return dropped_wrapper(app::launch(nullptr)); }
