// Buffers and allocations: where they lie, and which of their bytes a step may write.
#include "memory.h"

#include <stdlib.h>

namespace offstride {

Region slots[kSlotCount];
uint32_t step_began;

namespace {

constexpr int kBufferSlots = 128, kAllocationSlots = 128;
constexpr size_t kSlotSize = size_t{1} << kSlotBits, kWindowOffset = kSlotSize / 8 * 3;
constexpr size_t kPage = 4096, kAlignment = 256;
// A region larger than this gives its pages back when it is done with.
constexpr size_t kKeptBytes = 2 << 20;
constexpr size_t kLargestAllocation = size_t{1} << 30;
constexpr int kAnonymous = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;

Region *buffer_slots, *allocation_slots;
int allocation_slots_used;

template <class Record>
Record* records(int64_t at) {
  return OFFSTRIDE_WIRE_AT(&job.wire, Record, at);
}

// Puts a region of the size against one of the unmapped pages around its window.
void place(Region& region, size_t size, size_t slack, bool guard_start) {
  if (size + slack > region.window.size || region.window.size == 0) {
    size_t wanted = 1 << 20;
    while (wanted < size + slack) wanted += wanted < kSlotSize / 4 ? wanted : kPage;
    char* start = reinterpret_cast<char*>((&region - slots) * kSlotSize + kWindowOffset);
    if (mmap(start, wanted, PROT_READ | PROT_WRITE, kAnonymous | MAP_FIXED, -1, 0) == MAP_FAILED) out_of_memory("a buffer");
    madvise(start, wanted, MADV_NOHUGEPAGE);
    region.window = {start, wanted};
  }
  char* begin = region.window.bytes + (guard_start ? slack : region.window.size - slack - size);
  memset(guard_start ? region.window.bytes : begin + size, job.dirt, slack);
  region.begin = reinterpret_cast<uintptr_t>(begin);
  region.size = size;
  region.born = ++grid.now;
  region.unwatched = 0;
  region.given = region.writable = region.gapped = false;
}

void vacate(Region& region, Space space) {
  if (region.size > kKeptBytes) {
    region.window.release();
    region.cells.release();
    region.byte_cells.release();
  }
  region.space = space;
  region.unwatched = 0;
  region.given = region.writable = false;
}

void reserve_cells(Region& region) { region.cells.reserve(((region.size >> region.shift) + 1) * sizeof(Cell)); }

// Gives the bytes that a view spans, and reports whether its elements fill them.
bool span_of(const offstride_wire_operand& view, size_t* first, size_t* end) {
  int64_t low = 0, high = 0;
  for (int axis = 0; axis < view.rank; ++axis) (view.stride[axis] < 0 ? low : high) += (view.shape[axis] - 1) * view.stride[axis];
  *first = view.offset + low * view.elem_size;
  *end = view.offset + (high + 1) * view.elem_size;
  int64_t filled = 1;
  for (int pass = 0; pass < view.rank; ++pass)
    for (int axis = 0; axis < view.rank; ++axis)
      if (labs(view.stride[axis]) == filled) filled *= view.shape[axis];
  return filled == high - low + 1;
}

void mark_owned(Region& region, const offstride_wire_operand& view, int axis, int64_t offset) {
  const bool last = axis >= view.rank - 1;
  const int64_t count = view.rank == 0 ? 1 : view.shape[axis], step = view.stride[axis] * view.elem_size;
  for (int64_t i = 0; i < count; ++i, offset += step) {
    if (!last) mark_owned(region, view, axis + 1, offset);
    for (int64_t byte = 0; last && byte < view.elem_size; byte += int64_t{1} << region.shift)
      region.cell(offset + byte).owned = step_began;
  }
}

void allow_writes(Region& region, const offstride_wire_operand& view) {
  size_t first, end;
  const bool dense = span_of(view, &first, &end);
  if (region.writable) {
    region.gapped = true;
    if (first < region.first_owned) region.first_owned = first;
    if (end > region.end_owned) region.end_owned = end;
    return;
  }
  reserve_cells(region);
  region.writable = true;
  region.gapped = !dense;
  region.first_owned = first, region.end_owned = end;
}

}  // namespace

void Pages::reserve(size_t wanted) {
  if (wanted <= size) return;
  if (bytes) munmap(bytes, size);
  size = (wanted + wanted / 2 + 16 * kPage) & ~(kPage - 1);
  bytes = static_cast<char*>(mmap(nullptr, size, PROT_READ | PROT_WRITE, kAnonymous, -1, 0));
  if (bytes == MAP_FAILED) out_of_memory("the history of a buffer");
  madvise(bytes, size, MADV_NOHUGEPAGE);
}

void Pages::release() {
  if (bytes) madvise(bytes, size, MADV_DONTNEED);
}

void set_up_slots() {
  void* area = mmap(nullptr, (kBufferSlots + kAllocationSlots + 1) * kSlotSize, PROT_NONE, kAnonymous, -1, 0);
  if (area == MAP_FAILED)
    give_up("the host device cannot reserve its address space, which takes no memory: lift the limit with `ulimit -v unlimited`");
  buffer_slots = &slot_of(reinterpret_cast<uintptr_t>(area) + kSlotSize - 1);
  allocation_slots = buffer_slots + kBufferSlots;
}

void load_buffers() {
  const offstride_wire_job& record = *job.record;
  for (int number = 0; number < record.buffer_count; ++number) {
    const offstride_wire_buffer& buffer = records<offstride_wire_buffer>(record.buffers_at)[number];
    Region& region = buffer_slots[number];
    place(region, buffer.size, buffer.slack, buffer.guard_start);
    region.space = Space::Buffer;
    region.side = buffer.on_host ? Side::Host : Side::Device;
    region.fresh = buffer.fresh;
    region.shift = 3;
    region.buffer = number;
    region.name = records<char>(buffer.name_at);
    const auto* extents = records<offstride_wire_extent>(buffer.extents_at);
    for (int64_t i = 0; i < buffer.extent_count; ++i)
      memcpy(buffer_start(number) + extents[i].offset, records<char>(extents[i].data_at), extents[i].size);
  }
  for (int64_t number = 0; number < record.step_count; ++number) {
    const offstride_wire_step& step = records<offstride_wire_step>(record.steps_at)[number];
    const auto* views = records<offstride_wire_operand>(step.operands_at);
    for (const auto* view = views; view < views + step.operand_count; ++view) {
      if (view->buffer < 0) continue;
      int& shift = buffer_slots[view->buffer].shift;
      shift = __builtin_ctzll(view->elem_size | view->offset | 1 << shift);
    }
  }
  job.watched = record.watch_buffer < 0 ? 0 : buffer_slots[record.watch_buffer].begin + record.watch_offset;
}

char* buffer_start(int64_t buffer) { return reinterpret_cast<char*>(buffer_slots[buffer].begin); }

void begin_step(const offstride_wire_step& step) {
  step_began = ++grid.now;
  for (Region* region = buffer_slots; region < buffer_slots + job.record->buffer_count; ++region)
    region->given = region->writable = region->gapped = false, region->unwatched = 0;
  const auto *views = records<offstride_wire_operand>(step.operands_at), *end = views + step.operand_count;
  for (const auto* view = views; view < end; ++view) {
    if (view->buffer < 0) continue;
    buffer_slots[view->buffer].given = true;
    if (view->writable && view->numel > 0) allow_writes(buffer_slots[view->buffer], *view);
  }
  for (const auto* view = views; view < end; ++view) {
    if (view->buffer < 0) continue;
    Region& region = buffer_slots[view->buffer];
    if (region.gapped && view->writable && view->numel > 0) mark_owned(region, *view, 0, view->offset);
    if (!region.writable && region.side == Side::Device) region.unwatched = region.size;
  }
}

void* allocate(size_t bytes, Space space, Side side, const char* name, const void* contents) {
  Region* region = allocation_slots;
  while (region < allocation_slots + allocation_slots_used && region->space != Space::Freed) ++region;
  if (bytes >> 62) fail("launch-error", "negative allocation", "allocates a negative number of bytes", access_here(0));
  if (bytes > kLargestAllocation || region == allocation_slots + kAllocationSlots) end_job(OFFSTRIDE_WIRE_TOO_SLOW);
  if (region == allocation_slots + allocation_slots_used) ++allocation_slots_used;
  place(*region, bytes, -bytes % kAlignment, false);
  region->space = space;
  region->side = side;
  region->given = region->writable = true;
  region->fresh = !contents;
  region->shift = 2;
  region->buffer = -1;
  region->first_owned = 0, region->end_owned = bytes;
  region->name = name;
  reserve_cells(*region);
  void* start = reinterpret_cast<void*>(region->begin);
  return contents ? memcpy(start, contents, bytes) : memset(start, job.dirt, bytes);
}

void end_step() {
  for (Region* region = allocation_slots; region < allocation_slots + allocation_slots_used; ++region)
    if (region->space == Space::Workspace) vacate(*region, Space::Freed);
}

void unload_buffers(bool keep) {
  for (int number = 0; number < job.record->buffer_count; ++number) {
    const offstride_wire_buffer& buffer = records<offstride_wire_buffer>(job.record->buffers_at)[number];
    const auto* extents = records<offstride_wire_extent>(buffer.extents_at);
    for (int64_t i = 0; keep && buffer.writable && i < buffer.extent_count; ++i)
      memcpy(records<char>(extents[i].data_at), buffer_start(number) + extents[i].offset, extents[i].size);
    vacate(buffer_slots[number], Space::Unused);
  }
}

int live_allocations() {
  int count = 0;
  for (int i = 0; i < allocation_slots_used; ++i) count += allocation_slots[i].space == Space::Allocation;
  return count;
}

}  // namespace offstride

using namespace offstride;

void* offstride_allocate(size_t bytes, Side side) {
  return allocate(bytes, Space::Allocation, side, side == Side::Device ? "memory from cudaMalloc" : "pinned or managed memory", nullptr);
}

void offstride_free(void* address) {
  if (!address) return;
  settle_write();
  Region& region = slot_of(reinterpret_cast<uintptr_t>(address));
  if (region.space != Space::Allocation || region.begin != reinterpret_cast<uintptr_t>(address))
    fail("launch-error", "invalid free", "frees memory that cudaMalloc did not give it, or that it has freed already",
         access_here(OFFSTRIDE_CALLER));
  vacate(region, Space::Freed);
}
