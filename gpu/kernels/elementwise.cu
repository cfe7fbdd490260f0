// The primitives of elementwise programs, on lanes. program.go writes the kernels.

enum { walkAxes = 6 };

// A Walk finds a pack in each of N operands. Its axes are listed from the last.
template <int N> struct Walk {
  i64 size, tail, rank; // the tail is the elements after the last pack of a single axis
  struct { i64 length, strides[N]; } axes[walkAxes];
  // A product with 2^64 / length, rounded up, is the exact quotient of a 32-bit
  // number (Lemire and others, 2019). It is 0 where that does not serve.
  u64 reciprocals[walkAxes - 1];

  void locate(i64 i, i64 (&at)[N]) const {
#pragma unroll
    for (int k = 0; k < N; k++) at[k] = 0;
#pragma unroll
    for (int axis = 0; axis < walkAxes; axis++) {
      const bool last = axis + 1 == walkAxes || axis + 1 == rank;
      const i64 rest = last ? 0 : reciprocals[axis] ? __umul64hi(u64(i), reciprocals[axis]) : u64(i) / u64(axes[axis].length);
      const i64 position = i - rest * axes[axis].length;
#pragma unroll
      for (int k = 0; k < N; k++) at[k] += position * axes[axis].strides[k];
      if (last) break;
      i = rest;
    }
  }
};

enum { partsAtMost = 64 };

// Concat copies parts that are laid out alike, in packs of N, to places a step apart.
template <int N, class In> struct Concat {
  Walk<2> walk;
  Array<In> out;
  i64 step, count;
  Array<In> parts[partsAtMost];

  void run() const {
    EACH_BLOCK(work, (walk.size + blockThreads - 1) / blockThreads * count) {
      const i64 piece = work / count, part = work - piece * count, i = piece * blockThreads + threadIdx.x;
      if (i >= walk.size) continue;
      i64 at[2];
      walk.locate(i, at);
      out.pack(Width<N>(), at[0] + part * step) = parts[part].pack(Width<N>(), at[1]);
    }
  }
};

template <class T> struct Literal {
  u64 words[2];
  T value() const {
    T x;
    memcpy(&x, words, sizeof x);
    return x;
  }
};

#define FROM_LIBRARY(Op, function) template <class T> inline T Op(T x) { return function(x); }
FROM_LIBRARY(Sqrt, sqrt) FROM_LIBRARY(Exp, exp) FROM_LIBRARY(Expm1, expm1) FROM_LIBRARY(Log, log)
FROM_LIBRARY(Log1p, log1p) FROM_LIBRARY(Sin, sin) FROM_LIBRARY(Cos, cos) FROM_LIBRARY(Tan, tan)
FROM_LIBRARY(Asin, asin) FROM_LIBRARY(Acos, acos) FROM_LIBRARY(Atan, atan) FROM_LIBRARY(Sinh, sinh)
FROM_LIBRARY(Cosh, cosh) FROM_LIBRARY(Tanh, tanh) FROM_LIBRARY(Asinh, asinh) FROM_LIBRARY(Acosh, acosh)
FROM_LIBRARY(Atanh, atanh) FROM_LIBRARY(Erf, erf) FROM_LIBRARY(Erfc, erfc) FROM_LIBRARY(LogGamma, lgamma)
FROM_LIBRARY(Floor, floor) FROM_LIBRARY(Ceil, ceil) FROM_LIBRARY(Round, rint) FROM_LIBRARY(Trunc, trunc)

inline f32 ErfInv(f32 x) { return erfinvf(x); }
inline f64 ErfInv(f64 x) { return erfinv(x); }
template <class T> inline T Atan2(T x, T y) { return atan2(x, y); }
template <class T> inline T Hypot(T x, T y) { return hypot(x, y); }

inline bool Not(bool x) { return !x; }
inline bool And(bool x, bool y) { return x && y; }
inline bool Or(bool x, bool y) { return x || y; }
template <class T> inline T BitAnd(T x, T y) { return x & y; }
template <class T> inline T BitOr(T x, T y) { return x | y; }
template <class T> inline T BitXor(T x, T y) { return x ^ y; }
template <class T> inline bool Equal(T x, T y) { return x == y; }
template <class T> inline bool Less(T x, T y) { return x < y; }
template <class T> inline bool LessEqual(T x, T y) { return x <= y; }
template <class T> inline T Where(bool condition, T x, T y) { return condition ? x : y; }
template <class T> inline T Div(T x, T y) { return x / y; }
template <class T> inline bool negative(T x) { return !IS(T, u64) && x < T(0); }
template <class T> inline T Sign(T x) { return x > 0 ? T(1) : negative(x) ? T(-1) : T(0); }

template <class T> inline T Neg(T x) {
  if constexpr (IS_FLOAT(T)) return -x;
  else return T(0 - u64(x));
}

template <class T> inline T Abs(T x) {
  if constexpr (IS_FLOAT(T)) return fabs(x);
  else return negative(x) ? Neg(x) : x;
}

// An integer's negative power is truncated.
template <class T> inline T Pow(T x, T y) {
  if constexpr (IS_FLOAT(T)) return y == 2 ? x * x : pow(x, y);
  else {
    if (negative(y)) {
      if (x != 1 && x != T(-1)) return 0;
      y &= 1;
    }
    T result = 1;
    for (; y > 0; x = Mul(x, x), y >>= 1)
      if (y & 1) result = Mul(result, x);
    return result;
  }
}

template <class T> inline T truncatedRemainder(const Guard& guard, T x, T y) {
  if constexpr (IS_FLOAT(T)) return fmod(x, y);
  else {
    if (y == 0) guard.report(IS(T, u64) ? zeroUnsignedDivisor : zeroDivisor, i64(x), 0);
    return y == 0 || (negative(y) && y == T(-1)) ? 0 : x % y; // the least integer over -1 overflows
  }
}

// The quotient rounds down, so the remainder has the divisor's sign.
template <class T> inline T Mod(const Guard& guard, T x, T y) {
  const T rest = truncatedRemainder(guard, x, y);
  return rest != 0 && negative(rest) != negative(y) ? rest + y : rest;
}

template <class T> inline T FloorDiv(const Guard& guard, T x, T y) {
  const T rest = truncatedRemainder(guard, x, y);
  const bool above = rest != 0 && negative(rest) != negative(y);
  if constexpr (IS_FLOAT(T)) return y == 0 ? x / y : T(round((f64(x) - f64(rest)) / f64(y)) - f64(above));
  else return y == 0 ? 0 : negative(y) && y == T(-1) ? Neg(x) : x / y - T(above);
}

template <class T> inline c128 Complex(T x, T y) { return {f64(x), f64(y)}; }
inline f64 Real(c128 z) { return z.re; }
inline f64 Imag(c128 z) { return z.im; }
inline c128 Conj(c128 z) { return {z.re, -z.im}; }
inline c128 Neg(c128 z) { return {-z.re, -z.im}; }
inline f64 Abs(c128 z) { return hypot(z.re, z.im); }
inline bool Equal(c128 x, c128 y) { return x.re == y.re && x.im == y.im; }
inline c128 Sign(c128 z) { return Abs(z) == 0 ? c128{0, 0} : c128{z.re / Abs(z), z.im / Abs(z)}; }

// Dividing through by the divisor's larger part keeps its square from overflowing.
inline c128 Div(c128 x, c128 y) {
  if (y.re == 0 && y.im == 0) return {x.re / y.re, x.im / y.re};
  if (fabs(y.re) >= fabs(y.im)) {
    const f64 ratio = y.im / y.re, scale = y.re + ratio * y.im;
    return {(x.re + x.im * ratio) / scale, (x.im - x.re * ratio) / scale};
  }
  const f64 ratio = y.re / y.im, scale = y.im + ratio * y.re;
  return {(x.re * ratio + x.im) / scale, (x.im * ratio - x.re) / scale};
}

template <class T> inline T Sub(T x, T y) { return Add(x, Neg(y)); }
