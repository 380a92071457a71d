// The job that a checked worker is running, and the ways in which it can end.
#pragma once

#include <setjmp.h>

#include "schedule.h"
#include "wire.h"

extern "C" char __executable_start[], etext[], __data_start[], _end[];

namespace offstride {

// A string of bounded size. It never allocates, so signal handlers can use it.
template <size_t kCapacity>
struct Text {
  size_t size = 0;
  char bytes[kCapacity];

  Text() { bytes[0] = 0; }
  void clear() { bytes[size = 0] = 0; }
};

void append(char* bytes, size_t capacity, size_t* size, const char* format, ...) __attribute__((format(printf, 4, 5)));
#define OFFSTRIDE_APPEND(text, ...) ::offstride::append((text).bytes, sizeof(text).bytes, &(text).size, __VA_ARGS__)

struct Region;

// Who touched what, for a report.
struct Access {
  uintptr_t pc;
  bool here;  // It is what is running now, so the stack says who called it.
  const char* kernel;
  uint64_t block;
  int thread;
  const Region* region;
  uintptr_t address;
  size_t size;
  bool write;
};

struct Job {
  offstride_wire wire;
  offstride_wire_job* record;  // Null between jobs.
  jmp_buf end;
  int status;
  int step;
  uint8_t dirt;
  uint64_t work;
  int64_t kernels;
  bool partial;
  bool read_output;   // The running launch has read global memory that it may write.
  bool kept_state;    // A kernel has written memory that outlives the job.
  bool kernel_heap;   // A kernel has called malloc.
  uintptr_t watched;  // An address, or 0.
  Text<4096> fault, suspect, writer;
};

extern Job job;

// report.cc
Access access_here(uintptr_t pc);
Access access_by(const Fiber& fiber);
void note_writer(const Access& access);
void suspect(const char* kind, const char* cause, const char* detail, const Access& access, const Access* other = nullptr);
[[noreturn]] void fail(const char* kind, const char* cause, const char* detail, const Access& access,
                       const Access* other = nullptr);
[[noreturn]] void end_job(int status);
// For a fault after which the process cannot be trusted.
[[noreturn]] void die(const char* kind, const char* cause, const char* detail, uintptr_t pc);
[[noreturn]] void refuse_source(const char* what, uintptr_t pc);
[[noreturn]] void give_up(const char* message);
void publish_result();

// progress.cc
extern uint64_t steps;
void set_up_progress();
void begin_progress();
void charge(uint64_t cost, uintptr_t pc);
void watch_clock(uintptr_t pc);
uint64_t block_at(uint32_t time);
using Report = Text<OFFSTRIDE_WIRE_REPORTS_SIZE / 4>;
void append_coverage(Report& report);

// signals.cc
void set_up_signals();

// An array of plain values that grows. It spares every cold build the time that <vector> takes.
template <class Element>
struct List {
  Element* items;
  size_t size, capacity;

  void push(const Element& item) {
    if (size == capacity) {
      capacity = 2 * capacity + 64;
      items = static_cast<Element*>(__builtin_realloc(items, capacity * sizeof(Element)));
      if (!items) out_of_memory("the worker's own tables");
    }
    items[size++] = item;
  }
  Element* begin() const { return items; }
  Element* end() const { return items + size; }
};

}  // namespace offstride
