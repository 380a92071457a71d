extern "C" __global__ void scale(float* y, const float* x, long long n, double factor) {
  const long long i = blockIdx.x * static_cast<long long>(blockDim.x) + threadIdx.x;
  if (i < n) y[i] = x[i] * static_cast<float>(factor);
}
