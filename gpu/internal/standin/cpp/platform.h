// This takes the place of kernels/platform.cu, and of CUDA's built-in names. Its one warp
// function is a shuffle. Between shuffles, the threads of a warp do not run in lock-step.
#include <math.h>
#include <string.h>

#include "abi.h"

extern "C" { Machine* machine; }

#define threadIdx machine->thread
#define blockIdx machine->block
#define gridDim machine->grid
#define __syncthreads() machine->barrier(__LINE__)
#define __shfl_xor_sync(members, word, laneMask) machine->shuffle(members, word, laneMask, __LINE__)
inline void __threadfence() {} // blocks run one after another

#define KERNEL(name, ...) \
  static_assert(alignof(__VA_ARGS__) == 8 && sizeof(__VA_ARGS__) <= 4096, "arguments are at most 512 words"); \
  extern "C" { Entry name = {sizeof(__VA_ARGS__), [](const void* kernel) { static_cast<const __VA_ARGS__*>(kernel)->run(); }}; }

#define SHARED(name, ...) \
  static char name##Site; \
  auto& name = *static_cast<__VA_ARGS__*>(machine->shared(&name##Site, sizeof(__VA_ARGS__)))

template <class T> inline T& deviceMemory(unsigned long long address) {
  return *static_cast<T*>(machine->memory(address, sizeof(T), alignof(T)));
}

inline float __uint_as_float(unsigned x) { return __builtin_bit_cast(float, x); }
inline unsigned __float_as_uint(float x) { return __builtin_bit_cast(unsigned, x); }
inline double __longlong_as_double(long long x) { return __builtin_bit_cast(double, x); }
inline long long __double_as_longlong(double x) { return __builtin_bit_cast(long long, x); }
inline unsigned long long __umul64hi(unsigned long long x, unsigned long long y) { return (unsigned __int128)x * y >> 64; }

inline unsigned long long atomicCAS(unsigned long long* at, unsigned long long expected, unsigned long long value) {
  const unsigned long long old = *at;
  if (old == expected) *at = value;
  return old;
}

inline unsigned atomicInc(unsigned* at, unsigned limit) {
  const unsigned old = *at;
  *at = old >= limit ? 0 : old + 1;
  return old;
}

// The C library has none, so this bisects.
inline double erfinv(double y) {
  if (!(fabs(y) < 1)) return fabs(y) == 1 ? y * INFINITY : NAN;
  if (y == 0) return y;
  double low = 0, high = 7;
  for (int i = 0; i < 120; i++) (erf((low + high) / 2) < fabs(y) ? low : high) = (low + high) / 2;
  return copysign(low, y);
}
inline float erfinvf(float y) { return erfinv(y); }
