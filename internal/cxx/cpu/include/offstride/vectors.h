// Vector types, with a GPU's alignment.
#pragma once

#define OFFSTRIDE_VECTORS(name, T)                                                            \
  struct name##1 { T x; };                                                                    \
  struct alignas(2 * sizeof(T)) name##2 { T x, y; };                                          \
  struct name##3 { T x, y, z; };                                                              \
  struct alignas(sizeof(T) > 4 ? 16 : 4 * sizeof(T)) name##4 { T x, y, z, w; };               \
  OFFSTRIDE_API constexpr name##1 make_##name##1(T x) { return {x}; }                         \
  OFFSTRIDE_API constexpr name##2 make_##name##2(T x, T y) { return {x, y}; }                 \
  OFFSTRIDE_API constexpr name##3 make_##name##3(T x, T y, T z) { return {x, y, z}; }         \
  OFFSTRIDE_API constexpr name##4 make_##name##4(T x, T y, T z, T w) { return {x, y, z, w}; }
OFFSTRIDE_VECTORS(char, signed char)
OFFSTRIDE_VECTORS(uchar, unsigned char)
OFFSTRIDE_VECTORS(short, short)
OFFSTRIDE_VECTORS(ushort, unsigned short)
OFFSTRIDE_VECTORS(int, int)
OFFSTRIDE_VECTORS(uint, unsigned)
OFFSTRIDE_VECTORS(long, long)
OFFSTRIDE_VECTORS(ulong, unsigned long)
OFFSTRIDE_VECTORS(longlong, long long)
OFFSTRIDE_VECTORS(ulonglong, unsigned long long)
OFFSTRIDE_VECTORS(float, float)
OFFSTRIDE_VECTORS(double, double)
#undef OFFSTRIDE_VECTORS

struct dim3 {
  unsigned x, y, z;
  OFFSTRIDE_INLINE constexpr dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
  OFFSTRIDE_INLINE constexpr dim3(uint3 v) : x(v.x), y(v.y), z(v.z) {}
  OFFSTRIDE_INLINE constexpr operator uint3() const { return {x, y, z}; }
};

// Loads and stores with cache hints are ordinary ones.
#define OFFSTRIDE_LOAD(name) \
  template <class T> OFFSTRIDE_INLINE T name(const T* address) { return *address; }
#define OFFSTRIDE_STORE(name) \
  template <class T> OFFSTRIDE_INLINE void name(T* address, offstride::Exactly<T> value) { *address = value; }
OFFSTRIDE_LOAD(__ldg)
OFFSTRIDE_LOAD(__ldca)
OFFSTRIDE_LOAD(__ldcg)
OFFSTRIDE_LOAD(__ldcs)
OFFSTRIDE_LOAD(__ldlu)
OFFSTRIDE_LOAD(__ldcv)
OFFSTRIDE_LOAD(__builtin_nontemporal_load)
OFFSTRIDE_STORE(__stwb)
OFFSTRIDE_STORE(__stcg)
OFFSTRIDE_STORE(__stcs)
OFFSTRIDE_STORE(__stwt)
#undef OFFSTRIDE_LOAD
#undef OFFSTRIDE_STORE

template <class T>
OFFSTRIDE_INLINE void __builtin_nontemporal_store(offstride::Exactly<T> value, T* address) {
  *address = value;
}
