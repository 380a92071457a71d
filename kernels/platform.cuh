// The runtime of either vendor, under one set of names.
#pragma once

#include <math.h>
#include <stdint.h>

#ifdef __HIPCC__
#include <hip/hip_runtime.h>
#else
#include <cuda_runtime.h>
#endif

namespace bundled {

inline void copy_bytes(void* to, const void* from, size_t bytes, bool to_host) {
#ifdef __HIPCC__
  (void)hipMemcpy(to, from, bytes, to_host ? hipMemcpyDeviceToHost : hipMemcpyHostToDevice);
#else
  (void)cudaMemcpy(to, from, bytes, to_host ? cudaMemcpyDeviceToHost : cudaMemcpyHostToDevice);
#endif
}

inline unsigned blocks_for(int64_t items, int64_t per_block) {
  return static_cast<unsigned>((items + per_block - 1) / per_block);
}

__device__ inline int64_t global_thread() { return static_cast<int64_t>(blockIdx.x) * blockDim.x + threadIdx.x; }

}  // namespace bundled
