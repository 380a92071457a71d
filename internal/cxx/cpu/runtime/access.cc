// The hooks that the compiler calls before each access, and the rules for who may touch what.
#include <stdlib.h>

#include "memory.h"
#include "numbers.h"

namespace offstride {
namespace {

struct Request {
  uintptr_t address;
  size_t size;
  bool write;
  uintptr_t pc;
};

[[noreturn]] __attribute__((cold, noinline)) void refuse(const char* kind, const char* cause, const Region* region,
                                                         const Request& request, const char* where) {
  Access access = access_here(request.pc);
  access.region = region, access.address = request.address, access.size = request.size, access.write = request.write;
  Text<500> detail;
  OFFSTRIDE_APPEND(detail, "%s %zu byte%s ", request.write ? "writes" : "reads", request.size, request.size == 1 ? "" : "s");
  if (region) OFFSTRIDE_APPEND(detail, "at byte %zu of %s, ", request.address - region->begin, name_of(*region).bytes);
  OFFSTRIDE_APPEND(detail, "%s", where);
  fail(kind, cause, detail.bytes, access);
}

bool on_own_stack(uintptr_t address) { return address - grid.stack_low < grid.stack_size; }

bool owned(const Region& region, size_t offset, size_t size) {
  if (!region.writable || offset < region.first_owned || offset + size > region.end_owned) return false;
  for (size_t at = offset >> region.shift << region.shift; region.gapped && at < offset + size; at += size_t{1} << region.shift)
    if (region.cell(at).owned != step_began) return false;
  return true;
}

// Reports whether the access is to an aligned word that holds a narrower element that may be written.
// That is how code updates such an element atomically, wherever the rest of the word lies.
bool is_word_around_element(const Region& region, uintptr_t address, size_t size) {
  if (size != 4 || address % 4 != 0 || (region.space == Space::Buffer && region.shift >= 2)) return false;
  for (uintptr_t byte = address; byte < address + size; ++byte)
    if (region.holds(byte, 1) && owned(region, byte - region.begin, 1)) return true;
  return false;
}

// Returns the region that an access is meant for, or null for memory that is not checked. By_runtime
// is for cudaMemcpy and its like, which may touch both sides.
__attribute__((always_inline)) inline Region* find_region(const Request& request, bool by_runtime) {
  Region* region = &slot_of(request.address);
  if (region->space != Space::Unused && request.address >> kSlotBits < kSlotCount) {
    if (OFFSTRIDE_UNLIKELY(!region->given)) fail_outside(region, request.address, request.size, request.write, request.pc);
    if (OFFSTRIDE_UNLIKELY(region->side == (grid.kernel ? Side::Host : Side::Device)) && !by_runtime)
      refuse(grid.kernel ? "out-of-bounds" : "crash", grid.kernel ? "host memory" : "device memory", region, request,
             grid.kernel ? "which is host memory" : "which is device memory, from host code");
    return region;
  }
  if (!grid.kernel) return nullptr;
  if ((region = shared_near(request.address))) return region;
  const uintptr_t image = reinterpret_cast<uintptr_t>(__executable_start);
  if (request.address - image < reinterpret_cast<uintptr_t>(_end) - image) {
    region = request.address < reinterpret_cast<uintptr_t>(__data_start) ? nullptr : variable_at(request.address);
    job.kept_state |= request.write;
    return region;
  }
  if (!job.kernel_heap) fail_outside(nullptr, request.address, request.size, request.write, request.pc);
  return nullptr;
}

__attribute__((noinline, cold)) void note_watched(const Region& region, const Request& request) {
  Access access = access_here(request.pc);
  access.region = &region, access.address = request.address, access.size = request.size, access.write = true;
  note_writer(access);
}

__attribute__((always_inline)) inline void check_writable(const Region& region, const Request& request) {
  if (OFFSTRIDE_UNLIKELY(!region.holds(request.address, request.size)))
    fail_outside(&region, request.address, request.size, true, request.pc);
  if (OFFSTRIDE_UNLIKELY(!owned(region, request.address - region.begin, request.size)))
    refuse("stray-write", region.writable ? "gap" : "input", &region, request,
           region.writable ? "which is no element of the output" : "which it may only read");
  if (OFFSTRIDE_UNLIKELY(job.watched - request.address < request.size)) note_watched(region, request);
}

__attribute__((noinline)) void check_read(uintptr_t address, size_t size, uintptr_t pc, Manner manner, bool by_runtime) {
  Region* region = find_region({address, size, false, pc}, by_runtime);
  if (!region) return;
  if (OFFSTRIDE_UNLIKELY(!region->holds(address, size))) {
    if (!is_word_around_element(*region, address, size)) fail_outside(region, address, size, false, pc);
    return;
  }
  if (!region->writable) return;
  job.read_output |= region->space != Space::Shared;
  record_read(*region, address, size, manner, pc);
}

__attribute__((noinline)) void check_store(uintptr_t address, size_t size, uintptr_t pc, Manner manner, bool by_runtime) {
  const Request request{address, size, true, pc};
  Region* region = find_region(request, by_runtime);
  if (!region) return;
  check_writable(*region, request);
  record_write(*region, address, size, manner, pc);
}

__attribute__((always_inline)) inline void on_read(const volatile void* pointer, size_t size, uintptr_t pc) {
  const uintptr_t address = reinterpret_cast<uintptr_t>(pointer);
  const Region& region = slot_of(address);
  const size_t offset = address - region.begin;
  if (offset < region.unwatched && size <= region.unwatched - offset && grid.kernel) return;
  if (!on_own_stack(address)) check_read(address, size, pc, Manner::Plain, false);
}

__attribute__((always_inline)) inline void on_write(const volatile void* pointer, size_t size, uintptr_t pc) {
  const uintptr_t address = reinterpret_cast<uintptr_t>(pointer);
  if (!on_own_stack(address)) check_store(address, size, pc, Manner::Plain, false);
}

// Volatile accesses are where code relies on the lanes of a warp running in lockstep.
void on_volatile(const void* pointer, size_t size, bool write, uintptr_t pc) {
  const uintptr_t address = reinterpret_cast<uintptr_t>(pointer);
  if (on_own_stack(address)) return;
  if (grid.kernel) {
    if (write) grid.current->polls = 0;
    else note_poll(address);
    park(pc);
  }
  (write ? check_store : check_read)(address, size, pc, Manner::Volatile, false);
}

// A word around a narrow element: only the bytes that change must be the kernel's own.
void check_partial_word(Region& region, const Request& request, uint64_t changed) {
  for (size_t byte = 0; byte < request.size; ++byte) {
    if ((changed >> 8 * byte & 0xff) == 0) continue;
    check_writable(region, {request.address + byte, 1, true, request.pc});
    record_atomic(region, request.address + byte, 1, true, false, request.pc);
  }
}

uint64_t on_atomic(const volatile void* pointer, size_t size, Atomic what, Number type, uint64_t value, uint64_t expected,
                   uintptr_t pc) {
  const Request request{reinterpret_cast<uintptr_t>(pointer), size, what != Atomic::Load, pc};
  if (grid.kernel && grid.current->polls > kSpinning) park(pc);
  settle_write();
  Region* region = on_own_stack(request.address) ? nullptr : find_region(request, false);
  bool partial = false;
  if (region) {
    const bool inside = region->holds(request.address, size);
    partial = (!inside || region->shift < 2) && is_word_around_element(*region, request.address, size);
    if (!inside && !partial) fail_outside(region, request.address, size, request.write, pc);
    if (request.address & (size - 1)) refuse("misaligned", "atomic", region, request, "which is not aligned for an atomic of that size");
    if (!partial && request.write) check_writable(*region, request);
    job.read_output |= region->writable && region->space != Space::Shared;
  }
  uint64_t old = 0;
  copy_small(&old, const_cast<void*>(pointer), size);
  const uint64_t updated = apply_atomic(old, size, what, type, value, expected);
  const bool locks = what == Atomic::CompareSwap || what == Atomic::Exchange || what == Atomic::Store;
  if (partial) check_partial_word(*region, request, old ^ updated);
  else if (region && region->writable)
    record_atomic(*region, request.address, size, updated != old || what == Atomic::Store, locks || grid.fenced, pc);
  if (updated != old) copy_small(const_cast<void*>(pointer), &updated, size);
  if (grid.kernel && updated == old) note_poll(request.address);
  if (grid.kernel && updated != old) grid.current->polls = 0;
  return old;
}

void* move_bytes(void* to, const void* from, size_t size, uintptr_t pc, bool by_runtime) {
  if (size == 0) return to;
  const uintptr_t source = reinterpret_cast<uintptr_t>(from), target = reinterpret_cast<uintptr_t>(to);
  if (!on_own_stack(source) && from != offstride_arguments) check_read(source, size, pc, Manner::Plain, by_runtime);
  if (!on_own_stack(target)) check_store(target, size, pc, Manner::Plain, by_runtime);
  return memmove(to, from, size);
}

void* fill_bytes(void* to, int byte, size_t size, uintptr_t pc, bool by_runtime) {
  const uintptr_t target = reinterpret_cast<uintptr_t>(to);
  if (size > 0 && !on_own_stack(target)) check_store(target, size, pc, Manner::Plain, by_runtime);
  return memset(to, byte, size);
}

// What -fsanitize=alignment and object-size say of the access that they refuse.
struct TypeMismatch {
  const char* file;
  uint32_t line, column;
  const void* type;
  uint8_t alignment_bits, use;
};

}  // namespace

void fail_outside(const Region* region, uintptr_t address, size_t size, bool write, uintptr_t pc) {
  const Request request{address, size, write, pc};
  const char* cause = write ? "write" : "read";
  if (!region && address < 1 << 22) refuse("out-of-bounds", cause, nullptr, request, "through a null pointer");
  if (!region) refuse("out-of-bounds", cause, nullptr, request, "of host memory, or at an address that is in no buffer");
  if (region->space == Space::Freed) refuse("out-of-bounds", cause, nullptr, request, "of memory that has been freed");
  if (!region->given) refuse("out-of-bounds", cause, nullptr, request, "far outside every buffer that it was given");
  Access access = access_here(pc);
  access.region = region, access.address = address, access.size = size, access.write = write;
  Text<500> detail;
  OFFSTRIDE_APPEND(detail, "%ss %zu byte%s ", cause, size, size == 1 ? "" : "s");
  const uintptr_t end = region->begin + region->size;
  if (address < region->begin) OFFSTRIDE_APPEND(detail, "at %zu bytes before the start", region->begin - address);
  else if (address > end) OFFSTRIDE_APPEND(detail, "at %zu bytes past the end", address - end);
  else OFFSTRIDE_APPEND(detail, "%s the end", address == end ? "just past" : "across");
  OFFSTRIDE_APPEND(detail, " of %s, which has %zu bytes", name_of(*region).bytes, region->size);
  fail("out-of-bounds", cause, detail.bytes, access);
}

}  // namespace offstride

using namespace offstride;

extern "C" {

#define OFFSTRIDE_ACCESS_HOOKS(size)                                                               \
  void __tsan_read##size(void* p) { on_read(p, size, OFFSTRIDE_CALLER); }                          \
  void __tsan_write##size(void* p) { on_write(p, size, OFFSTRIDE_CALLER); }                        \
  void __tsan_volatile_read##size(void* p) { on_volatile(p, size, false, OFFSTRIDE_CALLER); }      \
  void __tsan_volatile_write##size(void* p) { on_volatile(p, size, true, OFFSTRIDE_CALLER); }
OFFSTRIDE_ACCESS_HOOKS(1)
OFFSTRIDE_ACCESS_HOOKS(2)
OFFSTRIDE_ACCESS_HOOKS(4)
OFFSTRIDE_ACCESS_HOOKS(8)
OFFSTRIDE_ACCESS_HOOKS(16)

void __tsan_init() {}
void __tsan_vptr_update(void*, void*) {}
void __tsan_read_range(void* p, long size) { on_read(p, size, OFFSTRIDE_CALLER); }
void __tsan_write_range(void* p, long size) { on_write(p, size, OFFSTRIDE_CALLER); }
void __tsan_atomic_thread_fence(int) { offstride_fence(); }
void __tsan_atomic_signal_fence(int) {}

// The compiler's own atomics, which std::atomic and guarded statics use.
#define OFFSTRIDE_UPDATE_HOOK(bits, name, what, operand)                                           \
  uint##bits##_t __tsan_atomic##bits##_##name(volatile void* p, uint##bits##_t value, int) {       \
    return on_atomic(p, bits / 8, Atomic::what, Number::Unsigned, uint##bits##_t(operand), 0, OFFSTRIDE_CALLER); \
  }
#define OFFSTRIDE_SWAP_HOOK(bits, name)                                                            \
  bool __tsan_atomic##bits##_##name(volatile void* p, void* expected, uint##bits##_t value, int, int) { \
    uint##bits##_t &seen = *static_cast<uint##bits##_t*>(expected), wanted = seen;                 \
    seen = on_atomic(p, bits / 8, Atomic::CompareSwap, Number::Unsigned, value, wanted, OFFSTRIDE_CALLER); \
    return seen == wanted;                                                                         \
  }
#define OFFSTRIDE_ATOMIC_HOOKS(bits)                                                               \
  uint##bits##_t __tsan_atomic##bits##_load(const volatile void* p, int) {                         \
    return on_atomic(p, bits / 8, Atomic::Load, Number::Unsigned, 0, 0, OFFSTRIDE_CALLER);         \
  }                                                                                                \
  void __tsan_atomic##bits##_store(volatile void* p, uint##bits##_t value, int) {                  \
    on_atomic(p, bits / 8, Atomic::Store, Number::Unsigned, value, 0, OFFSTRIDE_CALLER);           \
  }                                                                                                \
  OFFSTRIDE_UPDATE_HOOK(bits, exchange, Exchange, value)                                           \
  OFFSTRIDE_UPDATE_HOOK(bits, fetch_add, Add, value)                                               \
  OFFSTRIDE_UPDATE_HOOK(bits, fetch_sub, Add, -value)                                              \
  OFFSTRIDE_UPDATE_HOOK(bits, fetch_and, And, value)                                               \
  OFFSTRIDE_UPDATE_HOOK(bits, fetch_or, Or, value)                                                 \
  OFFSTRIDE_UPDATE_HOOK(bits, fetch_xor, Xor, value)                                               \
  OFFSTRIDE_UPDATE_HOOK(bits, fetch_nand, Nand, value)                                             \
  OFFSTRIDE_SWAP_HOOK(bits, compare_exchange_strong)                                               \
  OFFSTRIDE_SWAP_HOOK(bits, compare_exchange_weak)
OFFSTRIDE_ATOMIC_HOOKS(8)
OFFSTRIDE_ATOMIC_HOOKS(16)
OFFSTRIDE_ATOMIC_HOOKS(32)
OFFSTRIDE_ATOMIC_HOOKS(64)

void __ubsan_handle_type_mismatch_v1(void* data, void* pointer) {
  if (!grid.kernel) return;
  const TypeMismatch& mismatch = *static_cast<TypeMismatch*>(data);
  const uintptr_t address = reinterpret_cast<uintptr_t>(pointer);
  const Request request{address, size_t{1} << mismatch.alignment_bits, mismatch.use == 1, OFFSTRIDE_CALLER};
  const Region* region = slot_of(address).given ? &slot_of(address) : shared_near(address);
  if (address % request.size != 0) {
    // A GPU's compiler aligns local arrays and variables as their uses need.
    if (!region) return;
    Text<100> why;
    OFFSTRIDE_APPEND(why, "whose address is no multiple of %zu", request.size);
    refuse("misaligned", "access", region, request, why.bytes);
  }
  if (region && region->space == Space::Shared && !region->holds(address, 1)) fail_outside(region, address, request.size, request.write, request.pc);
  if (region) return;  // The access itself is checked next.
  Access access = access_here(request.pc);
  access.write = request.write;
  Text<100> detail;
  OFFSTRIDE_APPEND(detail, "%s outside a %s array", request.write ? "writes" : "reads", on_own_stack(address) ? "local" : "local, constant or __device__");
  fail("out-of-bounds", request.write ? "write" : "read", detail.bytes, access);
}

// A unit's calls of the C library are renamed to these.
void* offstride_memcpy(void* to, const void* from, size_t size) { return move_bytes(to, from, size, OFFSTRIDE_CALLER, false); }
void* offstride_memmove(void* to, const void* from, size_t size) { return move_bytes(to, from, size, OFFSTRIDE_CALLER, false); }
void* offstride_memset(void* to, int byte, size_t size) { return fill_bytes(to, byte, size, OFFSTRIDE_CALLER, false); }

void* offstride_malloc(size_t size) {
  job.kernel_heap |= grid.kernel != nullptr;
  return malloc(size);
}

void* offstride__Znwm(size_t size) {
  job.kernel_heap |= grid.kernel != nullptr;
  return operator new(size);
}

void* offstride__Znam(size_t size) { return offstride__Znwm(size); }
}

uint64_t offstride_atomic(const volatile void* address, size_t size, Atomic what, Number type, uint64_t value,
                          uint64_t expected) noexcept {
  return on_atomic(address, size, what, type, value, expected, OFFSTRIDE_CALLER);
}

void offstride_copy(void* to, const void* from, size_t bytes) {
  if (job.partial) end_job(OFFSTRIDE_WIRE_TOO_SLOW);
  move_bytes(to, from, bytes, OFFSTRIDE_CALLER, true);
  settle_write();
}

void offstride_fill(void* to, int byte, size_t bytes) {
  fill_bytes(to, byte, bytes, OFFSTRIDE_CALLER, true);
  settle_write();
}
