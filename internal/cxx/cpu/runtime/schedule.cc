// Fibers, barriers and warp collectives.
//
// Threads start in order, and each runs until it returns or must wait. Only then does the next one
// need a stack of its own. When nothing can run, resolve() decides who goes on.
#include "schedule.h"

#include <string.h>
#include <sys/mman.h>

extern "C" {
offstride::Extent3 threadIdx, blockIdx, blockDim, gridDim;
int warpSize = 32;
alignas(256) char offstride_arguments[offstride::kMaxArguments];
alignas(4096) char offstride_shared_area[3 * offstride::kSharedMargin];

void offstride_switch(void** save, void* load) noexcept;
void offstride_fiber_entry();
__attribute__((used, visibility("hidden"))) void offstride_fiber_main();
}

asm(R"(
  .pushsection .text
  .hidden offstride_switch, offstride_fiber_entry
  .globl offstride_switch, offstride_fiber_entry
offstride_switch:
  push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15
  mov %rsp, (%rdi)
  mov %rsi, %rsp
  pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp
  ret
offstride_fiber_entry:
  .cfi_startproc
  .cfi_undefined rip
  call offstride_fiber_main
  ud2
  .cfi_endproc
  .popsection
)");

namespace offstride {

Grid grid;

namespace {

// A block is stuck when its threads have polled this often, and none has done anything else.
constexpr uint64_t kStuckPolls = 1 << 20;
// Lockstep is set aside once in this many rounds, so that no lane starves.
constexpr uint32_t kFairRounds = 4096;

struct Scheduler {
  Fiber launcher;
  Fiber fibers[kMaxThreads + 1];
  int fibers_used;
  Fiber* free_fibers;

  int started;
  Extent3 next_index;
  Fiber* ready[kMaxThreads];
  unsigned ready_head, ready_tail;

  Fiber* at_barrier[kMaxThreads];
  int barrier_site;
  Tally gathering, passed;
  uint64_t idle_polls;
} scheduler;

uint64_t lane_bit(int lane) { return uint64_t{1} << lane; }
int lowest_lane(uint64_t lanes) { return __builtin_ctzll(lanes); }
Fiber** lanes_of(const Warp& warp) { return grid.fiber_of + ((&warp - grid.warps) << grid.lane_bits); }
void make_ready(Fiber* fiber) { scheduler.ready[scheduler.ready_tail++ % kMaxThreads] = fiber; }

Fiber* take_fiber() {
  if (Fiber* fiber = scheduler.free_fibers) {
    scheduler.free_fibers = fiber->next_free;
    return fiber;
  }
  const int number = scheduler.fibers_used++;
  Fiber* fiber = &scheduler.fibers[number];
  if (!fiber->stack) {
    constexpr size_t kGuard = 64 << 10;
    void* area = mmap(nullptr, kStackSize + 2 * kGuard, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (area == MAP_FAILED || mprotect(static_cast<char*>(area) + kGuard, kStackSize, PROT_READ | PROT_WRITE) != 0)
      out_of_memory("a thread's stack");
    fiber->stack = static_cast<char*>(area) + kGuard;
  }
  // The tops are staggered, or they would all compete for the same cache sets.
  void** top = reinterpret_cast<void**>(fiber->stack + kStackSize - 64 - number % 61 * 64);
  top[-1] = reinterpret_cast<void*>(offstride_fiber_entry);
  fiber->saved_stack = top - 7;
  return fiber;
}

// Records that the lanes have met: each now knows all that any of them knew.
void synchronize(Warp& warp, uint64_t lanes) {
  const uint32_t now = ++grid.now;
  if (lanes == warp.live) {
    warp.synced = now;
    return;
  }
  auto* rows = grid.lane_synced + (lanes_of(warp) - grid.fiber_of);
  uint32_t known[kMaxLanes] = {};
  for (uint64_t rest = lanes; rest; rest &= rest - 1) {
    const uint32_t* row = rows[lowest_lane(rest)];
    for (int lane = 0; lane < kMaxLanes; ++lane) known[lane] = row[lane] > known[lane] ? row[lane] : known[lane];
    known[lowest_lane(rest)] = now;
  }
  for (uint64_t rest = lanes; rest; rest &= rest - 1) memcpy(rows[lowest_lane(rest)], known, sizeof known);
}

uint64_t lanes_with(Fiber** fibers, uint64_t lanes, uint64_t value) {
  uint64_t found = 0;
  for (; lanes; lanes &= lanes - 1)
    if (fibers[lowest_lane(lanes)]->value == value) found |= lanes & -lanes;
  return found;
}

// Carries out the collective at which the lanes wait, and lets them go on.
void complete(Warp& warp, uint64_t lanes) {
  Fiber** fibers = lanes_of(warp);
  uint64_t votes = 0;
  uint32_t horizon = 0;
  for (uint64_t rest = lanes; rest; rest &= rest - 1) {
    const Fiber& fiber = *fibers[lowest_lane(rest)];
    votes |= uint64_t{fiber.value != 0} << lowest_lane(rest);
    horizon = fiber.horizon > horizon ? fiber.horizon : horizon;
  }
  for (uint64_t rest = lanes; rest; rest &= rest - 1) {
    Fiber& fiber = *fibers[lowest_lane(rest)];
    if (fiber.what == Collective::Shuffle)
      fiber.result = lanes & lane_bit(fiber.operand) ? fibers[fiber.operand]->value : absent_lane(fiber, fiber.operand);
    else if (fiber.what == Collective::Match)
      fiber.result = lanes_with(fibers, lanes, fiber.value);
    else
      fiber.result = fiber.what == Collective::Ballot ? votes : lanes;
    fiber.horizon = horizon;
    make_ready(&fiber);
  }
  warp.meeting &= ~lanes;
  synchronize(warp, lanes);
}

// Returns the lanes that wait at the same collective as this one.
uint64_t companions(const Warp& warp, const Fiber& fiber) {
  Fiber** fibers = lanes_of(warp);
  uint64_t found = 0;
  for (uint64_t rest = warp.meeting; rest; rest &= rest - 1) {
    const Fiber& other = *fibers[lowest_lane(rest)];
    if (other.mask == fiber.mask && other.what == fiber.what && (fiber.mask != kConverged || other.pc == fiber.pc))
      found |= rest & -rest;
  }
  return found;
}

bool try_complete(Warp& warp, const Fiber& fiber) {
  const uint64_t wanted = fiber.mask == kConverged ? warp.live : fiber.mask & warp.live;
  if ((wanted & ~warp.meeting) != 0 || companions(warp, fiber) != wanted) return false;
  complete(warp, wanted);
  return true;
}

// Returns the lane that is furthest behind. Code is laid out in source order, so that lane's branch
// ends where the others wait.
Fiber* hindmost(const Warp& warp, uint64_t lanes) {
  Fiber *found = nullptr, **fibers = lanes_of(warp);
  for (; lanes; lanes &= lanes - 1)
    if (Fiber* fiber = fibers[lowest_lane(lanes)]; !found || fiber->pc < found->pc) found = fiber;
  return found;
}

// Lets the lanes of a warp that can do nothing go on, and reports whether any of them does more than poll.
bool resolve_warp(Warp& warp) {
  Fiber** fibers = lanes_of(warp);
  uint64_t spinning = 0, eligible = 0;
  for (uint64_t rest = warp.meeting; rest; rest &= rest - 1) {
    const Fiber& fiber = *fibers[lowest_lane(rest)];
    if (try_complete(warp, fiber)) return true;  // The lanes that it waited for have returned.
    if (fiber.mask == kConverged) eligible |= rest & -rest;
  }
  for (uint64_t rest = warp.parked; rest; rest &= rest - 1)
    (fibers[lowest_lane(rest)]->polls > kSpinning ? spinning : eligible) |= rest & -rest;
  // With no lane left to come, a mask names lanes that wait elsewhere. It goes ahead without them.
  const Fiber* first = hindmost(warp, eligible || warp.parked ? eligible : warp.meeting);
  if (first && (warp.meeting & lane_bit(first->thread & (warpSize - 1)))) complete(warp, companions(warp, *first));
  const bool everyone = ++warp.rounds % kFairRounds == 0;
  for (uint64_t rest = warp.parked; rest; rest &= rest - 1) {
    Fiber* fiber = fibers[lowest_lane(rest)];
    if (everyone || (spinning & rest & -rest) || fiber->pc == first->pc) {
      warp.parked &= ~(rest & -rest);
      make_ready(fiber);
    }
  }
  return first != nullptr;
}

void pass_barrier() {
  grid.barrier_passed = ++grid.now;
  for (int i = 0; i < scheduler.gathering.arrived; ++i) {
    scheduler.at_barrier[i]->horizon = grid.block_horizon;
    make_ready(scheduler.at_barrier[i]);
  }
  scheduler.passed = scheduler.gathering;
  scheduler.gathering = {};
}

// Called when every thread has started and none is ready. If none is ready afterwards, the block is done.
void resolve() {
  bool progress = false;
  for (Warp* warp = grid.warps; (warp - grid.warps) << grid.lane_bits < grid.threads; ++warp)
    if (warp->meeting | warp->parked) progress |= resolve_warp(*warp);
  const unsigned released = scheduler.ready_tail - scheduler.ready_head;
  scheduler.idle_polls = progress || released == 0 ? 0 : scheduler.idle_polls + released;
  if (scheduler.idle_polls > kStuckPolls) block_is_stuck(*scheduler.ready[scheduler.ready_head % kMaxThreads]);
  if (released == 0 && scheduler.gathering.arrived > 0) pass_barrier();
}

Fiber* choose() {
  if (scheduler.ready_head == scheduler.ready_tail) {
    if (scheduler.started < grid.threads) return take_fiber();
    resolve();
    if (scheduler.ready_head == scheduler.ready_tail) return &scheduler.launcher;
  }
  return scheduler.ready[scheduler.ready_head++ % kMaxThreads];
}

void switch_to(Fiber* from, Fiber* to) {
  if (from == to) return;
  grid.current = to;
  grid.stack_low = reinterpret_cast<uintptr_t>(to->stack);
  threadIdx = to->index;
  offstride_switch(&from->saved_stack, to->saved_stack);
}

void run_next_thread(Fiber* self) {
  const int thread = self->thread = scheduler.started++;
  Extent3& next = scheduler.next_index;
  const unsigned x = next.x, y = next.y, z = next.z;
  threadIdx = self->index = {x, y, z};
  if (++next.x == blockDim.x) {
    next.x = 0;
    if (++next.y == blockDim.y) next.y = 0, ++next.z;
  }
  self->horizon = grid.launch_began;
  self->polls = 0;
  self->steps = 0;
  grid.fiber_of[thread] = self;
  grid.thread_main();
  before_switch();
  grid.warps[thread >> grid.lane_bits].live &= ~lane_bit(thread & (warpSize - 1));
}

Fiber* waiting_thread(uintptr_t pc) {
  if (!grid.kernel) offstride_unsupported("a device function called from host code");
  before_switch();
  grid.current->pc = pc;
  return grid.current;
}

}  // namespace

void run_block(uint64_t number) {
  grid.block = number;
  blockIdx = unflatten(number, gridDim);
  grid.block_began = grid.barrier_passed = ++grid.now;
  grid.block_horizon = grid.launch_began;
  grid.fenced = false;
  for (int first = 0; first < grid.threads; first += warpSize) {
    const int lanes = grid.threads - first < warpSize ? grid.threads - first : warpSize;
    grid.warps[first >> grid.lane_bits] = {~uint64_t{0} >> (64 - lanes), 0, 0, 0, 0};
  }
  scheduler.started = 0;
  scheduler.next_index = {};
  scheduler.idle_polls = 0;
  const uintptr_t low = grid.stack_low, size = grid.stack_size;
  grid.stack_size = kStackSize;
  switch_to(&scheduler.launcher, take_fiber());
  grid.stack_low = low, grid.stack_size = size;
  grid.current = nullptr;
}

void park(uintptr_t pc) {
  Fiber* self = waiting_thread(pc);
  grid.warps[self->thread >> grid.lane_bits].parked |= lane_bit(self->thread & (warpSize - 1));
  switch_to(self, choose());
}

void note_poll(uintptr_t address) {
  Fiber& self = *grid.current;
  if (address == self.polled[0] || address == self.polled[1]) {
    ++self.polls;
    return;
  }
  self.polls = 0;
  self.polled[1] = self.polled[0];
  self.polled[0] = address;
}

void abandon_launch() {
  scheduler.fibers_used = 0;
  scheduler.free_fibers = nullptr;
  scheduler.ready_head = scheduler.ready_tail;
  scheduler.gathering = {};
  grid.kernel = nullptr;
  grid.current = nullptr;
}

}  // namespace offstride

using namespace offstride;

void offstride_fiber_main() {
  for (Fiber* self = grid.current;;) {
    while (scheduler.started < grid.threads && scheduler.ready_head == scheduler.ready_tail) run_next_thread(self);
    Fiber* next = choose();
    self->next_free = scheduler.free_fibers;
    scheduler.free_fibers = self;
    switch_to(self, next);
  }
}

Tally offstride_barrier(int site, int predicate) noexcept {
  Fiber* self = waiting_thread(OFFSTRIDE_CALLER);
  if (scheduler.gathering.arrived > 0 && site != scheduler.barrier_site) barriers_diverge(*scheduler.at_barrier[0], self->pc);
  scheduler.barrier_site = site;
  scheduler.at_barrier[scheduler.gathering.arrived++] = self;
  scheduler.gathering.agreed += predicate != 0;
  switch_to(self, choose());
  return scheduler.passed;
}

uint64_t offstride_collective(Collective what, uint64_t mask, uint64_t value, int operand) noexcept {
  Fiber* self = waiting_thread(OFFSTRIDE_CALLER);
  Warp& warp = grid.warps[self->thread >> grid.lane_bits];
  const uint64_t bit = lane_bit(self->thread & (warpSize - 1));
  self->what = what;
  self->mask = mask == kConverged ? mask : (mask | bit) & (~uint64_t{0} >> (64 - warpSize));
  self->value = value;
  self->operand = operand & (warpSize - 1);
  warp.meeting |= bit;
  try_complete(warp, *self);
  switch_to(self, choose());
  return self->result;
}

int offstride_lane() noexcept { return grid.current->thread & (warpSize - 1); }

void offstride_fence() noexcept {
  before_switch();
  grid.fenced = true;
}
