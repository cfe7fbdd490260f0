// The state that the stand-in's driver, compiler and cuBLAS share.
#pragma once

#include <cuda.h>

#include <deque>
#include <functional>
#include <mutex>
#include <string>

#include "abi.h"

struct CUctx_st {
  size_t allocated;
  CUstream stream;  // the one that was last given work to run
};

struct CUgraph_st {
  CUcontext context;
  std::deque<std::function<void()>> commands;
  bool spoiled = false;
};

// Work runs only when the host waits for it, so a missing wait shows.
struct CUstream_st {
  CUcontext context;
  std::deque<std::function<void()>> queue;
  unsigned long queued = 0, done = 0;
  CUgraph capture = nullptr;
};

struct CUfunc_st {
  CUcontext context;
  std::string name;
  const Entry* entry = nullptr;
};

// One lock covers everything.
extern std::mutex everything;
#define CONTROL std::lock_guard<std::mutex> lock(everything)
// LOCK starts a function of NVIDIA's, and counts the call.
#define LOCK CONTROL; calls++
extern unsigned long calls;

// moved counts the bytes that work has loaded and stored. While estimating, work touches no memory:
// products and fills are only counted, and a sample of each kernel's blocks runs on zeros.
extern unsigned long moved;
extern bool estimating;

// violation records a misuse, and returns the error for the call that made it.
CUresult violation(const std::string& what);
#define NEED(condition) \
  if (!(condition)) return violation(std::string(__func__) + " needs " #condition)

// mayInterrupt reports whether neither this thread nor the stream, which may be null, is
// capturing. If one is, its capture is spoiled, as the driver's would be.
bool mayInterrupt(CUstream stream);
#define OUTSIDE_CAPTURE(stream) \
  if (!mayInterrupt(stream)) return violation(std::string(__func__) + " during a capture"), CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED

// inContext reports whether a stream's context is current on this thread.
bool inContext(CUstream stream);
void enqueue(CUstream stream, std::function<void()> work);

// reach translates an address of the device whose work is running.
void* reach(unsigned long long address, unsigned long bytes, unsigned long alignment);

void addModule(const char* source, CUfunction function);
// entryOf builds a function if need be, and returns null if it does not compile.
const Entry* entryOf(CUfunction function);
void runGrid(CUfunction function, unsigned blocks, unsigned threads, const std::string& arguments);
