// The platform's runtime, half and bfloat16 headers.
#if defined(__HIP__) && !defined(OFFSTRIDE_HOST)
#define OFFSTRIDE_AMD 1
#include <hip/hip_runtime.h>

#include <hip/hip_bfloat16.h>
#include <hip/hip_fp16.h>
#if __has_include(<hip/hip_bf16.h>)
#include <hip/hip_bf16.h>
namespace offstride { using bf16 = __hip_bfloat16; }
#else
namespace offstride { using bf16 = hip_bfloat16; }
#endif
#define OFFSTRIDE_RUNTIME(name) hip##name
#else
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_runtime.h>
namespace offstride { using bf16 = __nv_bfloat16; }
#define OFFSTRIDE_RUNTIME(name) cuda##name
#endif
