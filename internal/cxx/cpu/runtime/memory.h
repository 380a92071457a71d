// The memory that kernels may touch, and what is remembered about each part of it.
#pragma once

#include "job.h"

namespace offstride {

enum class Manner : uint8_t {
  Plain,
  Repeated,  // A plain write of the value that another thread was writing too.
  Volatile,
  Atomic,
  VolatileRelease,
  AtomicRelease,
};

constexpr int kTimeBits = 28, kPcBits = 23;

// One access, in a word. Its time also tells its launch and its block.
struct Stamp {
  uint64_t time : kTimeBits, thread : 10, manner : 3, pc : kPcBits;
};

// The history of one element. Cells are never cleared: a time before the region's birth means "never".
struct Cell {
  Stamp write, reads[2];
  uint32_t owned;  // The start of the last step that was allowed to write here.
  uint32_t split;  // When its bytes were given cells of their own.
};

// Zeroed memory that only grows, and costs nothing until it is touched.
struct Pages {
  char* bytes;
  size_t size;

  void reserve(size_t wanted);
  void release();
};

enum class Space : uint8_t { Unused, Buffer, Workspace, Allocation, Freed, Shared, Variable };

struct Region {
  uintptr_t begin;
  size_t unwatched;  // The size, while reads need a bounds check and no more. Otherwise 0.
  size_t size;
  Space space;
  Side side;
  bool given;     // The step may read it.
  bool writable;  // The step may write some of it.
  bool gapped;    // Not all between first_owned and end_owned may be written; the cells say what.
  bool fresh;     // It was born without contents.
  int shift;      // A cell covers 1 << shift bytes.
  int buffer;     // Its number in the job, or -1.
  uint32_t born;
  size_t first_owned, end_owned;
  const char* name;
  Pages cells, byte_cells;
  Pages window;  // The mapped part of its slot.

  bool holds(uintptr_t address, size_t bytes) const { return bytes <= size && address - begin <= size - bytes; }
  Cell& cell(size_t offset) const { return reinterpret_cast<Cell*>(cells.bytes)[offset >> shift]; }
};

// Each buffer and allocation lies in a slot of its own, so far from the next that an offset that has
// wrapped at 32 bits still tells whose it is.
constexpr int kSlotBits = 38, kSlotCount = 512;
extern Region slots[kSlotCount];
extern uint32_t step_began;

inline Region& slot_of(uintptr_t address) { return slots[(address >> kSlotBits) % kSlotCount]; }

// memory.cc
void set_up_slots();
void load_buffers();
void begin_step(const offstride_wire_step& step);
char* buffer_start(int64_t buffer);
void* allocate(size_t bytes, Space space, Side side, const char* name, const void* contents);
void end_step();
void unload_buffers(bool keep);
// The number of cudaMalloc's allocations that have not been freed.
int live_allocations();

// variables.cc
void set_up_variables();
// These return the region in or near which the address lies, or null.
Region* shared_near(uintptr_t address);
Region* variable_at(uintptr_t address);
Text<200> name_of(const Region& region);

// races.cc
void record_read(Region& region, uintptr_t address, size_t size, Manner manner, uintptr_t pc);
// The write is judged once it has happened, by settle_write.
void record_write(Region& region, uintptr_t address, size_t size, Manner manner, uintptr_t pc);
void record_atomic(Region& region, uintptr_t address, size_t size, bool changes, bool releases, uintptr_t pc);
void settle_write();
void forget_write();

// access.cc
[[noreturn]] void fail_outside(const Region* region, uintptr_t address, size_t size, bool write, uintptr_t pc);

}  // namespace offstride
