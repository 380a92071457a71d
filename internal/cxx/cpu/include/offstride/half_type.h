// One 16-bit float and its pair. halves.h includes this once for each, with the macros set.

struct OFFSTRIDE_RAW {
  unsigned short x;
};

struct alignas(4) OFFSTRIDE_PAIR_RAW {
  unsigned short x, y;
};

struct __Half {
  unsigned short __x;

  __Half() = default;
  OFFSTRIDE_INLINE constexpr __Half(OFFSTRIDE_RAW raw) : __x(raw.x) {}
  template <class Number, std::enable_if_t<std::is_arithmetic_v<Number> || std::is_enum_v<Number>, int> = 0>
  OFFSTRIDE_INLINE __Half(Number value) : __x(OFFSTRIDE_NARROW(double(value), offstride::Rounding::Nearest)) {}
  // From the other 16-bit float.
  template <class Other, class = decltype(Other::__x), std::enable_if_t<!std::is_same_v<Other, __Half>, int> = 0>
  OFFSTRIDE_INLINE explicit __Half(Other value) : __Half(float(value)) {}

  OFFSTRIDE_INLINE operator float() const { return OFFSTRIDE_WIDEN(__x); }
  OFFSTRIDE_INLINE operator OFFSTRIDE_RAW() const { return {__x}; }
};

struct alignas(4) __Pair {
  __Half x, y;

  __Pair() = default;
  OFFSTRIDE_INLINE constexpr __Pair(__Half x, __Half y) : x(x), y(y) {}
  OFFSTRIDE_INLINE constexpr __Pair(OFFSTRIDE_PAIR_RAW raw) : x(OFFSTRIDE_RAW{raw.x}), y(OFFSTRIDE_RAW{raw.y}) {}
  OFFSTRIDE_INLINE operator OFFSTRIDE_PAIR_RAW() const { return {x.__x, y.__x}; }
};


OFFSTRIDE_API __Half OFFSTRIDE_NAME(__float2, )(float a) { return a; }
OFFSTRIDE_API __Half OFFSTRIDE_NAME(__double2, )(double a) { return a; }
OFFSTRIDE_API float OFFSTRIDE_NAME(__, 2float)(__Half a) { return a; }
OFFSTRIDE_API __Half OFFSTRIDE_NAME(__ushort_as_, )(unsigned short a) { return OFFSTRIDE_RAW{a}; }
OFFSTRIDE_API __Half OFFSTRIDE_NAME(__short_as_, )(short a) { return OFFSTRIDE_RAW{static_cast<unsigned short>(a)}; }
OFFSTRIDE_API unsigned short OFFSTRIDE_NAME(__, _as_ushort)(__Half a) { return a.__x; }
OFFSTRIDE_API short OFFSTRIDE_NAME(__, _as_short)(__Half a) { return a.__x; }

#define OFFSTRIDE_FROM(before, T, after, mode) \
  OFFSTRIDE_API __Half OFFSTRIDE_NAME(before, after)(T a) { return OFFSTRIDE_RAW{OFFSTRIDE_NARROW(double(a), offstride::Rounding::mode)}; }
#define OFFSTRIDE_INTEGER(before, after, T, suffix, mode) \
  OFFSTRIDE_FROM(before, T, suffix, mode)                 \
  OFFSTRIDE_API T OFFSTRIDE_NAME(__, after)(__Half a) { return offstride::to_integer<T>(float(a), offstride::Rounding::mode); }
#define OFFSTRIDE_ROUNDED(suffix, mode)                                        \
  OFFSTRIDE_FROM(__float2, float, suffix, mode)                                \
  OFFSTRIDE_INTEGER(__short2, 2short##suffix, short, suffix, mode)             \
  OFFSTRIDE_INTEGER(__ushort2, 2ushort##suffix, unsigned short, suffix, mode)  \
  OFFSTRIDE_INTEGER(__int2, 2int##suffix, int, suffix, mode)                   \
  OFFSTRIDE_INTEGER(__uint2, 2uint##suffix, unsigned, suffix, mode)            \
  OFFSTRIDE_INTEGER(__ll2, 2ll##suffix, long long, suffix, mode)               \
  OFFSTRIDE_INTEGER(__ull2, 2ull##suffix, unsigned long long, suffix, mode)
OFFSTRIDE_ROUNDED(_rn, Nearest)
OFFSTRIDE_ROUNDED(_rz, Zero)
OFFSTRIDE_ROUNDED(_ru, Up)
OFFSTRIDE_ROUNDED(_rd, Down)

OFFSTRIDE_API __Pair OFFSTRIDE_NAME(make_, 2)(__Half a, __Half b) { return {a, b}; }
OFFSTRIDE_API __Pair OFFSTRIDE_NAME(__halves2, 2)(__Half a, __Half b) { return {a, b}; }
OFFSTRIDE_API __Pair OFFSTRIDE_NAME(__floats2, 2_rn)(float a, float b) { return {a, b}; }
OFFSTRIDE_API __Pair OFFSTRIDE_NAME(__float2, 2_rn)(float a) { return {a, a}; }
OFFSTRIDE_API __Pair OFFSTRIDE_NAME(__float22, 2_rn)(float2 a) { return {a.x, a.y}; }
OFFSTRIDE_API float2 OFFSTRIDE_NAME(__, 22float2)(__Pair a) { return {a.x, a.y}; }
OFFSTRIDE_API __Half OFFSTRIDE_NAME(__low2, )(__Pair a) { return a.x; }
OFFSTRIDE_API __Half OFFSTRIDE_NAME(__high2, )(__Pair a) { return a.y; }
OFFSTRIDE_API __Pair OFFSTRIDE_NAME(__low2, 2)(__Pair a) { return {a.x, a.x}; }
OFFSTRIDE_API __Pair OFFSTRIDE_NAME(__high2, 2)(__Pair a) { return {a.y, a.y}; }
OFFSTRIDE_API __Pair OFFSTRIDE_NAME(__lows2, 2)(__Pair a, __Pair b) { return {a.x, b.x}; }
OFFSTRIDE_API __Pair OFFSTRIDE_NAME(__highs2, 2)(__Pair a, __Pair b) { return {a.y, b.y}; }
OFFSTRIDE_API float __low2float(__Pair a) { return a.x; }
OFFSTRIDE_API float __high2float(__Pair a) { return a.y; }
OFFSTRIDE_API __Pair __lowhigh2highlow(__Pair a) { return {a.y, a.x}; }

// The expressions are over doubles a, b and c.
#define OFFSTRIDE_UNARY(name, pair_name, expression)                          \
  OFFSTRIDE_API __Half name(__Half x) { const double a = float(x); return expression; } \
  OFFSTRIDE_API __Pair pair_name(__Pair x) { return {name(x.x), name(x.y)}; }
#define OFFSTRIDE_BINARY(name, pair_name, expression)                                            \
  OFFSTRIDE_API __Half name(__Half x, __Half y) { const double a = float(x), b = float(y); return expression; } \
  OFFSTRIDE_API __Pair pair_name(__Pair x, __Pair y) { return {name(x.x, y.x), name(x.y, y.y)}; }
#define OFFSTRIDE_TERNARY(name, pair_name, expression)                                                              \
  OFFSTRIDE_API __Half name(__Half x, __Half y, __Half z) { const double a = float(x), b = float(y), c = float(z); return expression; } \
  OFFSTRIDE_API __Pair pair_name(__Pair x, __Pair y, __Pair z) { return {name(x.x, y.x, z.x), name(x.y, y.y, z.y)}; }
#define OFFSTRIDE_MATH(name, expression) OFFSTRIDE_UNARY(h##name, h2##name, expression)
#define OFFSTRIDE_OPERATOR(op, name)                                                     \
  OFFSTRIDE_INLINE __Half operator op(__Half a, __Half b) { return double(float(a)) op float(b); }      \
  OFFSTRIDE_INLINE __Pair operator op(__Pair a, __Pair b) { return {a.x op b.x, a.y op b.y}; }          \
  OFFSTRIDE_INLINE __Half& operator op##=(__Half& a, __Half b) { return a = a op b; }                   \
  OFFSTRIDE_INLINE __Pair& operator op##=(__Pair& a, __Pair b) { return a = a op b; }                   \
  OFFSTRIDE_BINARY(name, name##2, a op b)                                                \
  OFFSTRIDE_BINARY(name##_rn, name##2_rn, a op b)                                        \
  OFFSTRIDE_BINARY(name##_sat, name##2_sat, fmin(fmax(a op b, 0.0), 1.0))
#define OFFSTRIDE_TEST(name, expression)                                                                \
  OFFSTRIDE_API bool __h##name(__Half x, __Half y) { const float a = x, b = y; return expression; }               \
  OFFSTRIDE_API __Pair __h##name##2(__Pair a, __Pair b) { return {__h##name(a.x, b.x), __h##name(a.y, b.y)}; }         \
  OFFSTRIDE_API bool __hb##name##2(__Pair a, __Pair b) { return __h##name(a.x, b.x) && __h##name(a.y, b.y); }     \
  OFFSTRIDE_API unsigned __h##name##2_mask(__Pair a, __Pair b) { return __h##name(a.x, b.x) * 0xffffu | __h##name(a.y, b.y) * 0xffff0000u; }
#define OFFSTRIDE_COMPARISON(op, name)                                        \
  OFFSTRIDE_INLINE bool operator op(__Half a, __Half b) { return float(a) op float(b); } \
  OFFSTRIDE_INLINE bool operator op(__Pair a, __Pair b) { return a.x op b.x && a.y op b.y; } \
  OFFSTRIDE_TEST(name, a == a && b == b && a op b)                            \
  OFFSTRIDE_TEST(name##u, a != a || b != b || a op b)

OFFSTRIDE_OPERATOR(+, __hadd)
OFFSTRIDE_OPERATOR(-, __hsub)
OFFSTRIDE_OPERATOR(*, __hmul)
OFFSTRIDE_OPERATOR(/, __hdiv)
OFFSTRIDE_COMPARISON(==, eq)
OFFSTRIDE_COMPARISON(!=, ne)
OFFSTRIDE_COMPARISON(<, lt)
OFFSTRIDE_COMPARISON(<=, le)
OFFSTRIDE_COMPARISON(>, gt)
OFFSTRIDE_COMPARISON(>=, ge)
OFFSTRIDE_UNARY(__hneg, __hneg2, -a)
OFFSTRIDE_UNARY(__habs, __habs2, fabs(a))
OFFSTRIDE_BINARY(__hmax, __hmax2, fmax(a, b))
OFFSTRIDE_BINARY(__hmin, __hmin2, fmin(a, b))
OFFSTRIDE_BINARY(__hmax_nan, __hmax2_nan, a != a || b != b ? a + b : fmax(a, b))
OFFSTRIDE_BINARY(__hmin_nan, __hmin2_nan, a != a || b != b ? a + b : fmin(a, b))
OFFSTRIDE_TERNARY(__hfma, __hfma2, a * b + c)
OFFSTRIDE_TERNARY(__hfma_sat, __hfma2_sat, fmin(fmax(a * b + c, 0.0), 1.0))
OFFSTRIDE_TERNARY(__hfma_relu, __hfma2_relu, a * b + c < 0 ? 0 : a * b + c)
OFFSTRIDE_MATH(sqrt, sqrt(a))
OFFSTRIDE_MATH(rsqrt, rsqrt(a))
OFFSTRIDE_MATH(rcp, 1 / a)
OFFSTRIDE_MATH(exp, exp(a))
OFFSTRIDE_MATH(exp2, exp2(a))
OFFSTRIDE_MATH(exp10, exp10(a))
OFFSTRIDE_MATH(log, log(a))
OFFSTRIDE_MATH(log2, log2(a))
OFFSTRIDE_MATH(log10, log10(a))
OFFSTRIDE_MATH(sin, sin(a))
OFFSTRIDE_MATH(cos, cos(a))
OFFSTRIDE_MATH(tanh, tanh(a))
OFFSTRIDE_MATH(ceil, ceil(a))
OFFSTRIDE_MATH(floor, floor(a))
OFFSTRIDE_MATH(trunc, trunc(a))
OFFSTRIDE_MATH(rint, rint(a))

OFFSTRIDE_API __Pair __h2div(__Pair a, __Pair b) { return a / b; }
OFFSTRIDE_API bool __hisnan(__Half a) { return a != a; }
OFFSTRIDE_API __Pair __hisnan2(__Pair a) { return {__hisnan(a.x), __hisnan(a.y)}; }
OFFSTRIDE_API int __hisinf(__Half a) { return (float(a) == INFINITY) - (float(a) == -INFINITY); }
OFFSTRIDE_INLINE __Half operator+(__Half a) { return a; }
OFFSTRIDE_INLINE __Pair operator+(__Pair a) { return a; }
OFFSTRIDE_INLINE __Half operator-(__Half a) { return OFFSTRIDE_RAW{static_cast<unsigned short>(a.__x ^ 0x8000)}; }
OFFSTRIDE_INLINE __Pair operator-(__Pair a) { return {-a.x, -a.y}; }
OFFSTRIDE_INLINE __Half& operator++(__Half& a) { return a += __Half(1); }
OFFSTRIDE_INLINE __Half& operator--(__Half& a) { return a -= __Half(1); }
OFFSTRIDE_INLINE __Half operator++(__Half& a, int) { return std::exchange(a, a + __Half(1)); }
OFFSTRIDE_INLINE __Half operator--(__Half& a, int) { return std::exchange(a, a - __Half(1)); }

#undef OFFSTRIDE_FROM
#undef OFFSTRIDE_INTEGER
#undef OFFSTRIDE_ROUNDED
#undef OFFSTRIDE_UNARY
#undef OFFSTRIDE_BINARY
#undef OFFSTRIDE_TERNARY
#undef OFFSTRIDE_MATH
#undef OFFSTRIDE_OPERATOR
#undef OFFSTRIDE_TEST
#undef OFFSTRIDE_COMPARISON
#undef __Half
#undef __Pair
#undef OFFSTRIDE_RAW
#undef OFFSTRIDE_PAIR_RAW
#undef OFFSTRIDE_NAME
#undef OFFSTRIDE_WIDEN
#undef OFFSTRIDE_NARROW
