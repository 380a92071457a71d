// A twin of graphs/while.cu that tests its condition only after the first trip.
#include "../graphs/loop.cuh"

namespace bundled {

static __global__ void while_kernel(Loop loop) {
  int parity = 0;
  loop.run(kEntry, parity);
  do {
    loop.run(kStep, parity);
    parity ^= 1;
  } while (loop.goes_on(parity));
  loop.run(kExit, parity);
}

template <class Call>
void run_while(Reader& reader, Call& call) {
  while_kernel<<<1, kLoopThreads>>>(read_loop(reader, call).upload(call));
}

}  // namespace bundled
