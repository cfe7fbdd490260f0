// Types, conversions, memory and loops, for every kernel. NVRTC comes with
// no headers, and every function here is a device function by default.

typedef signed char i8;
typedef short i16;
typedef int i32;
typedef long long i64;
typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;
typedef unsigned long long u64;
typedef float f32;
typedef double f64;
struct f16 { u16 bits; };
struct bf16 { u16 bits; };
struct c64 { f32 re, im; };
struct c128 { f64 re, im; };

enum { blockThreads = 256 };

template <class A, class B> struct Same { enum { yes = 0 }; };
template <class A> struct Same<A, A> { enum { yes = 1 }; };
#define IS(A, B) (Same<A, B>::yes != 0)
#define IS_FLOAT(T) (IS(T, f32) || IS(T, f64))
#define IS_COMPLEX(T) (IS(T, c64) || IS(T, c128))

// Lane is a dtype's compute type, as on the CPU, and Wide its accumulator type for long sums.
template <class T> struct Types { typedef i64 Lane; typedef i64 Wide; };
template <> struct Types<u64> { typedef u64 Lane; typedef u64 Wide; };
template <> struct Types<f16> { typedef f32 Lane; typedef f64 Wide; };
template <> struct Types<bf16> { typedef f32 Lane; typedef f64 Wide; };
template <> struct Types<f32> { typedef f32 Lane; typedef f64 Wide; };
template <> struct Types<f64> { typedef f64 Lane; typedef f64 Wide; };
template <> struct Types<c64> { typedef c128 Lane; typedef c128 Wide; };
template <> struct Types<c128> { typedef c128 Lane; typedef c128 Wide; };
template <class T> using Lane = typename Types<T>::Lane;
template <class T> using Wide = typename Types<T>::Wide;

inline f32 infinity() { return __uint_as_float(0x7f800000u); }

inline f32 fromHalf(f16 x) {
  const u32 sign = u32(x.bits & 0x8000) << 16, magnitude = x.bits & 0x7fff;
  if (magnitude >= 0x7c00) return __uint_as_float(sign | 0x7f800000u | magnitude << 13);
  if (magnitude < 0x400) return __uint_as_float(sign | __float_as_uint(f32(magnitude) * (1.0f / 16777216.0f)));
  return __uint_as_float(sign | ((magnitude << 13) + (112u << 23)));
}

inline f16 toHalf(f32 x) {
  const u32 sign = __float_as_uint(x) >> 16 & 0x8000, bits = __float_as_uint(x) & 0x7fffffffu;
  if (bits > 0x7f800000u) return {u16(sign | 0x7e00)};
  if (bits >= 0x47800000u) return {u16(sign | 0x7c00)};
  // Below 2^-14, adding a half rounds to a multiple of 2^-24.
  if (bits < 0x38800000u) return {u16(sign | (__float_as_uint(__uint_as_float(bits) + 0.5f) - 0x3f000000u))};
  return {u16(sign | (bits - (112u << 23) + 0xfff + (bits >> 13 & 1)) >> 13)};
}

inline bf16 toBrain(f32 x) {
  const u32 bits = __float_as_uint(x);
  if ((bits & 0x7fffffffu) > 0x7f800000u) return {u16(bits >> 16 | 0x40)};
  return {u16((bits + 0x7fff + (bits >> 16 & 1)) >> 16)};
}

// C++ leaves it undefined what integer NaN or too large a float becomes. These give what Go does on amd64.
template <class T> inline i64 truncated(T x) { return fabs(x) < T(1ull << 63) ? i64(x) : i64(1ull << 63); }
template <class T> inline u64 truncatedUnsigned(T x) { return x >= T(1ull << 63) && x < 2 * T(1ull << 63) ? u64(x) : u64(truncated(x)); }

template <class To, class From> inline To cast(From x) {
  if constexpr (IS(To, From)) return x;
  else if constexpr (IS(From, f16)) return cast<To>(fromHalf(x));
  else if constexpr (IS(From, bf16)) return cast<To>(__uint_as_float(u32(x.bits) << 16));
  else if constexpr (IS_COMPLEX(From)) {
    if constexpr (IS(To, bool)) return x.re != 0 || x.im != 0;
    else if constexpr (IS(To, c64)) return {f32(x.re), f32(x.im)};
    else if constexpr (IS(To, c128)) return {f64(x.re), f64(x.im)};
    else return cast<To>(x.re);
  }
  else if constexpr (IS(To, bool)) return x != From(0);
  else if constexpr (IS(To, f16)) return toHalf(f32(x));
  else if constexpr (IS(To, bf16)) return toBrain(f32(x));
  else if constexpr (IS(To, c64)) return {f32(x), 0};
  else if constexpr (IS(To, c128)) return {f64(x), 0};
  else if constexpr (IS_FLOAT(To)) return To(x);
  else if constexpr (!IS_FLOAT(From)) return To(x);
  else if constexpr (IS(To, u64)) return truncatedUnsigned(x);
  else return To(truncated(x)); // so that a float beyond a narrow integer's range wraps
}

// A Pack is the adjacent elements of one vectorised load or store, which moves up to 16 bytes.
enum { packBytes = 16 };
template <class T, int N> struct alignas(N == 1 ? alignof(T) : N * sizeof(T) < packBytes ? N * sizeof(T) : packBytes) Pack { T of[N]; };

// A Width is the length of a pack, as a value from which generic lambdas take their code.
template <int N> struct Width { enum { lanes = N }; };
template <class T> using FullWidth = Width<int(packBytes / sizeof(T))>;
#define EACH_LANE(k, width) _Pragma("unroll") for (int k = 0; k < decltype(width)::lanes; k++)

// An Array is memory on the device. Kernels reach that in no other way.
template <class T> struct Array {
  u64 address;
  T& operator[](i64 i) const { return deviceMemory<T>(address + u64(i) * sizeof(T)); }
  Array from(i64 i) const { return {address + u64(i) * sizeof(T)}; }
  Lane<T> get(i64 i) const { return cast<Lane<T>>((*this)[i]); }
  template <class From> void set(i64 i, From x) const { (*this)[i] = cast<T>(x); }

  // The pack that starts at element i must be aligned.
  template <int N> Pack<T, N>& pack(Width<N>, i64 i) const { return deviceMemory<Pack<T, N>>(address + u64(i) * sizeof(T)); }

  template <int N> Pack<Lane<T>, N> load(Width<N> n, i64 i) const {
    const Pack<T, N> stored = pack(n, i);
    Pack<Lane<T>, N> x;
    EACH_LANE(k, n) x.of[k] = cast<Lane<T>>(stored.of[k]);
    return x;
  }

  template <class From, int N> void store(i64 i, const Pack<From, N>& x) const {
    Pack<T, N> stored;
    EACH_LANE(k, Width<N>()) stored.of[k] = cast<T>(x.of[k]);
    pack(Width<N>(), i) = stored;
  }
};

// The kinds of fault, which fault.go puts into words.
enum Fault { badIndex, badUnsignedIndex, badLabel, zeroDivisor, zeroUnsignedDivisor };

// A Guard stands in for a device-side assert, which would ruin the context. The first report stays.
struct Guard {
  Array<u64> record;
  u64 serial;
  bool tripped() const { return record[0] != 0; }
  void report(Fault kind, i64 value, i64 limit) const {
    if (atomicCAS(&record[0], 0ull, serial) != 0) return;
    record[1] = u64(kind);
    record[2] = u64(value);
    record[3] = u64(limit);
  }
};

// Integers wrap, which C++ promises only of unsigned ones.
template <class T> inline T Add(T x, T y) {
  if constexpr (IS(T, c128)) return {x.re + y.re, x.im + y.im};
  else if constexpr (IS_FLOAT(T)) return x + y;
  else return T(u64(x) + u64(y));
}

template <class T> inline T Mul(T x, T y) {
  if constexpr (IS(T, c128)) return {x.re * y.re - x.im * y.im, x.re * y.im + x.im * y.re};
  else if constexpr (IS_FLOAT(T)) return x * y;
  else return T(u64(x) * u64(y));
}

// NaN wins both of these, and 0 is greater than -0.
template <class T> inline T Maximum(T x, T y) {
  if constexpr (IS_FLOAT(T)) {
    if (x == 0 && y == 0) return x + y;
  }
  return x > y || x != x ? x : y;
}

template <class T> inline T Minimum(T x, T y) {
  if constexpr (IS_FLOAT(T)) {
    if (x == 0 && y == 0) return copysign(T(1), x) < 0 ? x : y;
  }
  return x < y || x != x ? x : y;
}

// EACH is a grid-stride loop: it spreads n items over the threads of a grid of any size.
#define EACH(i, n) \
  for (i64 i = i64(blockIdx.x) * blockThreads + threadIdx.x; i < (n); i += i64(gridDim.x) * blockThreads)

// EACH_BLOCK spreads n items over the blocks.
#define EACH_BLOCK(i, n) for (i64 i = blockIdx.x; i < (n); i += gridDim.x)
