// What compiled kernels and the runtime know of each other.
#pragma once

#include <stddef.h>
#include <stdint.h>

namespace offstride {

enum class Atomic { Load, Store, Add, Exchange, Min, Max, And, Or, Xor, Nand, Increment, Decrement, CompareSwap };
enum class Number { Unsigned, Signed, Float, Bfloat };
// What the lanes of a warp do together. Shuffle's operand is the lane to read, and Active gives the
// lanes that came.
enum class Collective { Sync, Shuffle, Ballot, Match, Active };
enum class Rounding { Nearest, Zero, Up, Down };
// Who may touch an allocation.
enum class Side { Device, Host, Both };

struct Extent3 {
  unsigned x, y, z;
};

// What a barrier tells the threads that waited at it.
struct Tally {
  int arrived, agreed;
};

// As a mask: whichever lanes reach this place together.
constexpr uint64_t kConverged = 0;
constexpr size_t kMaxArguments = 32768;
// Unused bytes on either side of dynamic shared memory, in which an overrun is recognized.
constexpr size_t kSharedMargin = 1 << 18;

}  // namespace offstride

extern "C" {

void offstride_configure(offstride::Extent3 grid, offstride::Extent3 block, size_t shared_bytes);
// Runs the grid that was configured last. Each thread is one call of thread_main.
void offstride_run(const char* kernel, int64_t max_threads, const void* arguments, size_t size, void (*thread_main)());
void offstride_allow_shared(int bytes);
int offstride_last_error(bool clear);

// Site tells barriers apart: the compiler may copy one call to several addresses.
offstride::Tally offstride_barrier(int site, int predicate) noexcept;
uint64_t offstride_collective(offstride::Collective what, uint64_t mask, uint64_t value, int operand) noexcept;
int offstride_lane() noexcept __attribute__((const));
void offstride_fence() noexcept;
// Returns the old value. Values travel as their bits.
uint64_t offstride_atomic(const volatile void* address, size_t size, offstride::Atomic what, offstride::Number type,
                          uint64_t value, uint64_t expected) noexcept;
uint64_t offstride_clock() noexcept;

void* offstride_allocate(size_t bytes, offstride::Side side);
void offstride_free(void* address);
// Copies and fills as the CUDA runtime does, on behalf of the launcher.
void offstride_copy(void* to, const void* from, size_t bytes);
void offstride_fill(void* to, int byte, size_t bytes);

[[noreturn]] void offstride_trap() noexcept;
[[noreturn]] void offstride_unsupported(const char* what) noexcept;

float offstride_from_half(uint16_t bits) noexcept __attribute__((const));
float offstride_from_bfloat(uint16_t bits) noexcept __attribute__((const));
uint16_t offstride_to_half(double value, offstride::Rounding) noexcept __attribute__((const));
uint16_t offstride_to_bfloat(double value, offstride::Rounding) noexcept __attribute__((const));
}
