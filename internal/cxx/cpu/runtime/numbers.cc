// Arithmetic that x86 lacks: 16-bit floats, atomic operations, and division by zero.
#include "numbers.h"

#include <string.h>

#include "schedule.h"

namespace offstride {
namespace {

template <class To, class From>
To bits_as(From from) {
  To to;
  memcpy(&to, &from, sizeof to);
  return to;
}

// Rounds once, to a 16-bit format with so many bits of fraction.
template <int kFraction>
uint16_t narrow(double value, Rounding rounding) {
  constexpr int kBias = (1 << (14 - kFraction)) - 1;
  constexpr uint64_t kInfinity = uint64_t{2 * kBias + 1} << kFraction;
  const uint64_t bits = bits_as<uint64_t>(value), magnitude = bits << 1 >> 1;
  const uint16_t sign = bits >> 63 << 15;
  if (value != value) return 0x7fff;
  if (magnitude == 0) return sign;
  if (magnitude >> 52 == 0x7ff) return sign | kInfinity;
  const int exponent = int(magnitude >> 52) - 1023 + kBias;
  const uint64_t significand = (magnitude & ((uint64_t{1} << 52) - 1)) | uint64_t{1} << 52;
  int dropped = 52 - kFraction + (exponent < 1 ? 1 - exponent : 0);
  if (dropped > 60) dropped = 60;
  uint64_t result = (significand >> dropped) + (exponent < 1 ? 0 : uint64_t(exponent - 1) << kFraction);
  const uint64_t rest = significand & ((uint64_t{1} << dropped) - 1), tie = uint64_t{1} << (dropped - 1);
  const bool outward = rounding == (sign ? Rounding::Down : Rounding::Up);
  result += rounding == Rounding::Nearest ? rest + (result & 1) > tie : outward && rest != 0;
  if (result >= kInfinity) result = rounding == Rounding::Nearest || outward ? kInfinity : kInfinity - 1;
  return sign | result;
}

double real_of(uint64_t bits, size_t size, Number type) {
  if (size == 8) return bits_as<double>(bits);
  if (size == 4) return bits_as<float>(uint32_t(bits));
  return type == Number::Bfloat ? offstride_from_bfloat(bits) : offstride_from_half(bits);
}

uint64_t add_reals(uint64_t a, uint64_t b, size_t size, Number type) {
  const double sum = real_of(a, size, type) + real_of(b, size, type);
  if (size == 8) return bits_as<uint64_t>(sum);
  if (size == 4) return bits_as<uint32_t>(float(sum));
  return type == Number::Bfloat ? narrow<7>(sum, Rounding::Nearest) : narrow<10>(sum, Rounding::Nearest);
}

bool less(uint64_t a, uint64_t b, size_t size, Number type) {
  if (type == Number::Unsigned) return a < b;
  if (type == Number::Signed) return int64_t(a << (64 - 8 * size)) < int64_t(b << (64 - 8 * size));
  return real_of(a, size, type) < real_of(b, size, type);
}

}  // namespace

uint64_t apply_atomic(uint64_t old, size_t size, Atomic what, Number type, uint64_t value, uint64_t expected) {
  const uint64_t all = ~uint64_t{0} >> (64 - 8 * size);
  switch (what) {
    case Atomic::Load: return old;
    case Atomic::Store:
    case Atomic::Exchange: return value;
    case Atomic::Add: return type >= Number::Float ? add_reals(old, value, size, type) : (old + value) & all;
    case Atomic::Min: return less(value, old, size, type) ? value : old;
    case Atomic::Max: return less(old, value, size, type) ? value : old;
    case Atomic::And: return old & value;
    case Atomic::Or: return old | value;
    case Atomic::Xor: return old ^ value;
    case Atomic::Nand: return ~(old & value) & all;
    case Atomic::Increment: return old >= value ? 0 : old + 1;
    case Atomic::Decrement: return old == 0 || old > value ? value : old - 1;
    case Atomic::CompareSwap: return old == expected ? value : old;
  }
  return old;
}

bool skip_division(ucontext_t* context) {
  greg_t* registers = context->uc_mcontext.gregs;
  const uint8_t* code = reinterpret_cast<const uint8_t*>(registers[REG_RIP]);
  while (*code == 0x66 || *code == 0x64 || *code == 0x67 || (*code & 0xf0) == 0x40) ++code;
  if ((*code++ & 0xfe) != 0xf6) return false;
  const int mode = *code >> 6;
  int base = *code++ & 7;
  if (mode != 3 && base == 4) base = *code++ & 7;
  code += mode == 1 ? 1 : mode == 2 || (mode == 0 && base == 5) ? 4 : 0;
  registers[REG_RIP] = reinterpret_cast<greg_t>(code);
  registers[REG_RAX] = registers[REG_RDX] = -1;
  return true;
}

}  // namespace offstride

using namespace offstride;

float offstride_from_half(uint16_t bits) noexcept {
  const uint32_t sign = uint32_t(bits >> 15) << 31, magnitude = bits & 0x7fff;
  if (magnitude >= 0x7c00) return bits_as<float>(sign | 0x7f800000 | magnitude << 13);
  if (magnitude < 0x400) return bits_as<float>(sign | bits_as<uint32_t>(magnitude * 0x1p-24f));
  return bits_as<float>(sign | ((magnitude << 13) + (112u << 23)));
}

float offstride_from_bfloat(uint16_t bits) noexcept { return bits_as<float>(uint32_t{bits} << 16); }
uint16_t offstride_to_half(double value, Rounding rounding) noexcept { return narrow<10>(value, rounding); }
uint16_t offstride_to_bfloat(double value, Rounding rounding) noexcept { return narrow<7>(value, rounding); }
