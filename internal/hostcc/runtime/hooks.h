// All that instrumented code calls: the compiler's hooks, the functions of abi.h, and the stand-ins
// for C library functions, to which the build redirects a unit's calls.
#ifndef OFFSTRIDE_HOOKS_H
#define OFFSTRIDE_HOOKS_H

#include "progress.h"

namespace offstride::rt {

constexpr int kMaxPrinted = 16 << 10;  // By printf in one job; the rest is dropped.
inline int printed;
inline Configs configs;

inline void on_thread_leaves() {
  offstride_comparing = false;
  disputes.restore();
  settle();
}

inline void on_divergent_barrier(const Thread& first, const Thread& second) {
  if (values_only) return;
  describe(job.fault, "divergent-barrier", "different barriers", access_by(&first, first.pc), "%s",
           "waits at one barrier while another thread of its block waits at a different one");
  job.fault.other = access_by(&second, second.pc);
  end_job(OFFSTRIDE_WIRE_FAULTED);
}

inline void on_absent_lane(const Thread& reader) {
  if (job.suspect.kind) return;
  describe(job.suspect, "uninitialized", "shuffle from an absent lane", access_by(&reader, reader.pc),
           "takes a value from lane %d, which is not part of the shuffle", reader.source);
}

[[noreturn]] __attribute__((cold, noinline)) inline void fail_wrong_side(const Region& r, Touch t) {
  const Access access = access_to(&r, t.address, t.size, t.write, t.pc);
  if (sched.current) {
    fail("out-of-bounds", "a kernel touches host memory", access, "%s %s, which is in host memory", verb(t.write), r.name);
  }
  fail("crash", "host code touches device memory", access, "host code %s %s, which is in device memory", verb(t.write), r.name);
}

__attribute__((noinline)) inline void launcher_access(Region* r, Touch t) {
  if (!r || r->place == Place::kVariable || r->place == Place::kShared) return;
  if (r->place == Place::kDevice && r->use != Use::kGone) fail_wrong_side(*r, t);
  check_bounds(*r, t.address, t.size, t.write, t.pc);
  if (t.write) launcher_wrote(*r, t.address, t.size, t.pc);
}

// Returns the region of a kernel's access if its cells must be looked at, and else null.
OFFSTRIDE_INLINE Region* check_kernel_access(const Touch& t) {
  if (OFFSTRIDE_UNLIKELY(values_only)) return nullptr;
  Region* r = region_at(t.address);
  if (OFFSTRIDE_UNLIKELY(!r)) {
    if (!in_image(t.address) && !stacks.holds(t.address)) fail_outside(nullptr, t.address, t.size, t.write, t.pc);
    return nullptr;
  }
  check_bounds(*r, t.address, t.size, t.write, t.pc);
  if (OFFSTRIDE_UNLIKELY(r->place == Place::kHost)) fail_wrong_side(*r, t);
  return r->use == Use::kWrite ? r : nullptr;
}

OFFSTRIDE_INLINE void check_access(const Touch& t) {
  if (!sched.current) return launcher_access(region_at(t.address), t);
  disputes.restore();
  if (t.write) settle();
  if (Region* r = check_kernel_access(t)) touch_region(*r, t);
}

// For all but the most common accesses: each copy of check_access takes long to compile.
__attribute__((noinline)) inline void check_any_access(Touch t) { check_access(t); }

inline bool is_free(const Range* ranges, uintptr_t address, size_t size) {
  const Range& range = ranges[slot_of(address)];
  return address >= range.low && address < range.high && size <= range.high - address;
}

// A lock is often dropped by a plain store after a fence.
inline bool unlocks(uintptr_t address) {
  const Region* r = region_at(address);
  if (!r || !r->prepared || address < r->low || address >= r->high) return false;
  const Stamp last = cell_at(*r, address).write;
  return last >= sched.launch_start && last >= r->born && manner_of(last) == kRelease;
}

__attribute__((noinline)) inline void store_release(uintptr_t address, size_t size, uintptr_t pc) {
  check_any_access({address, size, true, kRelease, pc});
  tick();
}

// kSize is 0 if the size is not known. Halves have no quick path, and get code of their own instead.
template <bool kWrite, size_t kSize>
__attribute__((noinline)) void plain_access(uintptr_t address, size_t size, uintptr_t pc) {
  if (kWrite && OFFSTRIDE_UNLIKELY(sched.fenced) && sched.current && unlocks(address)) return store_release(address, size, pc);
  if (kSize == 2) return check_access({address, 2, kWrite, kPlain, pc});
  check_any_access({address, size, kWrite, kPlain, pc});
}

// Most accesses of a word race with nothing, and need only be recorded. Returns false for the rest.
template <bool kWrite>
OFFSTRIDE_INLINE bool quick_access(uintptr_t address, uintptr_t pc) {
  const Region* r = region_at(address);
  Cell* cell = quick_cell(r, address);
  if (!cell) return false;
  const Time epoch = r->born > sched.launch_start ? r->born : sched.launch_start;
  const auto races = [&](Stamp stamp) { return stamp >= epoch && !ordered(stamp); };
  const Stamp last = cell->write, now = sched.clock | sched.current->id;
  if ((last >= r->born && manner_of(last) != kPlain) || races(last)) return false;
  if (kWrite) {
    if (pending_count || races(cell->reads[0]) || races(cell->reads[1]) || !may_write(*r, address)) return false;
    cell->write = now;
    cell->write_pc = pc;
    cell->before = load_bytes(address, 4);
    return true;
  }
  if (last < r->born && r->fresh) return false;
  job.unjudgeable |= last < sched.block_start && r->place != Place::kShared;
  const int which = races(cell->reads[0]);
  cell->reads[which] = now;
  cell->read_pcs[which] = pc;
  return true;
}

// If it gives up half way, the full check does the first words again, to the same effect.
template <bool kWrite>
__attribute__((noinline)) bool quick_words(uintptr_t address, size_t size, uintptr_t pc) {
  for (const uintptr_t end = address + size; address < end; address += 4) {
    if (!quick_access<kWrite>(address, pc)) return false;
  }
  return true;
}

template <bool kWrite, size_t kSize = 0>
OFFSTRIDE_INLINE void hook(const void* pointer, size_t size, uintptr_t pc) {
  const uintptr_t address = address_of(pointer);
  if (kSize == 4 && quick_access<kWrite>(address, pc)) return;
  if (is_free(kWrite ? free_writes : free_reads, address, size) || size == 0) return;
  if (kSize <= 4 || !quick_words<kWrite>(address, size, pc)) plain_access<kWrite, kSize>(address, size, pc);
}

template <size_t kSize>
OFFSTRIDE_INLINE void read_at_site(uintptr_t from_low, Site& site, uintptr_t pc) {
  const uintptr_t address = site.low + from_low;
  if (kSize == 4 && quick_access<false>(address, pc)) return;
  if (!is_free(free_reads, address, kSize)) {
    if (kSize <= 4 || !quick_words<false>(address, kSize, pc)) plain_access<false, kSize>(address, kSize, pc);
    return;
  }
  if (site.starts == 0 && open_site_count == kMaxOpenSites) return;
  if (site.starts == 0) open_sites[open_site_count++] = &site;
  const Range& range = free_reads[slot_of(address)];
  site = {range.low, range.high - range.low - kSize + 1};
}

__attribute__((noinline)) inline void volatile_access(uintptr_t address, size_t size, bool write, uintptr_t pc) {
  if (is_free(write ? free_writes : free_reads, address, size) && stacks.holds(address)) return;
  if (Thread* t = sched.current; t && !progress.in_atomic) {
    if (write && t->polled == address) t->polled = 0;
    if (write || !poll(address, pc)) step_together(pc);
  }
  if (write && sched.current && sched.fenced) return store_release(address, size, pc);
  check_any_access({address, size, write, kVolatile, pc});
}

[[noreturn]] __attribute__((cold)) inline void fail_misaligned(uintptr_t address, size_t alignment, bool write, uintptr_t pc) {
  const Region* r = region_at(address);
  if (r && r->use == Use::kGone) r = nullptr;
  fail("misaligned", noun(write), access_to(r, address, alignment, write, pc),
       "accesses %s through a type that needs %zu-byte alignment, at an address that is %zu past a multiple of %zu",
       r ? r->name : "memory", alignment, address % alignment, alignment);
}

__attribute__((noinline)) inline uint64_t begin_any_atomic(uintptr_t address, int size, Atomic kind, uintptr_t pc) {
  const Touch t = {address, size_t(size), kind != Atomic::kLoad, kAtomic, pc};
  kernel_thread();
  disputes.restore();
  settle();
  if (OFFSTRIDE_UNLIKELY(t.address & (size - 1))) fail_misaligned(t.address, size, t.write, t.pc);
  if (Region* r = check_kernel_access(t)) {
    ensure_prepared(*r, t.address, size);
    const bool fresh = r->fresh;
    // An exchange may be no more than a store.
    if (kind == Atomic::kExchange) r->fresh = false;
    each_cell(*r, t.address, size, [&](Cell& cell, uintptr_t, int) { observe(*r, t, cell); });
    r->fresh = fresh;
    if (r->place != Place::kShared) job.unjudgeable = true;
  }
  progress.in_atomic = true;
  return load_bytes(t.address, size);
}

__attribute__((noinline)) inline void end_any_atomic(uintptr_t address, int size, Atomic kind, uint64_t value, uintptr_t pc) {
  const bool changes = load_bytes(address, size) != value;
  const bool write = changes || kind == Atomic::kExchange;
  const bool releases = write && (kind != Atomic::kUpdate || sched.fenced);
  Region* r = region_at(address);
  if (values_only) r = nullptr;
  if (r && r->use == Use::kWrite) touch_region(*r, {address, size_t(size), write, releases ? kRelease : kAtomic, pc});
  if (changes) store_bytes(address, size, value);
  settle();
  if (releases || (r && write && manner_of(cell_at(*r, address).write) == kRelease)) tick();
  if (!changes) {
    poll(address, pc);
  } else if (sched.current->polled == address) {
    sched.current->polled = 0;
  }
}

// The common atomic is an update of a word that has a value, that this launch has touched only by
// such updates, and that no fence makes a release. It can race with nothing so far, and is recorded
// at once.
uint64_t atomic_begin(const volatile void* pointer, int size, Atomic kind) {
  const uintptr_t address = address_of(pointer), pc = OFFSTRIDE_CALLER;
  // Guessing the region spares the CPU two loads that would each wait for the address.
  static const Region* recent = &dynamic_region;
  const Region* r = recent;
  if (OFFSTRIDE_UNLIKELY(address - r->low >= r->size()) && (r = region_at(address))) recent = r;
  Cell* cell = quick_cell(r, address);
  Thread* t = sched.current;
  if (!cell || size != 4 || kind != Atomic::kUpdate || sched.fenced || pending_count || t->polled == address) {
    return begin_any_atomic(address, size, kind, pc);
  }
  // Whether the word has been updated before is a toss-up, so nothing branches on it.
  const Stamp last = cell->write;
  const Time epoch = r->born > sched.launch_start ? r->born : sched.launch_start;
  const bool updated = last >= epoch, alive = last >= r->born;
  const Manner manner = manner_of(last);
  const bool unusual = (updated & (manner != kAtomic)) | (alive & (manner > kAtomic)) | (r->fresh & !alive) |
                       (cell->reads[0] >= epoch) | (cell->reads[1] >= epoch);
  if (unusual || !may_write(*r, address)) return begin_any_atomic(address, size, kind, pc);
  const uint32_t old = load_bytes(address, 4);
  cell->write = sched.clock | kAtomic | t->id;
  cell->write_pc = pc;
  cell->before = old ^ ((old ^ cell->before) & -uint32_t(updated));
  job.unjudgeable |= r->place != Place::kShared;
  progress.in_atomic = progress.atomic_recorded = true;
  return old;
}

void atomic_end(const volatile void* pointer, int size, Atomic kind, uint64_t value) {
  const uintptr_t address = address_of(pointer);
  progress.in_atomic = false;
  if (!progress.atomic_recorded) return end_any_atomic(address, size, kind, value, OFFSTRIDE_CALLER);
  progress.atomic_recorded = false;
  // An update that changes nothing may be a poll, which the full path takes up if it comes again.
  Thread& t = *sched.current;
  const uintptr_t same = -uintptr_t(load_bytes(address, 4) == value);
  t.polled ^= (t.polled ^ address) & same;
  t.polls &= ~same;
  store_bytes(address, 4, value);
}

void configure(unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x, unsigned block_y, unsigned block_z,
               size_t shared_bytes) {
  if (sched.current) fail(kUnsupported, "", here(OFFSTRIDE_CALLER), "%s", "a launch from inside a kernel");
  configs.push({{grid_x, grid_y, grid_z}, {block_x, block_y, block_z}, shared_bytes, OFFSTRIDE_CALLER});
}

void launch(const char* kernel, void (*thread)(), const void* arguments, size_t size, long max_threads) {
  Config c;
  if (!job.wire || !configs.pop(&c)) {
    fail(kUnsupported, "", here(OFFSTRIDE_CALLER), "the kernel %s when it is called without <<<grid, block>>>", kernel);
  }
  if (const char* limit = broken_limit(c, size, max_threads)) {
    fail("launch-error", limit, here(c.pc),
         "launches %s with a grid of (%u, %u, %u), blocks of (%u, %u, %u) and %zu bytes of dynamic shared memory: %s", kernel,
         c.grid.x, c.grid.y, c.grid.z, c.block.x, c.block.y, c.block.z, c.shared_bytes, limit);
  }
  if (job.partial) end_job(OFFSTRIDE_WIRE_TOO_SLOW);
  ++job.wire->kernels;
  job.unjudgeable = false;
  block_run_count = progress.blocks_begun = 0;
  dynamic_region.high = dynamic_region.dense_high = dynamic_region.low + c.shared_bytes;
  set_free_ranges(true);
  offstride_comparing = true;
  run_grid(kernel, thread, arguments, size, c);
  offstride_comparing = true;
  set_free_ranges(false);
}

// A call that fails ends the job, so there is never an error to fetch.
int last_error(bool) { return kSuccess; }

void* allocate(size_t bytes, Place place) {
  if (bytes > kMaxAllocation * 256) return nullptr;
  return allocate_region(bytes, place, Life::kUntilFreed, nullptr, place == Place::kDevice ? "cudaMalloc memory" : "mapped memory");
}

int release(void* memory) {
  if (!memory) return kSuccess;
  Region* r = slots[slot_of(address_of(memory))];
  if (!r || r->life != Life::kUntilFreed || r->low != address_of(memory)) {
    fail("launch-error", "bad free", here(OFFSTRIDE_CALLER), "%s", "frees memory that it did not allocate, or has freed already");
  }
  close_region(*r);
  return kSuccess;
}

// Checks one side of a cudaMemcpy or cudaMemset.
inline void check_transfer(const void* pointer, size_t bytes, bool write, bool on_device, uintptr_t pc) {
  const uintptr_t address = address_of(pointer);
  Region* r = region_at(address);
  if (job.partial) end_job(OFFSTRIDE_WIRE_TOO_SLOW);
  if (on_device && (r ? r->place == Place::kHost : !in_image(address))) {
    fail("launch-error", "not device memory", access_to(r, address, bytes, write, pc), "passes %s where the runtime needs device memory",
         !pointer ? "a null pointer" : "host memory");
  }
  if (!r) return;
  check_bounds(*r, address, bytes, write, pc);
  if (write) launcher_wrote(*r, address, bytes, pc);
  offstride_fuel -= bytes / 64;
}

void copy(void* to, const void* from, size_t bytes, int direction) {
  if (bytes == 0) return;
  // With unified addressing the runtime forgives a device pointer that is called a host one.
  check_transfer(from, bytes, false, direction == 2 || direction == 3, OFFSTRIDE_CALLER);
  check_transfer(to, bytes, true, direction == 1 || direction == 3, OFFSTRIDE_CALLER);
  memmove(to, from, bytes);
}

void fill(void* to, int byte, size_t bytes) {
  if (bytes == 0) return;
  check_transfer(to, bytes, true, true, OFFSTRIDE_CALLER);
  memset(to, byte, bytes);
}

Place place_of(const void* address) {
  if (const Region* r = region_at(address_of(address))) return r->place;
  return Place::kHost;
}

void trap() { fail("crash", "trap", here(OFFSTRIDE_CALLER), "%s", "executes a trap"); }
void unsupported(const char* what) { fail(kUnsupported, "", here(OFFSTRIDE_CALLER), "%s", what); }

void negative_index(int64_t index) {
  fail("out-of-bounds", "negative index", here(OFFSTRIDE_CALLER), "uses the index %" PRId64 " into a local array", index);
}

// What g++ passes to the handler of -fsanitize=float-cast-overflow.
struct FloatCast {
  struct Type {
    uint16_t kind, info;  // The info of a float is its bits; of an integer, twice their log, and 1 if it is signed.
  };
  const char* file;
  uint32_t line, column;
  const Type *from, *to;
};

// The next 64-bit conversion, if it is of this value, flips these bits first. The assembly rewriter
// knows this layout.
struct alignas(16) Clamp {
  double value;
  alignas(16) uint64_t flips;
};

Clamp clamp asm("offstride_clamp");

// What g++ passes to the handler of -fsanitize=alignment and object-size.
struct TypeMismatch {
  const char* file;
  uint32_t line, column;
  const void* type;
  unsigned char log_alignment, kind;
};

extern "C" {

#define OFFSTRIDE_HOOKS(size)                                                                                       \
  void offstride_read##size(uintptr_t from, Site* site, uintptr_t pc) { read_at_site<size>(from, *site, pc); }      \
  void __tsan_write##size(void* p) { hook<true, size>(p, size, OFFSTRIDE_CALLER); }                                 \
  void __tsan_volatile_read##size(void* p) { volatile_access(address_of(p), size, false, OFFSTRIDE_CALLER); }       \
  void __tsan_volatile_write##size(void* p) { volatile_access(address_of(p), size, true, OFFSTRIDE_CALLER); }
OFFSTRIDE_HOOKS(1)
OFFSTRIDE_HOOKS(2)
OFFSTRIDE_HOOKS(4)
OFFSTRIDE_HOOKS(8)
OFFSTRIDE_HOOKS(16)

void __tsan_read_range(void* p, size_t size) { hook<false>(p, size, OFFSTRIDE_CALLER); }
void __tsan_write_range(void* p, size_t size) { hook<true>(p, size, OFFSTRIDE_CALLER); }
void __tsan_vptr_update(void* p, void*) { hook<true>(p, sizeof p, OFFSTRIDE_CALLER); }
void __tsan_init() {}
void __tsan_atomic_thread_fence(int) { fence(); }
void __tsan_atomic_signal_fence(int) {}

// The compiler's own atomics, which the standard library uses in launchers.
#define OFFSTRIDE_UPDATE(bits, name, result)                                              \
  uint##bits##_t __tsan_atomic##bits##_##name(uint##bits##_t* p, uint##bits##_t v, int) { \
    const uint##bits##_t old = sched.current ? atomic_begin(p, sizeof v, Atomic::kLock) : *p; \
    const uint##bits##_t next = result;                                                   \
    sched.current ? atomic_end(p, sizeof v, Atomic::kLock, next) : void(*p = next);       \
    return old;                                                                           \
  }
#define OFFSTRIDE_COMPARE_EXCHANGE(bits, name)                                                              \
  bool __tsan_atomic##bits##_##name(uint##bits##_t* p, uint##bits##_t* expected, uint##bits##_t v, int, int) { \
    const uint##bits##_t old = sched.current ? atomic_begin(p, sizeof v, Atomic::kLock) : *p;               \
    const bool equal = old == *expected;                                                                    \
    *expected = old;                                                                                        \
    sched.current ? atomic_end(p, sizeof v, Atomic::kLock, equal ? v : old) : void(*p = equal ? v : old);   \
    return equal;                                                                                           \
  }
#define OFFSTRIDE_ATOMICS(bits)                                                \
  OFFSTRIDE_UPDATE(bits, store, v)                                             \
  OFFSTRIDE_UPDATE(bits, exchange, v)                                          \
  OFFSTRIDE_UPDATE(bits, fetch_add, old + v)                                   \
  OFFSTRIDE_UPDATE(bits, fetch_sub, old - v)                                   \
  OFFSTRIDE_UPDATE(bits, fetch_and, old & v)                                   \
  OFFSTRIDE_UPDATE(bits, fetch_or, old | v)                                    \
  OFFSTRIDE_UPDATE(bits, fetch_xor, old ^ v)                                   \
  OFFSTRIDE_COMPARE_EXCHANGE(bits, compare_exchange_strong)                    \
  OFFSTRIDE_COMPARE_EXCHANGE(bits, compare_exchange_weak)                      \
  uint##bits##_t __tsan_atomic##bits##_load(uint##bits##_t* p, int) {          \
    volatile_access(address_of(p), sizeof *p, false, OFFSTRIDE_CALLER);        \
    return *p;                                                                 \
  }
OFFSTRIDE_ATOMICS(8)
OFFSTRIDE_ATOMICS(16)
OFFSTRIDE_ATOMICS(32)
OFFSTRIDE_ATOMICS(64)

void __ubsan_handle_type_mismatch_v1(const TypeMismatch* check, uintptr_t address) {
  if (!sched.current || values_only) return;
  const bool write = check->kind == 1;
  if (check->log_alignment > 0) {
    // A GPU keeps most locals in registers, where alignment means nothing.
    if (!stacks.holds(address)) fail_misaligned(address, size_t{1} << check->log_alignment, write, OFFSTRIDE_CALLER);
    return;
  }
  const Region* r = region_at(address);
  if (r && (address < r->low || address >= r->high)) return;  // The access's own hook says it better.
  fail("out-of-bounds", noun(write), access_to(nullptr, address, 0, write, OFFSTRIDE_CALLER), "%s outside the bounds of %s",
       verb(write), stacks.holds(address) ? "a local array" : "a shared or constant array");
}

// x86 makes an unsigned integer by way of a signed 64-bit one, so only g++'s check knows which is meant.
void __ubsan_handle_float_cast_overflow(const FloatCast* cast, uint64_t bits) {
  constexpr uint16_t kUnsigned32 = 2 * 5, kUnsigned64 = 2 * 6;
  if (!sched.current || cast->from->info > 64) return;
  const double value = cast->from->info == 32 ? __builtin_bit_cast(float, uint32_t(bits)) : __builtin_bit_cast(double, bits);
  if (cast->to->info == kUnsigned32 || (cast->to->info == kUnsigned64 && value < 0)) {
    clamp = {value, __builtin_bit_cast(uint64_t, value) ^ __builtin_bit_cast(uint64_t, value < 0 ? 0.0 : double(UINT32_MAX))};
  }
}

// Called at the end of each round of a loop with volatile accesses, so that no lane gets a round ahead.
void offstride_converge() {
  if (sched.current && !progress.in_atomic) step_together(OFFSTRIDE_CALLER);
}

void offstride_compare_values_only() { values_only = true; }

void offstride_refuel() { refuel(OFFSTRIDE_CALLER); }

#define OFFSTRIDE_COMPARES(size, type)                                                                            \
  void __sanitizer_cov_trace_cmp##size(type a, type b) { note_compare(a, b, false, OFFSTRIDE_CALLER); }           \
  void __sanitizer_cov_trace_const_cmp##size(type a, type b) { note_compare(b, a, true, OFFSTRIDE_CALLER); }
OFFSTRIDE_COMPARES(4, int32_t)
OFFSTRIDE_COMPARES(8, int64_t)

void __sanitizer_cov_trace_switch(int64_t value, const int64_t* cases) {
  for (int64_t i = 0; i < cases[0] && i < 16; ++i) note_compare(value, cases[2 + i], true, OFFSTRIDE_CALLER + i);
}

void* offstride_memmove(void* to, const void* from, size_t size) {
  hook<true>(to, size, OFFSTRIDE_CALLER);
  hook<false>(from, size, OFFSTRIDE_CALLER);  // Last, so that a false value is still there to be copied.
  return memmove(to, from, size);
}

void* offstride_memcpy(void* to, const void* from, size_t size) __attribute__((alias("offstride_memmove")));

void* offstride_memset(void* to, int byte, size_t size) {
  hook<true>(to, size, OFFSTRIDE_CALLER);
  return memset(to, byte, size);
}

void* offstride_malloc(size_t size) {
  return sched.current ? allocate_region(size, Place::kDevice, Life::kStep, nullptr, "memory from the device heap") : malloc(size);
}

void offstride_free(void* memory) {
  Region* r = slots[slot_of(address_of(memory))];
  if (!r) return free(memory);
  if (r->life == Life::kStep) close_region(*r);
}

int offstride_printf(const char* format, ...) {
  if (printed > kMaxPrinted) return 0;
  va_list arguments;
  va_start(arguments, format);
  const int length = vprintf(format, arguments);
  va_end(arguments);
  printed += length > 0 ? length : 1;
  return length;
}

void offstride_assert_fail(const char* condition, const char*, unsigned, const char*) {
  fail("crash", "assertion", here(OFFSTRIDE_CALLER), "the assertion `%s` fails", condition);
}

}  // extern "C"

}  // namespace offstride::rt

#endif
