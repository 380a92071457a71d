// Shuffles, votes and warp reductions, at either warp width.
#pragma once

namespace offstride {

// A 32-bit mask cannot name the upper lanes of a wide warp, so it stands for both halves.
template <class Mask>
OFFSTRIDE_INLINE uint64_t lanes(Mask mask) {
  return sizeof mask > 4 ? uint64_t(mask) : uint32_t(mask) * uint64_t{0x100000001};
}

// A set of lanes is as wide as the mask that it answers.
template <class Mask>
using LaneSet = std::conditional_t<(sizeof(Mask) > 4), unsigned long long, unsigned>;

template <class T>
OFFSTRIDE_INLINE T shuffle(uint64_t mask, T value, int source) {
  if constexpr (std::is_trivially_copyable_v<T> && sizeof(T) == sizeof(Bits<sizeof(T)>)) {
    using Word = Bits<sizeof(T)>;
    return bit_cast<T>(Word(offstride_collective(Collective::Shuffle, mask, bit_cast<Word>(value), source)));
  } else {
    uint64_t words[(sizeof(T) + 7) / 8] = {};
    __builtin_memcpy(words, &value, sizeof value);
    for (uint64_t& word : words) word = offstride_collective(Collective::Shuffle, mask, word, source);
    __builtin_memcpy(static_cast<void*>(&value), words, sizeof value);
    return value;
  }
}

OFFSTRIDE_INLINE int lane_at(int source, int width) { return (offstride_lane() & -width) | (source & (width - 1)); }

OFFSTRIDE_INLINE int lane_below(unsigned delta, int width) {
  const int lane = offstride_lane();
  return unsigned(lane & (width - 1)) < delta ? lane : lane - int(delta);
}

OFFSTRIDE_INLINE int lane_above(unsigned delta, int width) {
  const int lane = offstride_lane();
  return delta >= unsigned(min(width, warpSize) - (lane & (width - 1))) ? lane : lane + int(delta);
}

OFFSTRIDE_INLINE int lane_across(int bits, int width) {
  const int lane = offstride_lane(), source = lane ^ (bits & (warpSize - 1));
  return source > (lane | (width - 1)) ? lane : source;
}

OFFSTRIDE_INLINE uint64_t ballot(uint64_t mask, bool vote) { return offstride_collective(Collective::Ballot, mask, vote, 0); }

template <class T>
OFFSTRIDE_INLINE uint64_t match(uint64_t mask, T value) {
  return offstride_collective(Collective::Match, mask, bit_cast<Bits<sizeof(T)>>(value), 0);
}

// Folds the values of the mask's lanes, in lane order, as far as the lane before end.
template <class T, class Op>
OFFSTRIDE_INLINE T fold(uint64_t mask, T value, Op op, int end = 64) {
  const uint64_t present = ballot(mask, true);
  T total = shuffle(mask, value, __builtin_ctzll(present));
  for (uint64_t rest = present & (present - 1); rest; rest &= rest - 1) {
    const T next = shuffle(mask, value, __builtin_ctzll(rest));
    if (__builtin_ctzll(rest) < end) total = op(total, next);
  }
  return total;
}

// Scans a group of width neighbouring lanes, in which this one has the rank.
template <class T, class Op>
OFFSTRIDE_INLINE T scan(uint64_t mask, T value, Op op, int rank, int width) {
  for (int delta = 1; delta < width; delta *= 2) {
    const T below = shuffle(mask, value, offstride_lane() - (rank >= delta ? delta : 0));
    if (rank >= delta) value = op(below, value);
  }
  return value;
}

// CUDA has no shuffle of integers narrower than int, so they are promoted.
template <class T>
using Shuffled = std::conditional_t<std::is_integral_v<T> && (sizeof(T) < 4), int, T>;

}  // namespace offstride

#define OFFSTRIDE_SHUFFLE(name, Operand, source)                                                              \
  template <class Mask, class T>                                                                              \
  OFFSTRIDE_INLINE offstride::Shuffled<T> name##_sync(Mask mask, T value, Operand operand, int width = warpSize) { \
    return offstride::shuffle<offstride::Shuffled<T>>(offstride::lanes(mask), value, offstride::source(operand, width)); \
  }                                                                                                           \
  template <class T>                                                                                          \
  OFFSTRIDE_INLINE offstride::Shuffled<T> name(T value, Operand operand, int width = warpSize) {              \
    return name##_sync(offstride::kConverged, value, operand, width);                                         \
  }
OFFSTRIDE_SHUFFLE(__shfl, int, lane_at)
OFFSTRIDE_SHUFFLE(__shfl_up, unsigned, lane_below)
OFFSTRIDE_SHUFFLE(__shfl_down, unsigned, lane_above)
OFFSTRIDE_SHUFFLE(__shfl_xor, int, lane_across)
#undef OFFSTRIDE_SHUFFLE

template <class Mask = unsigned>
OFFSTRIDE_INLINE void __syncwarp(Mask mask = ~0u) {
  offstride_collective(offstride::Collective::Sync, offstride::lanes(mask), 0, 0);
}

template <class Mask>
OFFSTRIDE_INLINE offstride::LaneSet<Mask> __ballot_sync(Mask mask, int vote) {
  return offstride::ballot(offstride::lanes(mask), vote);
}

template <class Mask>
OFFSTRIDE_INLINE int __any_sync(Mask mask, int vote) {
  return offstride::ballot(offstride::lanes(mask), vote) != 0;
}

template <class Mask>
OFFSTRIDE_INLINE int __all_sync(Mask mask, int vote) {
  return !__any_sync(mask, !vote);
}

template <class Mask>
OFFSTRIDE_INLINE int __uni_sync(Mask mask, int vote) {
  const int all = __all_sync(mask, vote), any = __any_sync(mask, vote);
  return all || !any;
}

template <class Mask, class T>
OFFSTRIDE_INLINE offstride::LaneSet<Mask> __match_any_sync(Mask mask, T value) {
  return offstride::match(offstride::lanes(mask), value);
}

template <class Mask, class T>
OFFSTRIDE_INLINE offstride::LaneSet<Mask> __match_all_sync(Mask mask, T value, int* all) {
  const uint64_t same = offstride::match(offstride::lanes(mask), value);
  *all = same == offstride::ballot(offstride::lanes(mask), true);
  return *all ? mask : 0;
}

OFFSTRIDE_API unsigned long long __activemask() { return offstride_collective(offstride::Collective::Active, offstride::kConverged, 0, 0); }
OFFSTRIDE_API unsigned long long __ballot(int vote) { return offstride::ballot(offstride::kConverged, vote); }
OFFSTRIDE_API int __any(int vote) { return __ballot(vote) != 0; }
OFFSTRIDE_API int __all(int vote) { return !__any(!vote); }
OFFSTRIDE_API unsigned __lane_id() { return offstride_lane(); }

#define OFFSTRIDE_REDUCE(name, expression)                                                   \
  template <class Mask, class T>                                                             \
  OFFSTRIDE_INLINE T __reduce_##name##_sync(Mask mask, T value) {                            \
    return offstride::fold(offstride::lanes(mask), value, [](T a, T b) -> T { return expression; }); \
  }
OFFSTRIDE_REDUCE(add, a + b)
OFFSTRIDE_REDUCE(min, b < a ? b : a)
OFFSTRIDE_REDUCE(max, a < b ? b : a)
OFFSTRIDE_REDUCE(and, a & b)
OFFSTRIDE_REDUCE(or, a | b)
OFFSTRIDE_REDUCE(xor, a ^ b)
#undef OFFSTRIDE_REDUCE
