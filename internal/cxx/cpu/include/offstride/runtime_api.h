// The part of the CUDA runtime that launchers use. All work is done when a call returns, so streams and
// events have nothing to do. The device is a small one of compute capability 8.0.
#pragma once

enum cudaError {
  cudaSuccess = 0,
  cudaErrorInvalidValue = 1,
  cudaErrorMemoryAllocation = 2,
  cudaErrorInitializationError = 3,
  cudaErrorInvalidConfiguration = 9,
  cudaErrorInsufficientDriver = 35,
  cudaErrorInvalidDeviceFunction = 98,
  cudaErrorNoDevice = 100,
  cudaErrorInvalidDevice = 101,
  cudaErrorNotReady = 600,
  cudaErrorIllegalAddress = 700,
  cudaErrorLaunchOutOfResources = 701,
  cudaErrorMisalignedAddress = 716,
  cudaErrorLaunchFailure = 719,
  cudaErrorNotSupported = 801,
  cudaErrorUnknown = 999,
};
typedef cudaError cudaError_t;
typedef struct CUevent_st* cudaEvent_t;

enum cudaMemcpyKind { cudaMemcpyHostToHost, cudaMemcpyHostToDevice, cudaMemcpyDeviceToHost, cudaMemcpyDeviceToDevice, cudaMemcpyDefault };
enum cudaFuncAttribute { cudaFuncAttributeMaxDynamicSharedMemorySize = 8, cudaFuncAttributePreferredSharedMemoryCarveout };
enum cudaFuncCache { cudaFuncCachePreferNone, cudaFuncCachePreferShared, cudaFuncCachePreferL1, cudaFuncCachePreferEqual };
enum cudaSharedCarveout { cudaSharedmemCarveoutDefault = -1, cudaSharedmemCarveoutMaxL1 = 0, cudaSharedmemCarveoutMaxShared = 100 };
enum cudaComputeMode { cudaComputeModeDefault, cudaComputeModeExclusive, cudaComputeModeProhibited };
enum cudaLimit { cudaLimitStackSize, cudaLimitPrintfFifoSize, cudaLimitMallocHeapSize };
enum {
  cudaStreamDefault = 0, cudaStreamNonBlocking = 1,
  cudaEventDefault = 0, cudaEventBlockingSync = 1, cudaEventDisableTiming = 2,
  cudaHostAllocDefault = 0, cudaHostAllocPortable = 1, cudaHostAllocMapped = 2, cudaHostAllocWriteCombined = 4,
  cudaMemAttachGlobal = 1, cudaMemAttachHost = 2, cudaCpuDeviceId = -1,
};
#define cudaStreamLegacy (cudaStream_t(1))
#define cudaStreamPerThread (cudaStream_t(2))
#define CUDART_CB

// Attribute, and the property that answers it.
#define OFFSTRIDE_ATTRIBUTES(X)                                                                       \
  X(MaxThreadsPerBlock, maxThreadsPerBlock) X(MaxBlockDimX, maxThreadsDim[0]) X(MaxBlockDimY, maxThreadsDim[1]) \
  X(MaxBlockDimZ, maxThreadsDim[2]) X(MaxGridDimX, maxGridSize[0]) X(MaxGridDimY, maxGridSize[1])     \
  X(MaxGridDimZ, maxGridSize[2]) X(MaxSharedMemoryPerBlock, sharedMemPerBlock) X(WarpSize, warpSize)  \
  X(TotalConstantMemory, totalConstMem) X(MaxRegistersPerBlock, regsPerBlock) X(ClockRate, clockRate) \
  X(MultiProcessorCount, multiProcessorCount) X(ComputeMode, computeMode) X(L2CacheSize, l2CacheSize) \
  X(MaxThreadsPerMultiProcessor, maxThreadsPerMultiProcessor) X(ComputeCapabilityMajor, major)        \
  X(ComputeCapabilityMinor, minor) X(MaxSharedMemoryPerMultiprocessor, sharedMemPerMultiprocessor)    \
  X(MaxSharedMemoryPerBlockOptin, sharedMemPerBlockOptin) X(CooperativeLaunch, cooperativeLaunch)     \
  X(MaxBlocksPerMultiprocessor, maxBlocksPerMultiProcessor) X(Integrated, integrated)                 \
  X(MemoryClockRate, memoryClockRate) X(GlobalMemoryBusWidth, memoryBusWidth) X(ManagedMemory, managedMemory) \
  X(MaxRegistersPerMultiprocessor, regsPerMultiprocessor)

enum cudaDeviceAttr {
#define OFFSTRIDE_ENUMERATOR(name, property) cudaDevAttr##name,
  OFFSTRIDE_ATTRIBUTES(OFFSTRIDE_ENUMERATOR)
#undef OFFSTRIDE_ENUMERATOR
};

// It starts with these values, so a global one serves even though the main that fills it never runs.
struct cudaDeviceProp {
  char name[256] = "Offstride host device", gcnArchName[256] = "host";
  size_t totalGlobalMem = size_t{16} << 30, totalConstMem = 64 << 10, sharedMemPerBlock = 48 << 10;
  size_t sharedMemPerBlockOptin = 163 << 10, sharedMemPerMultiprocessor = 164 << 10;
  int warpSize = 32, maxThreadsPerBlock = 1024, maxThreadsPerMultiProcessor = 2048, maxBlocksPerMultiProcessor = 32;
  int maxThreadsDim[3] = {1024, 1024, 64}, maxGridSize[3] = {0x7fffffff, 65535, 65535};
  int major = 8, minor = 0, multiProcessorCount = 4, regsPerBlock = 65536, regsPerMultiprocessor = 65536;
  int clockRate = 1000000, memoryClockRate = 1000000, memoryBusWidth = 256, l2CacheSize = 4 << 20;
  int computeMode = 0, integrated = 0, cooperativeLaunch = 0, concurrentKernels = 1, managedMemory = 1;
  int unifiedAddressing = 1, canMapHostMemory = 1, asyncEngineCount = 1, pciBusID = 0, pciDeviceID = 0, pciDomainID = 0;
};

struct cudaFuncAttributes {
  size_t sharedSizeBytes = 0, constSizeBytes = 0, localSizeBytes = 0;
  int maxThreadsPerBlock = 1024, numRegs = 32, ptxVersion = 80, binaryVersion = 80, maxDynamicSharedSizeBytes = 48 << 10;
};

namespace offstride {

template <class T, class Value>
OFFSTRIDE_INLINE cudaError_t answer(T* to, Value value) {
  *to = static_cast<T>(value);
  return cudaSuccess;
}

template <class T>
OFFSTRIDE_INLINE cudaError_t allocate(T** to, size_t bytes, Side side) {
  *to = static_cast<T*>(offstride_allocate(bytes, side));
  return *to ? cudaSuccess : cudaErrorMemoryAllocation;
}

template <class T>
OFFSTRIDE_INLINE char* bytes_of(T& symbol) {
  return const_cast<char*>(&reinterpret_cast<const volatile char&>(symbol));
}

template <class... Parameters, size_t... kIndex>
OFFSTRIDE_INLINE void call_with(void (*kernel)(Parameters...), void** arguments, std::index_sequence<kIndex...>) {
  kernel(*static_cast<Parameters*>(arguments[kIndex])...);
}

}  // namespace offstride

OFFSTRIDE_API cudaError_t cudaGetLastError() { return cudaError_t(offstride_last_error(true)); }
OFFSTRIDE_API cudaError_t cudaPeekAtLastError() { return cudaError_t(offstride_last_error(false)); }
OFFSTRIDE_API const char* cudaGetErrorName(cudaError_t error) {
  return error == cudaSuccess ? "cudaSuccess" : error == cudaErrorInvalidConfiguration ? "cudaErrorInvalidConfiguration" : "cudaErrorUnknown";
}
OFFSTRIDE_API const char* cudaGetErrorString(cudaError_t error) {
  return error == cudaSuccess ? "no error" : error == cudaErrorInvalidConfiguration ? "invalid configuration argument" : "the call failed";
}

#define OFFSTRIDE_SUCCEEDS(name, ...) OFFSTRIDE_API cudaError_t name(__VA_ARGS__) { return cudaSuccess; }
OFFSTRIDE_SUCCEEDS(cudaDeviceSynchronize, void)
OFFSTRIDE_SUCCEEDS(cudaThreadSynchronize, void)
OFFSTRIDE_SUCCEEDS(cudaDeviceReset, void)
OFFSTRIDE_SUCCEEDS(cudaProfilerStart, void)
OFFSTRIDE_SUCCEEDS(cudaProfilerStop, void)
OFFSTRIDE_SUCCEEDS(cudaSetDevice, int)
OFFSTRIDE_SUCCEEDS(cudaSetDeviceFlags, unsigned)
OFFSTRIDE_SUCCEEDS(cudaDeviceSetLimit, cudaLimit, size_t)
OFFSTRIDE_SUCCEEDS(cudaDeviceSetCacheConfig, cudaFuncCache)
OFFSTRIDE_SUCCEEDS(cudaStreamSynchronize, cudaStream_t)
OFFSTRIDE_SUCCEEDS(cudaStreamQuery, cudaStream_t)
OFFSTRIDE_SUCCEEDS(cudaStreamDestroy, cudaStream_t)
OFFSTRIDE_SUCCEEDS(cudaStreamWaitEvent, cudaStream_t, cudaEvent_t, unsigned = 0)
OFFSTRIDE_SUCCEEDS(cudaEventRecord, cudaEvent_t, cudaStream_t = nullptr)
OFFSTRIDE_SUCCEEDS(cudaEventSynchronize, cudaEvent_t)
OFFSTRIDE_SUCCEEDS(cudaEventQuery, cudaEvent_t)
OFFSTRIDE_SUCCEEDS(cudaEventDestroy, cudaEvent_t)
OFFSTRIDE_SUCCEEDS(cudaMemPrefetchAsync, const void*, size_t, int, cudaStream_t = nullptr)
#undef OFFSTRIDE_SUCCEEDS

OFFSTRIDE_API cudaError_t cudaStreamCreate(cudaStream_t* stream) { return offstride::answer(stream, cudaStreamPerThread); }
OFFSTRIDE_API cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned) { return cudaStreamCreate(stream); }
OFFSTRIDE_API cudaError_t cudaStreamCreateWithPriority(cudaStream_t* stream, unsigned, int) { return cudaStreamCreate(stream); }
OFFSTRIDE_API cudaError_t cudaEventCreate(cudaEvent_t* event, unsigned = 0) { return offstride::answer(event, cudaEvent_t(1)); }
OFFSTRIDE_API cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned) { return cudaEventCreate(event); }
OFFSTRIDE_API cudaError_t cudaEventElapsedTime(float* ms, cudaEvent_t, cudaEvent_t) { return offstride::answer(ms, 1); }
OFFSTRIDE_API cudaError_t cudaGetDevice(int* device) { return offstride::answer(device, 0); }
OFFSTRIDE_API cudaError_t cudaGetDeviceCount(int* count) { return offstride::answer(count, 1); }
OFFSTRIDE_API cudaError_t cudaRuntimeGetVersion(int* version) { return offstride::answer(version, CUDART_VERSION); }
OFFSTRIDE_API cudaError_t cudaDriverGetVersion(int* version) { return offstride::answer(version, CUDART_VERSION); }
OFFSTRIDE_API cudaError_t cudaMemGetInfo(size_t* free, size_t* total) { return offstride::answer(free, *total = cudaDeviceProp().totalGlobalMem); }

OFFSTRIDE_API cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int) {
  *properties = cudaDeviceProp();
  properties->warpSize = warpSize;
  return cudaSuccess;
}

OFFSTRIDE_API cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int device) {
  cudaDeviceProp properties;
  cudaGetDeviceProperties(&properties, device);
#define OFFSTRIDE_PROPERTY(name, property) int(properties.property),
  const int values[] = {OFFSTRIDE_ATTRIBUTES(OFFSTRIDE_PROPERTY)};
#undef OFFSTRIDE_PROPERTY
  return offstride::answer(value, values[attribute]);
}
#undef OFFSTRIDE_ATTRIBUTES

#define OFFSTRIDE_ALLOCATOR(name, side, ...) \
  template <class T> OFFSTRIDE_INLINE cudaError_t name(T** to, size_t bytes, __VA_ARGS__) { return offstride::allocate(to, bytes, offstride::Side::side); }
OFFSTRIDE_ALLOCATOR(cudaMalloc, Device, int = 0)
OFFSTRIDE_ALLOCATOR(cudaMallocAsync, Device, cudaStream_t)
OFFSTRIDE_ALLOCATOR(cudaMallocManaged, Both, unsigned = 0)
OFFSTRIDE_ALLOCATOR(cudaMallocHost, Both, unsigned = 0)
OFFSTRIDE_ALLOCATOR(cudaHostAlloc, Both, unsigned = 0)
#undef OFFSTRIDE_ALLOCATOR

template <class T>
OFFSTRIDE_INLINE cudaError_t cudaMallocPitch(T** to, size_t* pitch, size_t width, size_t height) {
  *pitch = (width + 511) / 512 * 512;
  return cudaMalloc(to, *pitch * height);
}

template <class T>
OFFSTRIDE_INLINE cudaError_t cudaHostGetDevicePointer(T** to, void* host, unsigned) {
  return offstride::answer(to, host);
}

OFFSTRIDE_API cudaError_t cudaFree(void* address) { return offstride_free(address), cudaSuccess; }
OFFSTRIDE_API cudaError_t cudaFreeHost(void* address) { return cudaFree(address); }
OFFSTRIDE_API cudaError_t cudaFreeAsync(void* address, cudaStream_t) { return cudaFree(address); }

OFFSTRIDE_API cudaError_t cudaMemcpy(void* to, const void* from, size_t bytes, cudaMemcpyKind = cudaMemcpyDefault, cudaStream_t = nullptr) {
  return offstride_copy(to, from, bytes), cudaSuccess;
}

OFFSTRIDE_API cudaError_t cudaMemset(void* to, int byte, size_t bytes, cudaStream_t = nullptr) {
  return offstride_fill(to, byte, bytes), cudaSuccess;
}

OFFSTRIDE_API cudaError_t cudaMemcpy2D(void* to, size_t to_pitch, const void* from, size_t from_pitch, size_t width, size_t height,
                                       cudaMemcpyKind, cudaStream_t = nullptr) {
  if (width > to_pitch || width > from_pitch) return cudaErrorInvalidValue;
  for (size_t row = 0; row < height; ++row)
    offstride_copy(static_cast<char*>(to) + row * to_pitch, static_cast<const char*>(from) + row * from_pitch, width);
  return cudaSuccess;
}

OFFSTRIDE_API cudaError_t cudaMemset2D(void* to, size_t pitch, int byte, size_t width, size_t height, cudaStream_t = nullptr) {
  for (size_t row = 0; row < height; ++row) offstride_fill(static_cast<char*>(to) + row * pitch, byte, width);
  return cudaSuccess;
}

template <class T>
OFFSTRIDE_INLINE cudaError_t cudaMemcpyToSymbol(T& symbol, const void* from, size_t bytes, size_t offset = 0,
                                                cudaMemcpyKind = cudaMemcpyDefault, cudaStream_t = nullptr) {
  return offset + bytes > sizeof symbol ? cudaErrorInvalidValue : cudaMemcpy(offstride::bytes_of(symbol) + offset, from, bytes);
}

template <class T>
OFFSTRIDE_INLINE cudaError_t cudaMemcpyFromSymbol(void* to, T& symbol, size_t bytes, size_t offset = 0,
                                                  cudaMemcpyKind = cudaMemcpyDefault, cudaStream_t = nullptr) {
  return offset + bytes > sizeof symbol ? cudaErrorInvalidValue : cudaMemcpy(to, offstride::bytes_of(symbol) + offset, bytes);
}

template <class T>
OFFSTRIDE_INLINE cudaError_t cudaGetSymbolAddress(void** to, T& symbol) {
  return offstride::answer(to, offstride::bytes_of(symbol));
}

#define cudaMemcpyAsync cudaMemcpy
#define cudaMemsetAsync cudaMemset
#define cudaMemcpy2DAsync cudaMemcpy2D
#define cudaMemset2DAsync cudaMemset2D
#define cudaMemcpyToSymbolAsync cudaMemcpyToSymbol
#define cudaMemcpyFromSymbolAsync cudaMemcpyFromSymbol

template <class Kernel>
OFFSTRIDE_INLINE cudaError_t cudaFuncSetAttribute(Kernel, cudaFuncAttribute attribute, int value) {
  if (attribute != cudaFuncAttributeMaxDynamicSharedMemorySize) return cudaSuccess;
  if (size_t(value) > cudaDeviceProp().sharedMemPerBlockOptin) return cudaErrorInvalidValue;
  return offstride_allow_shared(value), cudaSuccess;
}

template <class Kernel>
OFFSTRIDE_INLINE cudaError_t cudaFuncSetCacheConfig(Kernel, cudaFuncCache) {
  return cudaSuccess;
}

template <class Kernel>
OFFSTRIDE_INLINE cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, Kernel) {
  return offstride::answer(attributes, cudaFuncAttributes());
}

template <class Kernel>
OFFSTRIDE_INLINE cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, Kernel, int threads, size_t) {
  return offstride::answer(blocks, threads > 1024 ? 0 : 2);
}

template <class Kernel>
OFFSTRIDE_INLINE cudaError_t cudaOccupancyMaxPotentialBlockSize(int* blocks, int* threads, Kernel, size_t = 0, int limit = 0) {
  *blocks = 8;
  return offstride::answer(threads, limit > 0 ? min(limit, 128) : 128);
}

template <class... Parameters>
OFFSTRIDE_INLINE cudaError_t cudaLaunchKernel(void (*kernel)(Parameters...), dim3 grid, dim3 block, void** arguments,
                                              size_t shared_bytes = 0, cudaStream_t = nullptr) {
  offstride::configure(grid, block, shared_bytes);
  offstride::call_with(kernel, arguments, std::index_sequence_for<Parameters...>());
  return cudaPeekAtLastError();
}

OFFSTRIDE_API cudaError_t cudaLaunchKernel(const void*, dim3, dim3, void**, size_t = 0, cudaStream_t = nullptr) {
  offstride_unsupported("a launch through a pointer that has been cast to void*");
}

#define cudaLaunchCooperativeKernel cudaLaunchKernel
