// What the hooks cannot see coming: signals, exit, and loops that take no steps.
#include <signal.h>
#include <stdlib.h>
#include <sys/time.h>

#include "memory.h"
#include "numbers.h"

namespace offstride {
namespace {

uintptr_t pc_of(void* context) { return static_cast<ucontext_t*>(context)->uc_mcontext.gregs[REG_RIP]; }

void on_tick(int, siginfo_t*, void* context) {
  if (job.record) watch_clock(pc_of(context));
}

void on_fatal(int number, siginfo_t* info, void* context) {
  const uintptr_t pc = pc_of(context), address = reinterpret_cast<uintptr_t>(info->si_addr);
  if (number == SIGFPE && grid.current && skip_division(static_cast<ucontext_t*>(context))) return charge(100, pc);
  if (number == SIGFPE) die("crash", "SIGFPE", "divides by zero in host code", pc);
  if (number == SIGABRT) die("crash", "SIGABRT", "aborts", 0);
  if (number == SIGILL || number == SIGTRAP) die("crash", "SIGILL", "executes an illegal instruction, or a trap", pc);
  if (const Region& region = slot_of(address); region.given) {
    const bool write = static_cast<ucontext_t*>(context)->uc_mcontext.gregs[REG_ERR] & 2;
    Text<300> detail;
    OFFSTRIDE_APPEND(detail, "%s the unmapped memory around %s", write ? "writes" : "reads", region.name);
    die("out-of-bounds", write ? "write" : "read", detail.bytes, pc);
  }
  const bool overflow = grid.stack_low - address < (64 << 10);
  die("crash", "SIGSEGV", overflow ? "overflows its stack" : "touches or jumps to an address at which there is nothing", pc);
}

void on_process_exit(int status, void*) {
  if (!job.record) return;
  Text<100> detail;
  OFFSTRIDE_APPEND(detail, "calls exit(%d)", status);
  die("crash", "exit", detail.bytes, 0);
}

}  // namespace

void set_up_signals() {
  static char stack[256 << 10];
  const stack_t alternate{stack, 0, sizeof stack};
  sigaltstack(&alternate, nullptr);
  struct sigaction action = {};
  action.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART | SA_NODEFER;
  action.sa_sigaction = on_fatal;
  static constexpr int kFatal[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGABRT};
  for (int number : kFatal) sigaction(number, &action, nullptr);
  action.sa_sigaction = on_tick;
  sigaction(SIGVTALRM, &action, nullptr);
  const itimerval tick{{0, 100'000}, {0, 100'000}};
  setitimer(ITIMER_VIRTUAL, &tick, nullptr);
  on_exit(on_process_exit, nullptr);
}

}  // namespace offstride
