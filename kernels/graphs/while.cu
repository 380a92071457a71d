// A while loop on the device, over ping-pong buffers.
#include "loop.cuh"

namespace bundled {

static __global__ void while_kernel(Loop loop) {
  int parity = 0;
  loop.run(kEntry, parity);
  for (; loop.goes_on(parity); parity ^= 1) loop.run(kStep, parity);
  loop.run(kExit, parity);
}

template <class Call>
void run_while(Reader& reader, Call& call) {
  while_kernel<<<1, kLoopThreads>>>(read_loop(reader, call).upload(call));
}

}  // namespace bundled
