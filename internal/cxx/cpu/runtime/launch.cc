// Launches, and the limits that a GPU puts on them.
#include <stdio.h>
#include <string.h>

#include "schedule.h"

namespace offstride {
namespace {

struct Configuration {
  Extent3 grid, block;
  size_t shared_bytes;
  uintptr_t pc;
};

constexpr size_t kDefaultShared = 48 << 10, kDefaultSharedWide = 64 << 10, kLargestShared = 227 << 10;

// A launch's arguments are evaluated after its configuration, and may launch kernels themselves. So
// this is a stack, in a ring because a launch that is abandoned never pops.
constexpr unsigned kNesting = 16;
Configuration configurations[kNesting];
unsigned configured;
size_t shared_allowed;

bool within(const Configuration& c, const char* kernel, const char* name, uint64_t value, uint64_t limit) {
  if (value >= 1 && value <= limit) return true;
  char cause[80], detail[400];
  snprintf(cause, sizeof cause, "%s is %s", name, value == 0 ? "zero" : "over its limit");
  snprintf(detail, sizeof detail, "launches %.100s with a grid of (%u, %u, %u) and blocks of (%u, %u, %u): %s is %lu, and must be %s %lu",
           kernel, c.grid.x, c.grid.y, c.grid.z, c.block.x, c.block.y, c.block.z, name, value,
           value == 0 ? "at least" : "at most", value == 0 ? 1 : limit);
  refuse_launch(c.pc, cause, detail);
  return false;
}

bool acceptable(const Configuration& c, const char* kernel, int64_t max_threads) {
  const uint64_t threads = uint64_t{c.block.x} * c.block.y * c.block.z;
  size_t shared_limit = warpSize == 64 ? kDefaultSharedWide : kDefaultShared;
  if (shared_allowed > shared_limit) shared_limit = shared_allowed < kLargestShared ? shared_allowed : kLargestShared;
  return within(c, kernel, "grid.x", c.grid.x, 0x7fffffff) && within(c, kernel, "grid.y", c.grid.y, 65535) &&
         within(c, kernel, "grid.z", c.grid.z, 65535) && within(c, kernel, "block.x", c.block.x, kMaxThreads) &&
         within(c, kernel, "block.y", c.block.y, kMaxThreads) && within(c, kernel, "block.z", c.block.z, 64) &&
         within(c, kernel, "the block's size", threads, kMaxThreads) &&
         (max_threads <= 0 || within(c, kernel, "the block's size under __launch_bounds__", threads, max_threads)) &&
         (c.shared_bytes == 0 || within(c, kernel, "dynamic shared memory", c.shared_bytes, shared_limit));
}

}  // namespace
}  // namespace offstride

using namespace offstride;

void offstride_configure(Extent3 blocks, Extent3 threads, size_t shared_bytes) {
  if (grid.kernel) offstride_unsupported("a launch from inside a kernel");
  configurations[configured++ % kNesting] = {blocks, threads, shared_bytes, OFFSTRIDE_CALLER};
}

void offstride_allow_shared(int bytes) {
  if (bytes > 0 && size_t(bytes) > shared_allowed) shared_allowed = bytes;
}

void offstride_run(const char* kernel, int64_t max_threads, const void* arguments, size_t size, void (*thread_main)()) {
  if (configured == 0 || grid.kernel) offstride_unsupported("a kernel called without <<<...>>>");
  const Configuration c = configurations[--configured % kNesting];
  if (!acceptable(c, kernel, max_threads)) return;
  before_switch();
  memcpy(offstride_arguments, arguments, size);
  gridDim = c.grid, blockDim = c.block;
  grid.kernel = kernel;
  grid.thread_main = thread_main;
  grid.launch_pc = c.pc;
  grid.shared_bytes = c.shared_bytes;
  grid.blocks = uint64_t{c.grid.x} * c.grid.y * c.grid.z;
  grid.threads = c.block.x * c.block.y * c.block.z;
  grid.lane_bits = warpSize == 64 ? 6 : 5;
  grid.launch_began = ++grid.now;
  run_blocks();
  grid.kernel = nullptr;
  ++grid.now;
}
