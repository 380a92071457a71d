// Steps, which find hangs without a clock, and the coverage that guides the search. A step is a basic
// block of the user's code.
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "memory.h"

namespace offstride {

uint64_t steps;

namespace {

// Limits are looked at once in this many steps, and the thread then running is charged for them all.
constexpr uint64_t kQuantum = 1 << 14;
constexpr uint64_t kSampleSteps = 150'000'000;
constexpr uint64_t kPrintSteps = 200;
constexpr int kMaxCompares = 64, kMaxSwitchCases = 16;
// In ticks of the watchdog, which are 100 ms of CPU time.
constexpr uint64_t kKernelPatience = 5, kLauncherPatience = 30, kJobPatience = 100, kWorkPerTick = 20'000;

struct Compare {
  int64_t a, b;
  bool constant;
};

struct BlockStart {
  uint32_t time;
  uint64_t block;
};

struct Progress {
  uint64_t next_check, block_began, launcher_steps;
  uint64_t ticks, idle_ticks, steps_at_tick;
  List<BlockStart> blocks;  // Of the running launch.

  // A call takes five bytes, so a quarter of its address tells it from all others.
  uint8_t* edge_seen;
  uint32_t* compared_in;  // The last job in which each comparison was recorded.
  uint32_t job_number;
  List<uint32_t> new_edges;
  Compare compares[kMaxCompares];
  int compare_count;
} progress;

[[noreturn]] void hang(const char* cause, const char* who, uint64_t count, const Access& access) {
  Text<200> detail;
  OFFSTRIDE_APPEND(detail, "%s has not finished after %lu steps", who, count);
  fail("hang", cause, detail.bytes, access);
}

__attribute__((noinline, cold)) void check_limits(uintptr_t pc) {
  const uint64_t spent = steps + kQuantum - progress.next_check, thread_limit = 10'000'000 + 10'000 * job.work;
  progress.next_check = steps + kQuantum;
  if (!job.record) return;
  if (grid.now >> (kTimeBits - 3) == 7 || progress.ticks > kJobPatience + job.work / kWorkPerTick) end_job(OFFSTRIDE_WIRE_TOO_SLOW);
  if (!grid.current) {
    if ((progress.launcher_steps += spent) > thread_limit) hang("steps", "the launcher", thread_limit, access_here(pc));
    return;
  }
  const uint64_t block_limit = 50'000'000 + 100'000 * job.work;
  const bool thread_over = (grid.current->steps += spent) > thread_limit;
  if (!thread_over && steps - progress.block_began <= block_limit) return;
  if (grid.current->polls > kSpinning) block_is_stuck(*grid.current);
  hang("steps", thread_over ? "a thread" : "a block", thread_over ? thread_limit : block_limit, access_here(pc));
}

__attribute__((noinline, cold)) void note_edge(uintptr_t pc) {
  progress.edge_seen[pc / 4] = 1;
  progress.new_edges.push(pc);
  if (++steps >= progress.next_check) check_limits(pc);
}

void keep_compare(int64_t a, int64_t b, bool constant) {
  for (int i = 0; i < progress.compare_count; ++i)
    if (progress.compares[i].a == a && progress.compares[i].b == b) return;
  if (progress.compare_count < kMaxCompares) progress.compares[progress.compare_count++] = {a, b, constant};
}

// Reports whether to record a comparison: each is recorded the first time that a job makes it.
__attribute__((always_inline)) inline bool first_compare(uintptr_t pc) {
  if (__builtin_expect(progress.compared_in[pc / 4] == progress.job_number, 1)) return false;
  progress.compared_in[pc / 4] = progress.job_number;
  return true;
}

void run_counted(uint64_t block) {
  progress.block_began = steps;
  progress.blocks.push({grid.now + 1, block});
  run_block(block);
}

uint64_t common_divisor(uint64_t a, uint64_t b) { return b == 0 ? a : common_divisor(b, a % b); }

// Runs the last block, and then blocks spread evenly between it and the first, as far as the budget goes.
void run_sample(uint64_t began) {
  job.partial = true;
  run_counted(grid.blocks - 1);
  const uint64_t inner = grid.blocks - 2;
  uint64_t stride = uint64_t(double(inner) * 0.618) + 1, done = 0;
  while (common_divisor(stride, inner) != 1) ++stride;
  for (uint64_t at = 0; done < inner && steps - began < kSampleSteps; ++done, at = (at + stride) % inner) run_counted(1 + at);
  job.partial = done < inner;
  if (job.partial && job.read_output) end_job(OFFSTRIDE_WIRE_TOO_SLOW);
}

void stop_if_slow() {
  if (job.record->sample || steps <= 30'000'000 + 500 * job.work) return;
  if (uint64_t(job.kernels) > 10'000 + 100 * job.work) {
    Text<100> detail;
    OFFSTRIDE_APPEND(detail, "the launcher has not finished after %ld launches", job.kernels);
    grid.kernel = nullptr;
    fail("hang", "steps", detail.bytes, access_here(grid.launch_pc));
  }
  end_job(OFFSTRIDE_WIRE_TOO_SLOW);
}

}  // namespace

void set_up_progress() {
  const size_t sites = reinterpret_cast<uintptr_t>(etext) / 4 + 1;
  Pages edges{}, compares{};
  edges.reserve(sites);
  compares.reserve(sites * sizeof(uint32_t));
  progress.edge_seen = reinterpret_cast<uint8_t*>(edges.bytes);
  progress.compared_in = reinterpret_cast<uint32_t*>(compares.bytes);
}

void begin_progress() {
  steps = progress.launcher_steps = progress.ticks = progress.idle_ticks = 0;
  progress.steps_at_tick = ~uint64_t{0};
  progress.next_check = kQuantum;
  progress.compare_count = 0;
  ++progress.job_number;
}

void charge(uint64_t cost, uintptr_t pc) {
  if ((steps += cost) >= progress.next_check) check_limits(pc);
}

void watch_clock(uintptr_t pc) {
  ++progress.ticks;
  progress.idle_ticks = steps == progress.steps_at_tick ? progress.idle_ticks + 1 : 0;
  progress.steps_at_tick = steps;
  const bool in_unit = pc < reinterpret_cast<uintptr_t>(etext) && grid.current;
  if (progress.idle_ticks >= (in_unit ? kKernelPatience : kLauncherPatience))
    die("hang", "steps", grid.kernel ? "a thread is in a loop that does nothing" : "the launcher is in a loop that does nothing", pc);
}

uint64_t block_at(uint32_t time) {
  size_t at = progress.blocks.size - 1;
  while (at > 0 && progress.blocks.items[at].time > time) --at;
  return progress.blocks.items[at].block;
}

void run_blocks() {
  if (!job.record) offstride_unsupported("a launch from a static initializer");
  if (job.partial) end_job(OFFSTRIDE_WIRE_TOO_SLOW);
  ++job.kernels;
  job.read_output = false;
  progress.blocks.size = 0;
  const uint64_t began = steps;
  for (uint64_t block = 0; block < grid.blocks; ++block) {
    stop_if_slow();
    if (job.record->sample && block == 1 && grid.blocks > 3 && steps - began > kSampleSteps / grid.blocks)
      return run_sample(began);
    run_counted(block);
  }
}

void block_is_stuck(const Fiber& spinner) {
  if (job.partial) end_job(OFFSTRIDE_WIRE_TOO_SLOW);
  if (grid.block + 1 < grid.blocks) refuse_source("a wait for a block that has not started, since it runs one block at a time", spinner.pc);
  fail("hang", "steps", "a thread waits for a value that no other will write", access_by(spinner));
}

void append_coverage(Report& report) {
  if (progress.new_edges.size == 0) return;
  const char* separator = "\"edges\":[";
  for (uint32_t edge : progress.new_edges) OFFSTRIDE_APPEND(report, "%s%u", separator, edge), separator = ",";
  OFFSTRIDE_APPEND(report, "],\"compares\":[");
  for (int i = 0; i < progress.compare_count; ++i) {
    const Compare& c = progress.compares[i];
    OFFSTRIDE_APPEND(report, "%s[%ld,%ld,%d]", i ? "," : "", c.a, c.b, c.constant);
  }
  OFFSTRIDE_APPEND(report, "],");
  progress.new_edges.size = 0;
}

}  // namespace offstride

using namespace offstride;

extern "C" {

void __sanitizer_cov_trace_pc() {
  const uintptr_t pc = OFFSTRIDE_CALLER;
  if (OFFSTRIDE_UNLIKELY(!progress.edge_seen[pc / 4])) return note_edge(pc);
  if (OFFSTRIDE_UNLIKELY(++steps >= progress.next_check)) check_limits(pc);
}

#define OFFSTRIDE_COMPARE_HOOKS(bytes, bits)                                                       \
  void __sanitizer_cov_trace_cmp##bytes(uint##bits##_t a, uint##bits##_t b) {                      \
    if (first_compare(OFFSTRIDE_CALLER)) keep_compare(int##bits##_t(a), int##bits##_t(b), false);  \
  }                                                                                                \
  void __sanitizer_cov_trace_const_cmp##bytes(uint##bits##_t constant, uint##bits##_t a) {         \
    if (first_compare(OFFSTRIDE_CALLER)) keep_compare(int##bits##_t(a), int##bits##_t(constant), true); \
  }
OFFSTRIDE_COMPARE_HOOKS(4, 32)
OFFSTRIDE_COMPARE_HOOKS(8, 64)

// Sizes and attributes are wider than these, and are not floats.
void __sanitizer_cov_trace_cmp1(uint8_t, uint8_t) {}
void __sanitizer_cov_trace_cmp2(uint16_t, uint16_t) {}
void __sanitizer_cov_trace_const_cmp1(uint8_t, uint8_t) {}
void __sanitizer_cov_trace_const_cmp2(uint16_t, uint16_t) {}
void __sanitizer_cov_trace_cmpf(float, float) {}
void __sanitizer_cov_trace_cmpd(double, double) {}

void __sanitizer_cov_trace_switch(uint64_t value, void* table) {
  if (!first_compare(OFFSTRIDE_CALLER)) return;
  const uint64_t* cases = static_cast<uint64_t*>(table);  // Their count, their width, and then they.
  for (uint64_t i = 0; i < cases[0] && i < kMaxSwitchCases; ++i) keep_compare(value, cases[2 + i], true);
}

// Printing is slow, so it counts as many steps: a loop that prints without end is soon a hang.
int offstride_printf(const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  const int size = vprintf(format, arguments);
  va_end(arguments);
  charge(kPrintSteps + (size > 0 ? size : 0), OFFSTRIDE_CALLER);
  return size;
}
}

uint64_t offstride_clock() noexcept { return steps; }
