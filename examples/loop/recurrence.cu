// The linear recurrence of a state-space layer, with one thread for a channel:
//
//   for each step t:  state = decay[t] * state + x[t]
//
// The next step's inputs are loaded while this one's are used. With -DBUG the last step loads them too,
// from beyond the end. The values are never used, so no comparison of outputs can show it.
#include <cuda_runtime.h>

#include <cstdint>

__global__ void recurrence(float* state, const float* decay, const float* x, int64_t steps, int64_t channels) {
  const int64_t channel = int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (channel >= channels || steps == 0) return;

  float h = state[channel];
  float next_decay = decay[channel], next_x = x[channel];
  for (int64_t t = 0; t < steps; ++t) {
    const float this_decay = next_decay, this_x = next_x;
#ifdef BUG
    const bool more = t < steps;
#else
    const bool more = t + 1 < steps;
#endif
    if (more) {
      next_decay = decay[(t + 1) * channels + channel];
      next_x = x[(t + 1) * channels + channel];
    }
    h = this_decay * h + this_x;
  }
  state[channel] = h;
}
