// The math and integer functions that CUDA adds to the C library's.
#pragma once

#define OFFSTRIDE_MIN_MAX(R, A, B)                                          \
  OFFSTRIDE_INLINE constexpr R min(A a, B b) { return R(b) < R(a) ? R(b) : R(a); } \
  OFFSTRIDE_INLINE constexpr R max(A a, B b) { return R(a) < R(b) ? R(b) : R(a); }
#define OFFSTRIDE_INTEGER_MIN_MAX(T)                     \
  OFFSTRIDE_MIN_MAX(T, T, T)                             \
  OFFSTRIDE_MIN_MAX(unsigned T, unsigned T, unsigned T)  \
  OFFSTRIDE_MIN_MAX(unsigned T, T, unsigned T)           \
  OFFSTRIDE_MIN_MAX(unsigned T, unsigned T, T)
OFFSTRIDE_INTEGER_MIN_MAX(int)
OFFSTRIDE_INTEGER_MIN_MAX(long)
OFFSTRIDE_INTEGER_MIN_MAX(long long)
#undef OFFSTRIDE_INTEGER_MIN_MAX
#undef OFFSTRIDE_MIN_MAX

#define OFFSTRIDE_REAL_MIN_MAX(R, A, B)                          \
  OFFSTRIDE_INLINE R min(A a, B b) { return std::fmin(R(a), R(b)); } \
  OFFSTRIDE_INLINE R max(A a, B b) { return std::fmax(R(a), R(b)); }
OFFSTRIDE_REAL_MIN_MAX(float, float, float)
OFFSTRIDE_REAL_MIN_MAX(double, double, double)
OFFSTRIDE_REAL_MIN_MAX(double, float, double)
OFFSTRIDE_REAL_MIN_MAX(double, double, float)
#undef OFFSTRIDE_REAL_MIN_MAX

OFFSTRIDE_API unsigned umin(unsigned a, unsigned b) { return min(a, b); }
OFFSTRIDE_API unsigned umax(unsigned a, unsigned b) { return max(a, b); }
OFFSTRIDE_API long long llmin(long long a, long long b) { return min(a, b); }
OFFSTRIDE_API long long llmax(long long a, long long b) { return max(a, b); }
OFFSTRIDE_API unsigned long long ullmin(unsigned long long a, unsigned long long b) { return min(a, b); }
OFFSTRIDE_API unsigned long long ullmax(unsigned long long a, unsigned long long b) { return max(a, b); }

// glibc declares these names and does not export them.
#define __expf expf
#define __exp10f exp10f
#define __logf logf
#define __log2f log2f
#define __log10f log10f
#define __sinf sinf
#define __cosf cosf
#define __tanf tanf
#define __tanhf tanhf
#define __sincosf sincosf
#define __powf powf

namespace offstride {

// Solves erfc(x) = y by bisection, which is slow and sure.
inline double inverse_erfc(double y) {
  if (!(y > 0 && y < 2)) return y == 0 ? INFINITY : y == 2 ? -INFINITY : NAN;
  double low = -6, high = 28;
  for (int i = 0; i < 64; ++i) (erfc((low + high) / 2) > y ? low : high) = (low + high) / 2;
  return (low + high) / 2;
}

inline double inverse_erf(double y) {
  return fabs(y) < 1e-4 ? y * (1 + M_PI / 12 * y * y) / M_2_SQRTPI : inverse_erfc(1 - y);
}

OFFSTRIDE_INLINE double round_as(double x, Rounding rounding) {
  return rounding == Rounding::Nearest ? rint(x) : rounding == Rounding::Zero ? trunc(x) : rounding == Rounding::Up ? ceil(x) : floor(x);
}

// Converts as a GPU does: values out of range saturate, and NaN gives 0.
template <class Integer>
OFFSTRIDE_INLINE Integer to_integer(double x, Rounding rounding) {
  constexpr Integer kHigh = Integer(std::make_unsigned_t<Integer>(-1) >> std::is_signed_v<Integer>), kLow = ~kHigh;
  x = round_as(x, rounding);
  return x != x ? 0 : x >= double(kHigh) ? kHigh : x <= double(kLow) ? kLow : Integer(x);
}

// Rounds a result that was computed with more bits.
template <class Real>
OFFSTRIDE_INLINE Real to_real(long double x, Rounding rounding) {
  const Real nearest = Real(x);
  if (rounding == Rounding::Zero) rounding = x < 0 ? Rounding::Up : Rounding::Down;
  if (rounding == Rounding::Up && nearest < x) return std::nextafter(nearest, Real(INFINITY));
  if (rounding == Rounding::Down && nearest > x) return std::nextafter(nearest, Real(-INFINITY));
  return nearest;
}

// Applies a function to each lane of two words.
template <class Lane, class Function>
OFFSTRIDE_INLINE unsigned per_lane(unsigned a, unsigned b, Function function) {
  unsigned result = 0;
  for (unsigned at = 0; at < 32; at += 8 * sizeof(Lane))
    result |= unsigned(std::make_unsigned_t<Lane>(function(int(Lane(a >> at)), int(Lane(b >> at))))) << at;
  return result;
}

template <class Lane>
OFFSTRIDE_INLINE int saturate(int x) {
  constexpr int kHigh = std::make_unsigned_t<Lane>(-1) >> std::is_signed_v<Lane>;
  return min(max(x, int(Lane(~kHigh))), kHigh);
}

}  // namespace offstride

// Each is computed in double, and comes as name(double), name(float) and namef(float).
#define OFFSTRIDE_REAL_FUNCTION(name, expression)           \
  OFFSTRIDE_API double name(double x) { return expression; } \
  OFFSTRIDE_API float name(float x) { return name(double(x)); } \
  OFFSTRIDE_API float name##f(float x) { return name(double(x)); }
OFFSTRIDE_REAL_FUNCTION(rsqrt, 1 / sqrt(x))
OFFSTRIDE_REAL_FUNCTION(rcbrt, 1 / cbrt(x))
OFFSTRIDE_REAL_FUNCTION(sinpi, x == trunc(x) ? 0 * x : sin(M_PI * fmod(x, 2.0)))
OFFSTRIDE_REAL_FUNCTION(cospi, sinpi(fmod(fabs(x), 2.0) + 0.5))
OFFSTRIDE_REAL_FUNCTION(normcdf, erfc(-x * M_SQRT1_2) / 2)
OFFSTRIDE_REAL_FUNCTION(normcdfinv, -M_SQRT2 * offstride::inverse_erfc(2 * x))
OFFSTRIDE_REAL_FUNCTION(erfinv, offstride::inverse_erf(x))
OFFSTRIDE_REAL_FUNCTION(erfcinv, offstride::inverse_erfc(x))
OFFSTRIDE_REAL_FUNCTION(erfcx, x > 100 ? M_2_SQRTPI / 2 / x * (1 - 0.5 / (x * x)) : double(expl(1.0L * x * x) * erfcl(x)))
#undef OFFSTRIDE_REAL_FUNCTION

OFFSTRIDE_API void sincos(float x, float* s, float* c) { *s = sinf(x), *c = cosf(x); }
OFFSTRIDE_API void sincospi(double x, double* s, double* c) { *s = sinpi(x), *c = cospi(x); }
OFFSTRIDE_API void sincospif(float x, float* s, float* c) { *s = sinpif(x), *c = cospif(x); }
OFFSTRIDE_API float rhypotf(float a, float b) { return 1 / hypot(double(a), double(b)); }
OFFSTRIDE_API float norm3df(float a, float b, float c) { return std::hypot(double(a), double(b), double(c)); }
OFFSTRIDE_API float rnorm3df(float a, float b, float c) { return 1 / std::hypot(double(a), double(b), double(c)); }
OFFSTRIDE_API float fdividef(float a, float b) { return a / b; }
OFFSTRIDE_API float __fdividef(float a, float b) { return a / b; }
OFFSTRIDE_API float __frsqrt_rn(float x) { return rsqrtf(x); }
OFFSTRIDE_API float __saturatef(float x) { return fminf(fmaxf(x, 0.f), 1.f); }

#define OFFSTRIDE_ROUNDED_ARITHMETIC(prefix, T, suffix, mode)                                                          \
  OFFSTRIDE_API T prefix##add_##suffix(T a, T b) { return mode == offstride::Rounding::Nearest ? a + b : offstride::to_real<T>(1.0L * a + b, mode); } \
  OFFSTRIDE_API T prefix##sub_##suffix(T a, T b) { return prefix##add_##suffix(a, -b); }                               \
  OFFSTRIDE_API T prefix##mul_##suffix(T a, T b) { return mode == offstride::Rounding::Nearest ? a * b : offstride::to_real<T>(1.0L * a * b, mode); } \
  OFFSTRIDE_API T prefix##div_##suffix(T a, T b) { return mode == offstride::Rounding::Nearest ? a / b : offstride::to_real<T>(1.0L * a / b, mode); } \
  OFFSTRIDE_API T prefix##rcp_##suffix(T a) { return prefix##div_##suffix(1, a); }                                     \
  OFFSTRIDE_API T prefix##sqrt_##suffix(T a) { return mode == offstride::Rounding::Nearest ? sqrt(a) : offstride::to_real<T>(sqrtl(a), mode); }
#define OFFSTRIDE_ROUNDED_CONVERSIONS(name, Integer, suffix, mode)                                         \
  OFFSTRIDE_API Integer __float2##name##_##suffix(float x) { return offstride::to_integer<Integer>(x, mode); }   \
  OFFSTRIDE_API Integer __double2##name##_##suffix(double x) { return offstride::to_integer<Integer>(x, mode); } \
  OFFSTRIDE_API float __##name##2float_##suffix(Integer x) { return offstride::to_real<float>(x, mode); }        \
  OFFSTRIDE_API double __##name##2double_##suffix(Integer x) { return offstride::to_real<double>(x, mode); }
#define OFFSTRIDE_ROUNDED(suffix, mode)                                                                    \
  OFFSTRIDE_ROUNDED_ARITHMETIC(__f, float, suffix, mode)                                                   \
  OFFSTRIDE_ROUNDED_ARITHMETIC(__d, double, suffix, mode)                                                  \
  OFFSTRIDE_ROUNDED_CONVERSIONS(int, int, suffix, mode)                                                    \
  OFFSTRIDE_ROUNDED_CONVERSIONS(uint, unsigned, suffix, mode)                                              \
  OFFSTRIDE_ROUNDED_CONVERSIONS(ll, long long, suffix, mode)                                               \
  OFFSTRIDE_ROUNDED_CONVERSIONS(ull, unsigned long long, suffix, mode)                                     \
  OFFSTRIDE_API float __double2float_##suffix(double x) { return offstride::to_real<float>(x, mode); }     \
  OFFSTRIDE_API float __fmaf_##suffix(float a, float b, float c) {                                         \
    return mode == offstride::Rounding::Nearest ? fmaf(a, b, c) : offstride::to_real<float>(fmal(a, b, c), mode); \
  }                                                                                                        \
  OFFSTRIDE_API double __fma_##suffix(double a, double b, double c) {                                      \
    return mode == offstride::Rounding::Nearest ? fma(a, b, c) : offstride::to_real<double>(fmal(a, b, c), mode); \
  }
OFFSTRIDE_ROUNDED(rn, offstride::Rounding::Nearest)
OFFSTRIDE_ROUNDED(rz, offstride::Rounding::Zero)
OFFSTRIDE_ROUNDED(ru, offstride::Rounding::Up)
OFFSTRIDE_ROUNDED(rd, offstride::Rounding::Down)
#undef OFFSTRIDE_ROUNDED
#undef OFFSTRIDE_ROUNDED_CONVERSIONS
#undef OFFSTRIDE_ROUNDED_ARITHMETIC

OFFSTRIDE_API int __float_as_int(float x) { return __builtin_bit_cast(int, x); }
OFFSTRIDE_API unsigned __float_as_uint(float x) { return __builtin_bit_cast(unsigned, x); }
OFFSTRIDE_API float __int_as_float(int x) { return __builtin_bit_cast(float, x); }
OFFSTRIDE_API float __uint_as_float(unsigned x) { return __builtin_bit_cast(float, x); }
OFFSTRIDE_API long long __double_as_longlong(double x) { return __builtin_bit_cast(long long, x); }
OFFSTRIDE_API double __longlong_as_double(long long x) { return __builtin_bit_cast(double, x); }
OFFSTRIDE_API int __double2hiint(double x) { return int(__double_as_longlong(x) >> 32); }
OFFSTRIDE_API int __double2loint(double x) { return int(__double_as_longlong(x)); }
OFFSTRIDE_API double __hiloint2double(int high, int low) { return __longlong_as_double(uint64_t(high) << 32 | unsigned(low)); }

OFFSTRIDE_API int __popc(unsigned x) { return __builtin_popcount(x); }
OFFSTRIDE_API int __popcll(unsigned long long x) { return __builtin_popcountll(x); }
OFFSTRIDE_API int __clz(int x) { return x ? __builtin_clz(x) : 32; }
OFFSTRIDE_API int __clzll(long long x) { return x ? __builtin_clzll(x) : 64; }
OFFSTRIDE_API int __ffs(int x) { return __builtin_ffs(x); }
OFFSTRIDE_API int __ffsll(long long x) { return __builtin_ffsll(x); }
OFFSTRIDE_API unsigned long long __brevll(unsigned long long x) {
  x = (x & 0x5555555555555555) << 1 | (x >> 1 & 0x5555555555555555);
  x = (x & 0x3333333333333333) << 2 | (x >> 2 & 0x3333333333333333);
  return __builtin_bswap64((x & 0x0f0f0f0f0f0f0f0f) << 4 | (x >> 4 & 0x0f0f0f0f0f0f0f0f));
}
OFFSTRIDE_API unsigned __brev(unsigned x) { return __brevll(x) >> 32; }
OFFSTRIDE_API int __mul24(int a, int b) { return unsigned(int(unsigned(a) << 8) >> 8) * unsigned(int(unsigned(b) << 8) >> 8); }
OFFSTRIDE_API unsigned __umul24(unsigned a, unsigned b) { return (a & 0xffffff) * (b & 0xffffff); }
OFFSTRIDE_API int __mulhi(int a, int b) { return int64_t{a} * b >> 32; }
OFFSTRIDE_API unsigned __umulhi(unsigned a, unsigned b) { return uint64_t{a} * b >> 32; }
OFFSTRIDE_API long long __mul64hi(long long a, long long b) { return __int128_t{a} * b >> 64; }
OFFSTRIDE_API unsigned long long __umul64hi(unsigned long long a, unsigned long long b) { return __uint128_t{a} * b >> 64; }
OFFSTRIDE_API int __hadd(int a, int b) { return (int64_t{a} + b) >> 1; }
OFFSTRIDE_API int __rhadd(int a, int b) { return (int64_t{a} + b + 1) >> 1; }
OFFSTRIDE_API unsigned __uhadd(unsigned a, unsigned b) { return (uint64_t{a} + b) >> 1; }
OFFSTRIDE_API unsigned __urhadd(unsigned a, unsigned b) { return (uint64_t{a} + b + 1) >> 1; }
OFFSTRIDE_API unsigned __sad(int a, int b, unsigned c) { return unsigned(max(a, b)) - unsigned(min(a, b)) + c; }
OFFSTRIDE_API unsigned __usad(unsigned a, unsigned b, unsigned c) { return max(a, b) - min(a, b) + c; }
OFFSTRIDE_API unsigned __funnelshift_lc(unsigned low, unsigned high, unsigned by) { return (uint64_t{high} << 32 | low) << min(by, 32u) >> 32; }
OFFSTRIDE_API unsigned __funnelshift_rc(unsigned low, unsigned high, unsigned by) { return (uint64_t{high} << 32 | low) >> min(by, 32u); }
OFFSTRIDE_API unsigned __funnelshift_l(unsigned low, unsigned high, unsigned by) { return __funnelshift_lc(low, high, by & 31); }
OFFSTRIDE_API unsigned __funnelshift_r(unsigned low, unsigned high, unsigned by) { return __funnelshift_rc(low, high, by & 31); }

OFFSTRIDE_API unsigned __byte_perm(unsigned low, unsigned high, unsigned selector) {
  unsigned result = 0;
  for (int i = 0; i < 4; ++i) result |= unsigned((uint64_t{high} << 32 | low) >> 8 * (selector >> 4 * i & 7) & 0xff) << 8 * i;
  return result;
}

OFFSTRIDE_API int __dp4a(int a, int b, int sum) {
  for (int at = 0; at < 32; at += 8) sum += int8_t(a >> at) * int8_t(b >> at);
  return sum;
}

OFFSTRIDE_API unsigned __dp4a(unsigned a, unsigned b, unsigned sum) {
  for (int at = 0; at < 32; at += 8) sum += uint8_t(a >> at) * uint8_t(b >> at);
  return sum;
}

OFFSTRIDE_API int __dp4a(char4 a, char4 b, int sum) { return sum + a.x * b.x + a.y * b.y + a.z * b.z + a.w * b.w; }

#define OFFSTRIDE_LANES(name, Lane, expression) \
  OFFSTRIDE_API unsigned name(unsigned x, unsigned y) { return offstride::per_lane<Lane>(x, y, [](int a, int b) { return expression; }); }
#define OFFSTRIDE_SIGNED_LANES(sign, count, Lane)                             \
  OFFSTRIDE_LANES(__vadd##sign##s##count, Lane, offstride::saturate<Lane>(a + b)) \
  OFFSTRIDE_LANES(__vsub##sign##s##count, Lane, offstride::saturate<Lane>(a - b)) \
  OFFSTRIDE_LANES(__vabsdiff##sign##count, Lane, abs(a - b))                  \
  OFFSTRIDE_LANES(__vmax##sign##count, Lane, max(a, b))                       \
  OFFSTRIDE_LANES(__vmin##sign##count, Lane, min(a, b))                       \
  OFFSTRIDE_LANES(__vcmpgt##sign##count, Lane, -(a > b))                      \
  OFFSTRIDE_LANES(__vcmpge##sign##count, Lane, -(a >= b))                     \
  OFFSTRIDE_LANES(__vcmplt##sign##count, Lane, -(a < b))                      \
  OFFSTRIDE_LANES(__vcmple##sign##count, Lane, -(a <= b))
#define OFFSTRIDE_PACKED(count, bits)                         \
  OFFSTRIDE_SIGNED_LANES(s, count, int##bits##_t)             \
  OFFSTRIDE_SIGNED_LANES(u, count, uint##bits##_t)            \
  OFFSTRIDE_LANES(__vadd##count, uint##bits##_t, a + b)       \
  OFFSTRIDE_LANES(__vsub##count, uint##bits##_t, a - b)       \
  OFFSTRIDE_LANES(__vcmpeq##count, uint##bits##_t, -(a == b)) \
  OFFSTRIDE_LANES(__vcmpne##count, uint##bits##_t, -(a != b))
OFFSTRIDE_PACKED(2, 16)
OFFSTRIDE_PACKED(4, 8)
#undef OFFSTRIDE_PACKED
#undef OFFSTRIDE_SIGNED_LANES
#undef OFFSTRIDE_LANES
