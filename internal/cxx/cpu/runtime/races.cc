// Races and uninitialized reads.
//
// Threads run one at a time, so an earlier access either happens before the present one or races
// with it. It happens before if it is of an earlier launch or of the same thread, if a barrier or a
// meeting of both lanes came between, or if the present thread has acquired something that was
// released after it. The last rule orders more than a GPU does, which can hide a race but never
// invents one. A cell keeps the last write, the oldest read that nothing has superseded, and the
// latest other read.
#include "memory.h"
#include "numbers.h"

namespace offstride {
namespace {

// The hook runs before the store, and whether a store changes anything is known only after it.
struct PendingWrite {
  Region* region;  // Null if there is none.
  uintptr_t address, pc;
  size_t size;
  Manner manner;
  char before[256];
} pending;

Manner manner_of(Stamp stamp) { return static_cast<Manner>(stamp.manner); }
bool is_atomic(Manner manner) { return manner == Manner::Atomic || manner == Manner::AtomicRelease; }
bool is_plain(Manner manner) { return manner <= Manner::Repeated; }
bool is_release(Manner manner) { return manner >= Manner::VolatileRelease; }

Stamp stamp_now(Manner manner, uintptr_t pc) {
  const uintptr_t offset = pc - reinterpret_cast<uintptr_t>(__executable_start);
  return {grid.now, grid.current ? uint64_t(grid.current->thread) : 0, uint64_t(manner), offset >> kPcBits ? 0 : offset};
}

bool same_warp(Stamp earlier) {
  return earlier.time >= grid.block_began && int(earlier.thread) >> grid.lane_bits == grid.current->thread >> grid.lane_bits;
}

__attribute__((always_inline)) inline bool ordered(const Region& region, Stamp earlier) {
  const Fiber* self = grid.current;
  if (!self || earlier.time < self->horizon) return true;
  if (earlier.time < grid.block_began) return region.space == Space::Shared;
  if (int(earlier.thread) == self->thread || earlier.time < grid.barrier_passed) return true;
  return same_warp(earlier) && (earlier.time < grid.warps[self->thread >> grid.lane_bits].synced ||
                                earlier.time < grid.lane_synced[self->thread][earlier.thread & (warpSize - 1)]);
}

void acquire(const Region& region, Stamp write) {
  Fiber* self = grid.current;
  if (!self || !is_release(manner_of(write)) || write.time < self->horizon || write.time < region.born) return;
  self->horizon = write.time + 1;
  if (self->horizon > grid.block_horizon) grid.block_horizon = self->horizon;
}

struct Touch {
  Region& region;
  uintptr_t address;
  size_t size;
  Manner manner;
  bool write;
  uintptr_t pc;
};

Access access_of(const Touch& touch) {
  Access access = access_here(touch.pc);
  access.here = false;
  access.region = &touch.region, access.address = touch.address, access.size = touch.size, access.write = touch.write;
  return access;
}

// Two unordered accesses are a finding if both are plain, or if a plain write meets an atomic. The rest
// are how correct code polls and retries, and count only if an output is wrong.
__attribute__((noinline, cold)) void conflict(const Touch& touch, Stamp earlier, bool earlier_wrote) {
  const Manner theirs = manner_of(earlier);
  if (!is_plain(touch.manner) && !is_plain(theirs) &&
      (is_atomic(touch.manner) || is_atomic(theirs) || is_release(theirs) || same_warp(earlier)))
    return;
  const bool both_wrote = touch.write && earlier_wrote;
  const bool certain = is_plain(touch.manner) && is_plain(theirs)
                           ? theirs != Manner::Repeated || touch.write
                           : both_wrote && (is_atomic(touch.manner) || is_atomic(theirs));
  if (!certain && job.suspect.size) return;
  const Access access = access_of(touch);
  Access other = access;
  other.pc = earlier.pc ? earlier.pc + reinterpret_cast<uintptr_t>(__executable_start) : 0;
  other.block = block_at(earlier.time), other.thread = earlier.thread, other.write = earlier_wrote;
  Text<400> detail;
  OFFSTRIDE_APPEND(detail, "%s byte %zu of %s, which %s %s with nothing to order the two", touch.write ? "writes" : "reads",
                   touch.address - touch.region.begin, name_of(touch.region).bytes,
                   other.block != access.block ? "a thread of another block" : "another thread of the block",
                   earlier_wrote ? "writes" : "reads");
  const char* cause = both_wrote ? "write and write" : "read and write";
  if (certain) fail("race", cause, detail.bytes, access, &other);
  suspect("race", cause, detail.bytes, access, &other);
}

__attribute__((noinline, cold)) void uninitialized(const Touch& touch) {
  Text<400> detail;
  OFFSTRIDE_APPEND(detail, "reads byte %zu of %s, which nothing has written", touch.address - touch.region.begin,
                   name_of(touch.region).bytes);
  suspect("uninitialized", "read", detail.bytes, access_of(touch));
}

__attribute__((noinline)) Cell* byte_cells_of(Region& region, size_t start) {
  region.byte_cells.reserve((region.space == Space::Shared ? kSharedMargin : region.size + 8) * sizeof(Cell));
  Cell &whole = region.cell(start), *bytes = reinterpret_cast<Cell*>(region.byte_cells.bytes) + start;
  if (whole.split < region.born) {
    for (int i = 0; i < 1 << region.shift; ++i) bytes[i] = whole;
    whole.split = grid.now;
  }
  return bytes;
}

// Calls visit(cell, offset into the access, bytes) for each cell under an access.
template <class Visit>
__attribute__((always_inline)) inline void for_cells(const Touch& touch, Visit visit) {
  Region& region = touch.region;
  const size_t first = touch.address - region.begin, end = first + touch.size, width = size_t{1} << region.shift;
  for (size_t start = first & -width; start < end; start += width) {
    Cell& cell = region.cell(start);
    if (!OFFSTRIDE_UNLIKELY(start < first || start + width > end || cell.split >= region.born)) {
      visit(cell, start - first, width);
      continue;
    }
    Cell* bytes = byte_cells_of(region, start);
    for (size_t at = start < first ? first : start; at < end && at < start + width; ++at) visit(bytes[at - start], at - first, 1);
  }
}

__attribute__((always_inline)) inline void check_initialized(const Touch& touch, const Cell& cell) {
  if (OFFSTRIDE_UNLIKELY(cell.write.time < touch.region.born && touch.region.fresh) && !job.suspect.size) uninitialized(touch);
}

__attribute__((always_inline)) inline void check_write(const Touch& touch, const Cell& cell) {
  if (!ordered(touch.region, cell.write) && !(is_atomic(touch.manner) && is_atomic(manner_of(cell.write))))
    conflict(touch, cell.write, true);
  for (Stamp read : cell.reads)
    if (!ordered(touch.region, read)) conflict(touch, read, false);
}

bool unchanged(size_t at, size_t size) {
  if (pending.size > sizeof pending.before) return false;
  const char *before = pending.before + at, *after = reinterpret_cast<const char*>(pending.address) + at;
  if (size == 4) return memcmp(before, after, 4) == 0;
  while (size > 0 && *before++ == *after++) --size;
  return size == 0;
}

__attribute__((noinline)) void judge_pending() {
  Touch touch{*pending.region, pending.address, pending.size, pending.manner, true, pending.pc};
  pending.region = nullptr;
  // After a fence, a plain store to a word that atomics use is how some locks are released.
  if (grid.fenced && grid.current && is_atomic(manner_of(touch.region.cell(touch.address - touch.region.begin).write)) &&
      touch.region.cell(touch.address - touch.region.begin).write.time >= grid.launch_began)
    touch.manner = Manner::VolatileRelease;
  const Stamp stamp = stamp_now(touch.manner, touch.pc);
  for_cells(touch, [&](Cell& cell, size_t at, size_t size) __attribute__((always_inline)) {
    const bool first = touch.region.fresh && cell.write.time < touch.region.born;
    if (first || !is_plain(touch.manner) || !unchanged(at, size)) {
      if (first || !unchanged(at, size)) check_write(touch, cell);
      cell.write = stamp;
    } else if (!ordered(touch.region, cell.write) && manner_of(cell.write) == Manner::Plain) {
      cell.write.manner = uint64_t(Manner::Repeated);
    }
  });
  if (is_release(touch.manner)) ++grid.now;
}

}  // namespace

void settle_write() {
  if (pending.region) judge_pending();
}

void forget_write() { pending.region = nullptr; }

void before_switch() { settle_write(); }

void record_read(Region& region, uintptr_t address, size_t size, Manner manner, uintptr_t pc) {
  if (pending.region && address < pending.address + pending.size && pending.address < address + size) judge_pending();
  const Touch touch{region, address, size, manner, false, pc};
  const Stamp stamp = stamp_now(manner, pc);
  for_cells(touch, [&](Cell& cell, size_t, size_t) __attribute__((always_inline)) {
    check_initialized(touch, cell);
    if (manner != Manner::Plain) acquire(region, cell.write);
    if (!ordered(region, cell.write)) conflict(touch, cell.write, true);
    cell.reads[!ordered(region, cell.reads[0])] = stamp;
  });
}

void record_write(Region& region, uintptr_t address, size_t size, Manner manner, uintptr_t pc) {
  settle_write();
  pending.region = &region, pending.address = address, pending.size = size, pending.pc = pc;
  pending.manner = manner == Manner::Volatile && grid.fenced ? Manner::VolatileRelease : manner;
  if (size <= sizeof pending.before) copy_small(pending.before, reinterpret_cast<void*>(address), size);
}

void record_atomic(Region& region, uintptr_t address, size_t size, bool changes, bool releases, uintptr_t pc) {
  const Touch touch{region, address, size, Manner::Atomic, changes, pc};
  bool released = false;
  for_cells(touch, [&](Cell& cell, size_t, size_t) __attribute__((always_inline)) {
    check_initialized(touch, cell);
    // An update passes on the release that it reads.
    const bool passes = is_release(manner_of(cell.write)) && cell.write.time >= grid.launch_began && cell.write.time >= region.born;
    acquire(region, cell.write);
    if (changes) check_write(touch, cell);
    if (!changes && !ordered(region, cell.write) && is_plain(manner_of(cell.write))) conflict(touch, cell.write, true);
    if (!changes) return;
    released = releases || passes;
    cell.write = stamp_now(released ? Manner::AtomicRelease : Manner::Atomic, pc);
  });
  if (released) ++grid.now;
}

}  // namespace offstride
