// The worker's main loop.
#include "launch.h"
#include "memory.h"

// Each unit puts its launch function in this section, and the units are linked in order.
extern "C" void (*const __start_offstride_units[])(offstride::Call*);

namespace offstride {

__attribute__((init_priority(101))) Job job;

namespace {

// Leaks past this many allocations leave too few slots for the next job.
constexpr int kMaxLeaks = 48;

List<Operand<void>> operands;
uintptr_t main_stack_low, main_stack_size;

void* allocate_for_launch(Call*, size_t bytes, const void* contents) {
  return allocate(bytes, Space::Workspace, Side::Device, contents ? "uploaded array" : "workspace", contents);
}

// Reports whether the launch took the case.
bool run_step(const offstride_wire_step& step) {
  begin_step(step);
  operands.size = 0;
  const auto* views = OFFSTRIDE_WIRE_AT(&job.wire, offstride_wire_operand, step.operands_at);
  for (const auto* view = views; view < views + step.operand_count; ++view) {
    Operand<void> operand{view->buffer < 0 ? nullptr : buffer_start(view->buffer) + view->offset, view->rank, view->numel, {}, {}};
    memcpy(operand.shape, view->shape, sizeof operand.shape);
    memcpy(operand.stride, view->stride, sizeof operand.stride);
    operands.push(operand);
  }
  Call call{step.variant, step.operand_count, step.int_count, operands.items,
            OFFSTRIDE_WIRE_AT(&job.wire, int64_t, step.ints_at), allocate_for_launch, nullptr, 0};
  __start_offstride_units[step.unit](&call);
  settle_write();
  end_step();
  return !call.skipped;
}

void run_steps() {
  const auto* all = OFFSTRIDE_WIRE_AT(&job.wire, offstride_wire_step, job.record->steps_at);
  for (job.step = 0; job.step < job.record->step_count; ++job.step) {
    if (job.partial) end_job(OFFSTRIDE_WIRE_TOO_SLOW);
    offstride_wire_step_begins(&job.wire, job.step);
    if (!run_step(all[job.step])) {
      job.status = OFFSTRIDE_WIRE_SKIPPED;
      return;
    }
  }
}

// Reports whether this process is fit for another job.
bool run_job(offstride_wire_job* record) {
  job.status = OFFSTRIDE_WIRE_RAN;
  job.dirt = record->dirt;
  job.work = record->work < 0 ? 0 : record->work > int64_t{1} << 40 ? int64_t{1} << 40 : record->work;
  job.kernels = 0;
  job.partial = job.kept_state = false;
  job.fault.clear(), job.suspect.clear(), job.writer.clear();
  warpSize = record->warp == 64 ? 64 : 32;
  grid.stack_low = main_stack_low, grid.stack_size = main_stack_size;
  begin_progress();
  job.record = record;
  load_buffers();
  if (_setjmp(job.end) == 0) {
    run_steps();
  } else {
    forget_write();
    abandon_launch();
    end_step();
  }
  unload_buffers(job.status == OFFSTRIDE_WIRE_RAN);
  publish_result();
  job.record = nullptr;
  // A job that was cut short may have left a counter or a lock half way.
  const bool cut_short = job.status == OFFSTRIDE_WIRE_FAULTED || job.status == OFFSTRIDE_WIRE_TOO_SLOW;
  const int leaks = live_allocations();
  return !(cut_short && (job.kept_state || leaks > 0)) && leaks <= kMaxLeaks && grid.now >> (kTimeBits - 1) == 0;
}

// This runs before the units' static initializers, which are instrumented too.
__attribute__((constructor(102))) void set_up() {
  if (!offstride_wire_map(&job.wire)) _exit(2);
  grid.now = 1;
  main_stack_size = 8 << 20;
  main_stack_low = reinterpret_cast<uintptr_t>(__builtin_frame_address(0)) + 4096 - main_stack_size;
  set_up_slots();
  set_up_progress();
  set_up_variables();
  set_up_signals();
}

}  // namespace
}  // namespace offstride

int main() {
  using offstride::job;
  for (offstride_wire_reply(); offstride_wire_wait(&job.wire); offstride_wire_reply()) {
    for (int64_t number = 0; number < job.wire.header->job_count && !offstride_wire_full(&job.wire); ++number) {
      if (offstride::run_job(offstride_wire_begin(&job.wire, number))) continue;
      offstride_wire_end(&job.wire, OFFSTRIDE_WIRE_RECYCLE, "");
      _exit(0);
    }
  }
  _exit(0);
}
