// The scheduler runs a grid on one CPU thread, a block at a time. It serves checked and unchecked
// builds, which differ in how they define the functions under "Supplied by the build".
#pragma once

#include "offstride/abi.h"

#define OFFSTRIDE_CALLER reinterpret_cast<uintptr_t>(__builtin_return_address(0))
#define OFFSTRIDE_UNLIKELY(condition) __builtin_expect(!!(condition), 0)

// Kernels see these as constants, under the same symbols, so that reading them is not instrumented.
extern "C" {
extern offstride::Extent3 threadIdx, blockIdx, blockDim, gridDim;
extern int warpSize;
extern char offstride_arguments[offstride::kMaxArguments];
extern char offstride_shared_area[3 * offstride::kSharedMargin];
}

namespace offstride {

constexpr int kMaxThreads = 1024;
constexpr int kMaxLanes = 64;
constexpr size_t kStackSize = 640 << 10;  // A GPU thread has at most 512 KiB.
// A thread that has polled the same addresses this often in a row is waiting for another.
constexpr uint32_t kSpinning = 64;

// A stack, and the GPU thread that is on it. A thread that never waits leaves it to the next.
struct Fiber {
  void* saved_stack;
  char* stack;
  Fiber* next_free;
  Extent3 index;
  int thread;
  uint32_t horizon;  // All that happened before this time is visible to the thread.
  uint32_t polls;
  uintptr_t polled[2];
  uint64_t steps;

  // What it waits for.
  uintptr_t pc;
  Collective what;
  int operand;
  uint64_t mask, value, result;
};

struct Warp {
  uint64_t live;     // Lanes that have not returned.
  uint64_t meeting;  // Lanes that wait for the rest of their mask.
  uint64_t parked;   // Lanes that wait for their turn in lockstep.
  uint32_t synced;   // When all live lanes last met.
  uint32_t rounds;
};

struct Grid {
  const char* kernel;  // Null in the launcher.
  void (*thread_main)();
  uintptr_t launch_pc;
  size_t shared_bytes;
  uint64_t blocks, block;
  int threads, lane_bits;

  // One serial clock orders everything. It ticks whenever threads synchronize.
  uint32_t now, launch_began, block_began, barrier_passed;
  uint32_t block_horizon;
  bool fenced;  // Some thread of the block has executed a fence.

  Fiber* current;
  uintptr_t stack_low, stack_size;  // Of whatever is running.
  Fiber* fiber_of[kMaxThreads];
  Warp warps[kMaxThreads / 32];
  uint32_t lane_synced[kMaxThreads][kMaxLanes];  // When a thread last heard from each lane of its warp.
};

extern Grid grid;

inline Extent3 unflatten(uint64_t number, Extent3 size) {
  return {unsigned(number % size.x), unsigned(number / size.x % size.y), unsigned(number / size.x / size.y)};
}

void run_block(uint64_t number);
// Lets the other lanes of the warp catch up, as if they ran in lockstep.
void park(uintptr_t pc);
// Notes a read that may be part of a spin loop.
void note_poll(uintptr_t address);
// Forgets a launch that was left by longjmp.
void abandon_launch();

// Supplied by the build.
void run_blocks();
void before_switch();
uint64_t absent_lane(const Fiber& reader, int lane);
void refuse_launch(uintptr_t pc, const char* cause, const char* detail);
[[noreturn]] void barriers_diverge(const Fiber& first, uintptr_t pc);
[[noreturn]] void block_is_stuck(const Fiber& spinner);
[[noreturn]] void out_of_memory(const char* what);

uint64_t apply_atomic(uint64_t old, size_t size, Atomic what, Number type, uint64_t value, uint64_t expected);

}  // namespace offstride
