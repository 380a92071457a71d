// The parts of a while loop that runs in one block of one kernel.
//
// Its program has four phases: entry copies the initial values to the current carries, condition
// computes one flag, step writes the next carries from the current ones, and exit copies the current
// carries to the results. The first slots are the current carries and then the next ones; with an odd
// parity the two sets change places, so that no trip copies anything back.
#pragma once

#include <vector>

#include "reduce.cuh"

namespace bundled {

constexpr int kLoopThreads = 8;

enum Phase { kEntry, kCondition, kStep, kExit };

struct Loop {
  int carries, phase_end[4];
  const Instruction* code;
  void* const* pointers;

  __device__ void* pointer(int slot, int parity) const {
    return pointers[parity != 0 && slot < 2 * carries ? (slot + carries) % (2 * carries) : slot];
  }

  // All threads of the block must call it together.
  __attribute__((noinline)) __device__ void run(Phase phase, int parity) const {
    for (int at = phase == kEntry ? 0 : phase_end[phase - 1]; at < phase_end[phase]; ++at) {
      if (threadIdx.x < code[at].out.numel()) {
        Instruction bound = code[at];
        bound.out.data = pointer(bound.out.slot, parity);
        for (int i = 0; i < bound.inputs; ++i) bound.in[i].data = pointer(bound.in[i].slot, parity);
        execute(bound, threadIdx.x, blockDim.x);
      }
      __syncthreads();
    }
  }

  // Returns the condition, the same in every thread. Its flag is the slot after the carries.
  __device__ bool goes_on(int parity) const {
    run(kCondition, parity);
    return __syncthreads_or(threadIdx.x == 0 && *static_cast<const uint8_t*>(pointers[2 * carries]) != 0) != 0;
  }
};

// A loop while it is still on the host.
struct LoopPlan {
  Loop loop;
  std::vector<Instruction> code;
  std::vector<void*> pointers;

  template <class Call>
  Loop upload(Call& call) {
    loop.code = upload_list(call, code);
    loop.pointers = upload_list(call, pointers);
    return loop;
  }
};

// Reads the count of carries, the end of each phase, the count of the loop's own buffers, the bytes
// of each, and the program. The slots of the step's operands follow those of the buffers.
template <class Call>
LoopPlan read_loop(Reader& reader, Call& call) {
  LoopPlan plan{};
  plan.loop.carries = reader.next_int();
  for (int& end : plan.loop.phase_end) end = reader.next_int();
  for (int count = reader.next_int(); count > 0; --count) plan.pointers.push_back(call.allocate(&call, reader.next(), nullptr));
  for (int64_t i = 0; i < call.operand_count; ++i) plan.pointers.push_back(call.operands[i].data);
  for (int i = 0; i < plan.loop.phase_end[kExit]; ++i) plan.code.push_back(reader.instruction());
  return plan;
}

}  // namespace bundled
