// All that the kernels ask of CUDA beyond its built-in names. Tests replace this
// file to run the others on the host.
//
// A kernel is a struct with a method run. Its fields are its arguments, and are
// made of 8-byte words only, so that Go can lay them out with no padding. The launch bounds
// ask for only one block on a multiprocessor, or the assembler would spill registers to fit more.
#define KERNEL(name, ...) \
  extern "C" __global__ void __launch_bounds__(256, 1) name(const __grid_constant__ __VA_ARGS__ kernel) { kernel.run(); }

#define SHARED(name, ...) __shared__ __VA_ARGS__ name

template <class T> inline T& deviceMemory(unsigned long long address) { return *reinterpret_cast<T*>(address); }
