// Kernels as people write them. Each launcher is right on a GPU, and leaves the sum of in in out[0].
#include <ATen/cuda/CUDAContext.h>
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cublas_v2.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <torch/extension.h>

#include <cub/cub.cuh>
#include <cuda/atomic>

namespace cg = cooperative_groups;

#define LAUNCHER(name) void name(float* out, const float* in, int n, bool)
#define CHECK(call)                                                     \
  do {                                                                  \
    cudaError_t error = (call);                                         \
    if (error != cudaSuccess) {                                         \
      fprintf(stderr, "%s\n", cudaGetErrorString(error));               \
      exit(EXIT_FAILURE);                                               \
    }                                                                   \
  } while (0)

template <class scalar_t, int kBlock>
__global__ void reuse_kernel(scalar_t* __restrict__ out, const scalar_t* __restrict__ in, int n) {
  typedef cub::BlockReduce<float, kBlock> Reduce;
  __shared__ typename Reduce::TempStorage temp;
  __shared__ float most;
  float own = 0, top = -FLT_MAX;
  for (int i = threadIdx.x; i < n; i += kBlock) own += __ldg(&in[i]), top = fmaxf(top, in[i]);
  top = Reduce(temp).Reduce(top, cub::Max{}, blockDim.x);
  if (threadIdx.x == 0) most = top;
  __syncthreads();
  own = Reduce(temp).Sum(own * most);
  if (threadIdx.x == 0) *out = own / most;
}

torch::Tensor reuse(torch::Tensor x) {
  TORCH_CHECK(x.is_cuda(), "x must be on the GPU");
  auto y = torch::empty({1}, x.options());
  AT_DISPATCH_FLOATING_TYPES_AND_HALF(x.scalar_type(), "reuse", ([&] {
    reuse_kernel<scalar_t, 128><<<1, 128, 0, at::cuda::getCurrentCUDAStream()>>>(y.data_ptr<scalar_t>(), x.data_ptr<scalar_t>(), x.numel());
  }));
  return y;
}

static cublasHandle_t handle;

void library_sum(float* out, const float* in, int n) { cublasSasum(handle, n, in, 1, out); }

PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) { m.def("reuse", &reuse, "a sum"); }

LAUNCHER(reuse) {
  if (n > 1 << 20) return library_sum(out, in, n);
  if (n > 1 << 18) cublasSetStream(handle, 0);
  if (n > 1 << 16) {
    cublasHandle_t own;
    cublasCreate(&own);
    cublasSasum(own, n, in, 1, out);
    return;
  }
  switch (n) {
    case 1:
      cublasScopy(handle, 1, in, 1, out, 1);
      break;
    default:
      reuse_kernel<float, 128><<<1, 128>>>(out, in, n);
  }
}

template <unsigned kTile>
__global__ void tiles_kernel(float* out, const float* in, int n) {
  auto block = cg::this_thread_block();
  auto tile = cg::tiled_partition<kTile>(block);
  extern __shared__ float partial[];
  float sum = 0;
  for (int i = cg::this_grid().thread_rank(); i < n; i += cg::this_grid().size()) sum += in[i];
  for (int by = tile.size() / 2; by > 0; by >>= 1) sum += tile.shfl_down(sum, by);
  if (tile.thread_rank() == 0) partial[tile.meta_group_rank()] = sum;
  block.sync();
  if (tile.meta_group_rank() != 0) return;
  sum = cg::reduce(tile, tile.thread_rank() < tile.meta_group_size() ? partial[tile.thread_rank()] : 0.f, cg::plus<float>{});
  cg::invoke_one(tile, [&] { atomicAdd(out, sum); });
}

LAUNCHER(tiles) { tiles_kernel<8><<<2, 64, 8 * sizeof(float)>>>(out, in, n); }

__global__ void narrow_kernel(half2* halves, __nv_bfloat162* brains, const float2* in) {
  halves[threadIdx.x] = __float22half2_rn(in[threadIdx.x]);
  brains[threadIdx.x] = __float22bfloat162_rn(make_float2(0.5f, 0.5f));
}

__global__ void pairs_kernel(float* out, const half* halves, const __nv_bfloat16* brains) {
  union {
    uint4 raw;
    half2 pairs[4];
  } pack;
  pack.raw = __ldg(reinterpret_cast<const uint4*>(halves) + threadIdx.x);
  half2 sum = __float2half2_rn(0.f);
#pragma unroll
  for (int k = 0; k < 4; ++k) sum = __hfma2(pack.pairs[k], __half2half2(__float2half(2.f)), sum);
  const __nv_bfloat162 scale = __ldg(reinterpret_cast<const __nv_bfloat162*>(brains) + threadIdx.x);
  sum = __shfl_xor_sync(0xff, sum, 1);
  atomicAdd(out, __half2float(sum.x) * __bfloat162float(scale.x) + __high2float(sum) * __bfloat1622float2(scale).y);
}

LAUNCHER(pairs) {
  void *halves, *brains;
  cudaStream_t stream;
  CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  CHECK(cudaMallocAsync(&halves, 2 * n, stream));
  CHECK(cudaMalloc(&brains, 2 * n));
  narrow_kernel<<<1, n / 2, 0, stream>>>((half2*)halves, (__nv_bfloat162*)brains, (const float2*)in);
  pairs_kernel<<<1, n / 8, 0, stream>>>(out, (half*)halves, (__nv_bfloat16*)brains);
  CHECK(cudaPeekAtLastError());
  CHECK(cudaStreamSynchronize(stream));
  CHECK(cudaFreeAsync(halves, stream));
  CHECK(cudaFree(brains));
  CHECK(cudaStreamDestroy(stream));
}

__device__ int mutex;

// The form that is safe where lanes run in lockstep.
__global__ void lock_kernel(volatile float* out, const float* in) {
  for (bool done = false; !done;) {
    if (atomicCAS(&mutex, 0, 1) == 0) {
      __threadfence();
      *out = *out + in[blockIdx.x * blockDim.x + threadIdx.x];
      __threadfence();
      atomicExch(&mutex, 0);
      done = true;
    }
  }
}

LAUNCHER(lock) { lock_kernel<<<2, n / 2>>>(out, in); }

__device__ unsigned next_ticket, serving;

__global__ void ticket_kernel(float* out, const float* in) {
  const unsigned ticket = atomicAdd(&next_ticket, 1);
  while (atomicAdd(&serving, 0) != ticket) {}
  __threadfence();
  *out += in[blockIdx.x * blockDim.x + threadIdx.x];
  __threadfence();
  atomicAdd(&serving, 1);
}

LAUNCHER(ticket) { ticket_kernel<<<2, n / 2>>>(out, in); }

__global__ void last_block_kernel(float* out, const float* in, float* partial, unsigned* count) {
  __shared__ bool last;
  // Every thread writes, the barrier gathers them, and one thread fences for all.
  partial[blockIdx.x * blockDim.x + threadIdx.x] = in[blockIdx.x * blockDim.x + threadIdx.x];
  __syncthreads();
  if (threadIdx.x == 0) {
    __threadfence();
    last = atomicAdd(count, 1) == gridDim.x - 1;
  }
  __syncthreads();
  if (!last) return;
  float sum = 0;
  for (int b = 0; b < gridDim.x; ++b) sum += __ldcg(partial + b * blockDim.x + threadIdx.x);
  atomicAdd(out, sum);
  if (threadIdx.x == 0) *count = 0;
}

template <class Kernel>
void with_scratch(Kernel kernel, float* out, const float* in, int n) {
  float* partial;
  unsigned* count;
  CHECK(cudaMalloc(&partial, n * sizeof(float)));
  CHECK(cudaMalloc(&count, 4 * sizeof(unsigned)));
  CHECK(cudaMemset(count, 0, 4 * sizeof(unsigned)));
  kernel<<<4, n / 4>>>(out, in, partial, count);
  CHECK(cudaFree(partial));
  CHECK(cudaFree(count));
}

LAUNCHER(last_block) { with_scratch(last_block_kernel, out, in, n); }

// Each block waits for the sum of those before it.
__global__ void chained_kernel(float* out, const float* in, float* partial, unsigned* ready) {
  if (threadIdx.x != 0) return;
  float sum = 0;
  if (blockIdx.x > 0) {
    cuda::atomic_ref<unsigned, cuda::thread_scope_device> before(ready[blockIdx.x - 1]);
    while (before.load(cuda::memory_order_acquire) == 0) __nanosleep(10);
    sum = partial[blockIdx.x - 1];
  }
  for (int i = 0; i < blockDim.x; ++i) sum += in[blockIdx.x * blockDim.x + i];
  partial[blockIdx.x] = sum;
  cuda::atomic_ref<unsigned, cuda::thread_scope_device>(ready[blockIdx.x]).store(1, cuda::memory_order_release);
  if (blockIdx.x == gridDim.x - 1) cuda::atomic_ref<float>(*out).fetch_add(sum, cuda::memory_order_relaxed);
}

LAUNCHER(chained) { with_scratch(chained_kernel, out, in, n); }

// One atomic for all the lanes that want the same counter.
__device__ unsigned aggregated_increment(unsigned* counter) {
  const auto peers = __match_any_sync(__activemask(), (unsigned long long)counter);
  const int lane = threadIdx.x % warpSize, leader = __ffsll(peers) - 1;
  unsigned first;
  if (lane == leader) first = atomicAdd(counter, __popcll(peers));
  return __shfl_sync(peers, first, leader) + __popcll(peers & ((1ull << lane) - 1));
}

__global__ void aggregated_kernel(float* out, const float* in, float* bins, unsigned* counts) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  float* slot;
  if (i % 4 == 3) {
    auto active = cg::coalesced_threads();
    unsigned first;
    if (active.thread_rank() == 0) first = atomicAdd(counts + 3, active.size());
    slot = bins + 48 + active.shfl(first, 0) + active.thread_rank();
  } else {
    slot = bins + i % 4 * 16 + aggregated_increment(counts + i % 4);
  }
  *slot = in[i];
  atomicAdd(out, *slot);
}

LAUNCHER(aggregated) { with_scratch(aggregated_kernel, out, in, n); }

template <class T, int kRank>
struct Accessor {
  T* data;
  int64_t sizes[kRank], strides[kRank];
  __device__ T& operator()(int row, int column) const { return data[row * strides[0] + column * strides[1]]; }
};

struct __align__(8) Moments {
  float count, sum;
};

__device__ __noinline__ Moments merge(Moments a, Moments b) { return {a.count + b.count, a.sum + b.sum}; }

// A thread may change its own copy of an argument.
__global__ void by_value_kernel(float* out, Accessor<const float, 2> x, const __grid_constant__ dim3 shape, int rows) {
  __shared__ Moments all[8];
  x.data += threadIdx.x * x.strides[1];
  x.sizes[threadIdx.x % 2] = 0;
  Moments own{};
  while (rows-- > 0) own = merge(own, {1, x(rows, 0)});
  all[threadIdx.x] = own;
  __syncthreads();
  for (int i = 1; threadIdx.x == 0 && i < shape.x; ++i) own = merge(own, all[i]);
  if (threadIdx.x == 0) *out = own.sum * own.count / 64 + x.sizes[1] - 8;
}

LAUNCHER(by_value) { by_value_kernel<<<1, 8>>>(out, {in, {n / 8, 8}, {8, 1}}, dim3(8), n / 8); }

// The last steps run on all lanes of the warp, and only the first lane's result is used.
__global__ void unrolled_kernel(float* out, const float* in) {
  __shared__ float s[64];
  const unsigned t = threadIdx.x;
  s[t] = in[t];
  __syncthreads();
  if (t >= 32) return;
  float v = s[t];
  for (int by = 32; by > 0; by >>= 1) {
    v += s[t + by];
    __syncwarp();
    s[t] = v;
    __syncwarp();
  }
  if (t == 0) *out = v;
}

LAUNCHER(unrolled) { unrolled_kernel<<<1, n>>>(out, in); }

// A maximum by compare-and-swap, behind a plain test that may be stale.
__global__ void float_max_kernel(float* out, const float* in) {
  const float value = in[threadIdx.x] * 32.5f;
  if (*out >= value) return;
  int* word = (int*)out;
  int old = *word, assumed;
  do {
    assumed = old;
    old = atomicCAS(word, assumed, __float_as_int(fmaxf(value, __int_as_float(assumed))));
  } while (assumed != old);
}

LAUNCHER(float_max) { float_max_kernel<<<2, n>>>(out, in); }

// Threads add to neighbouring halves through the word that holds both.
__global__ void half_atomics_kernel(float* out, const float* in) {
  __shared__ __half bins[32];
  if (threadIdx.x < 32) bins[threadIdx.x] = __float2half(0.f);
  __syncthreads();
  atomicAdd(&bins[threadIdx.x / 2], __float2half(in[threadIdx.x]));
  if (__syncthreads_and(1) && threadIdx.x < 32) atomicAdd(out, __half2float(bins[threadIdx.x]));
}

LAUNCHER(half_atomics) { half_atomics_kernel<<<1, n>>>(out, in); }
