// What the rewriter turns kernels, launches and dynamic shared memory into, and block-wide calls.
#pragma once

// These are constant for the life of a thread. The compiler does not instrument reads of constants.
extern "C" {
extern const uint3 threadIdx, blockIdx, blockDim, gridDim;
extern const int warpSize;
extern const char offstride_arguments[];
extern char offstride_shared_area[];
}

struct CUstream_st;
typedef CUstream_st* cudaStream_t;

namespace offstride {

OFFSTRIDE_INLINE void configure(dim3 grid, dim3 block, size_t shared_bytes = 0, cudaStream_t = nullptr) {
  offstride_configure({grid.x, grid.y, grid.z}, {block.x, block.y, block.z}, shared_bytes);
}

template <class Body>
__attribute__((flatten)) void thread_main() {
  Body body(*reinterpret_cast<const Body*>(offstride_arguments));
  body();
}

// Body is a kernel's body, as a lambda that holds its arguments.
template <class Body>
OFFSTRIDE_INLINE void run(const char* kernel, int64_t max_threads, const Body& body) {
  static_assert(sizeof body <= kMaxArguments, "a kernel's arguments may take at most 32 KiB");
  offstride_run(kernel, max_threads, &body, sizeof body, thread_main<Body>);
}

OFFSTRIDE_INLINE constexpr int64_t launch_bounds(int64_t threads = 0, int64_t = 0, int64_t = 0) { return threads; }

// Binds a reference of any type to the block's dynamic shared memory.
struct DynamicShared {
  template <class T>
  OFFSTRIDE_INLINE operator T&() const {
    char* start = offstride_shared_area + kSharedMargin;
    return *reinterpret_cast<T*>(start);
  }
};

OFFSTRIDE_INLINE int all_agree(Tally tally) { return tally.agreed == tally.arrived; }

}  // namespace offstride

#define __syncthreads() offstride_sync(__COUNTER__)
#define __syncthreads_count(...) offstride_barrier(__COUNTER__, (__VA_ARGS__)).agreed
#define __syncthreads_or(...) int(offstride_barrier(__COUNTER__, (__VA_ARGS__)).agreed != 0)
#define __syncthreads_and(...) offstride::all_agree(offstride_barrier(__COUNTER__, (__VA_ARGS__)))
OFFSTRIDE_INLINE void offstride_sync(int site) { offstride_barrier(site, 0); }

OFFSTRIDE_API void __threadfence() { offstride_fence(); }
OFFSTRIDE_API void __threadfence_block() { offstride_fence(); }
OFFSTRIDE_API void __threadfence_system() { offstride_fence(); }
OFFSTRIDE_API void __nanosleep(unsigned) {}
OFFSTRIDE_API long long clock64() { return offstride_clock(); }
[[noreturn]] OFFSTRIDE_INLINE void __trap() { offstride_trap(); }
[[noreturn]] OFFSTRIDE_INLINE void __brkpt() { offstride_trap(); }

// Only inline PTX has a use for the result.
OFFSTRIDE_API size_t __cvta_generic_to_shared(const void* address) { return reinterpret_cast<size_t>(address); }

// An asynchronous copy that has finished at once is one of the ways in which it may go.
OFFSTRIDE_API void __pipeline_memcpy_async(void* to, const void* from, size_t size, size_t zeros = 0) {
  memcpy(to, from, size - zeros);
  memset(static_cast<char*>(to) + size - zeros, 0, zeros);
}
OFFSTRIDE_API void __pipeline_commit() {}
OFFSTRIDE_API void __pipeline_wait_prior(size_t) {}
