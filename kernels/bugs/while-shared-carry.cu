// A twin of graphs/while.cu that saves a buffer by running in an initial value, which another loop
// may still need.
#include "../graphs/loop.cuh"

namespace bundled {

static __global__ void while_kernel(Loop loop) {
  int parity = 0;
  loop.run(kEntry, parity);
  for (; loop.goes_on(parity); parity ^= 1) loop.run(kStep, parity);
  loop.run(kExit, parity);
}

template <class Call>
void run_while(Reader& reader, Call& call) {
  LoopPlan plan = read_loop(reader, call);
  for (int k = 0; k < plan.loop.carries; ++k) {
    const View &carry = plan.code[k].out, &initial = plan.code[k].in[0];
    if (memcmp(carry.stride, initial.stride, sizeof carry.stride) == 0) plan.pointers[k] = plan.pointers[initial.slot];
  }
  while_kernel<<<1, kLoopThreads>>>(plan.upload(call));
}

}  // namespace bundled
