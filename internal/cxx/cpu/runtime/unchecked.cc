// The rest of the runtime for programs that run without checks. Any pointer is device memory.
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

#include "numbers.h"
#include "schedule.h"

namespace offstride {
namespace {

constexpr int kInvalidConfiguration = 9;
int last_error;

[[noreturn]] void give_up(const char* why, const char* what) {
  fflush(stdout);
  fprintf(stderr, "offstride: %s%s\n", why, what);
  abort();
}

void on_division(int number, siginfo_t*, void* context) {
  if (!grid.kernel || !skip_division(static_cast<ucontext_t*>(context))) signal(number, SIG_DFL);
}

}  // namespace

void run_blocks() {
  struct sigaction action = {}, before;
  action.sa_sigaction = on_division;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK;
  sigaction(SIGFPE, &action, &before);
  for (uint64_t block = 0; block < grid.blocks; ++block) run_block(block);
  sigaction(SIGFPE, &before, nullptr);
}

void before_switch() {}
uint64_t absent_lane(const Fiber&, int) { return ~uint64_t{0}; }
void refuse_launch(uintptr_t, const char*, const char*) { last_error = kInvalidConfiguration; }
void barriers_diverge(const Fiber&, uintptr_t) { give_up("threads wait at different barriers in ", grid.kernel); }
void block_is_stuck(const Fiber&) { give_up("threads wait for ever in ", grid.kernel); }
void out_of_memory(const char* what) { give_up("no memory for ", what); }

}  // namespace offstride

using namespace offstride;

int offstride_last_error(bool clear) {
  const int error = last_error;
  if (clear) last_error = 0;
  return error;
}

uint64_t offstride_atomic(const volatile void* address, size_t size, Atomic what, Number type, uint64_t value,
                          uint64_t expected) noexcept {
  if (grid.kernel && grid.current->polls > kSpinning) park(OFFSTRIDE_CALLER);
  uint64_t old = 0;
  copy_small(&old, const_cast<void*>(address), size);
  const uint64_t updated = apply_atomic(old, size, what, type, value, expected);
  if (updated != old) copy_small(const_cast<void*>(address), &updated, size);
  if (grid.kernel && updated == old) note_poll(reinterpret_cast<uintptr_t>(address));
  if (grid.kernel && updated != old) grid.current->polls = 0;
  return old;
}

uint64_t offstride_clock() noexcept { return __builtin_ia32_rdtsc(); }
void* offstride_allocate(size_t bytes, Side) { return aligned_alloc(256, (bytes + 256) & ~size_t{255}); }
void offstride_free(void* address) { free(address); }
void offstride_copy(void* to, const void* from, size_t bytes) { memmove(to, from, bytes); }
void offstride_fill(void* to, int byte, size_t bytes) { memset(to, byte, bytes); }
void offstride_trap() noexcept { give_up("the kernel called ", "__trap"); }
void offstride_unsupported(const char* what) noexcept { give_up("the CPU cannot run ", what); }
