// Runs one step of a graph. A source with run_while and one with transfer must come before this one.
#include "loop.cuh"

namespace bundled {

enum class Step { kOp, kTransfer, kWhile, kReduce };

static __global__ void op_kernel(Instruction code) { execute(code, global_thread(), static_cast<int64_t>(gridDim.x) * blockDim.x); }

inline void run_op(const Instruction& code, bool on_cpu) {
  if (on_cpu) {
    execute(code, 0, 1);
  } else if (code.out.numel() > 0) {
    op_kernel<<<blocks_for(code.out.numel(), 64), 8>>>(code);
  }
}

template <class Call>
void run_step(Call& call) {
  Reader reader{call.ints + 2};
  const bool on_cpu = call.ints[1] != 0;
  switch (static_cast<Step>(call.ints[0])) {
    case Step::kOp: return run_op(read_bound_instruction(reader, call), on_cpu);
    case Step::kWhile: return run_while(reader, call);
    case Step::kReduce: return run_reduce(reader, call, on_cpu);
    case Step::kTransfer:
      return transfer(call.operands[0].data, call.operands[1].data, call.ints[2], on_cpu, call.ints[3], call.ints[4]);
  }
}

}  // namespace bundled
