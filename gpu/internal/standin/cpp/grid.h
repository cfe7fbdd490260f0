// The running of kernels.
#include <setjmp.h>
#include <ucontext.h>

#include <algorithm>
#include <cmath>
#include <cstring>

#include "state.h"

namespace {

// A fiber is one thread of the running block. It runs until a barrier, a shuffle or its end.
struct Fiber {
  jmp_buf place;
  bool made;
  int line;          // of the barrier at which it waits, or minus that of the shuffle, or 0 at its end
  unsigned words[2]; // what it offers in shuffles, by turns
};

const unsigned warpThreads = 32;
const size_t stackBytes = 128 << 10, sharedLimit = 48 << 10;

Fiber fibers[256];
jmp_buf scheduler;
const Entry* entry;
const void* entryArguments;
alignas(16) char sharedMemory[2 * sharedLimit];
struct { const void* site; size_t offset; } sites[64];
size_t siteCount, sharedUsed;
unsigned blockThreads, turn;

void barrier(int line);
unsigned shuffle(unsigned members, unsigned word, int laneMask, int line);

void* shared(const void* site, unsigned long bytes) {
  for (size_t i = 0; i < siteCount; i++)
    if (sites[i].site == site) return sharedMemory + sites[i].offset;
  if (sharedUsed + bytes > sharedLimit) return violation("too much shared memory"), sharedMemory;
  sites[siteCount++] = {site, sharedUsed};
  sharedUsed += (bytes + 15) & ~15ul;
  return memset(sharedMemory + sites[siteCount - 1].offset, 0xff, bytes);
}

Machine machine = {{}, {}, {}, barrier, shuffle, reach, shared};

void barrier(int line) {
  Fiber& fiber = fibers[machine.thread.x];
  fiber.line = line;
  if (!_setjmp(fiber.place)) _longjmp(scheduler, 1);
}

unsigned shuffle(unsigned members, unsigned word, int laneMask, int line) {
  const unsigned thread = machine.thread.x, slot = turn % 2;
  if (members != ~0u || unsigned(laneMask) >= warpThreads || blockThreads % warpThreads) return violation("a shuffle is not of one whole warp"), word;
  fibers[thread].words[slot] = word;
  barrier(-line);
  return fibers[thread ^ laneMask].words[slot];
}

void fiberMain() {
  for (;;) entry->run(entryArguments), barrier(0);
}

// Only a fiber's first turn goes through setcontext, which makes a system call.
void resume(unsigned thread) {
  machine.thread.x = thread;
  if (_setjmp(scheduler)) return;
  if (fibers[thread].made) _longjmp(fibers[thread].place, 1);
  fibers[thread].made = true;
  static ucontext_t start;
  getcontext(&start);
  start.uc_stack = {malloc(stackBytes), 0, stackBytes};
  makecontext(&start, fiberMain, 0);
  setcontext(&start);
}

bool together(unsigned from, unsigned to) {
  return std::all_of(fibers + from, fibers + to, [=](const Fiber& fiber) { return fiber.line == fibers[from].line; });
}

// Each warp goes through all its shuffles, up to the next barrier, before another starts.
// The result is false if some threads wait where the others never come.
bool runBlock(bool backwards) {
  const unsigned warps = (blockThreads + warpThreads - 1) / warpThreads;
  siteCount = sharedUsed = 0;
  do {
    for (unsigned warp = 0; warp < warps; warp++) {
      const unsigned from = (backwards ? warps - 1 - warp : warp) * warpThreads, to = std::min(blockThreads, from + warpThreads);
      do {
        turn++;
        for (unsigned i = 0; i < to - from; i++) resume(backwards ? to - 1 - i : from + i);
        if (!together(from, to)) return false;
      } while (fibers[from].line < 0);
    }
    if (!together(0, blockThreads)) return false;
  } while (fibers[0].line != 0);
  return true;
}

// The golden ratio keeps a sample from falling in step with a pattern in the work.
unsigned sampledBlock(unsigned i, unsigned samples, unsigned blocks) { return (i + std::fmod(0.5 + i * 0.618034, 1)) * blocks / samples; }

}  // namespace

// Threads and blocks run forwards and backwards by turns, so a missing barrier gives wrong results.
void runGrid(CUfunction function, unsigned blocks, unsigned threads, const std::string& arguments) {
  static bool backwards;
  if (!(entry = entryOf(function))) return void(violation(function->name + " does not compile"));
  if (entry->argumentBytes != arguments.size()) return void(violation(function->name + " has arguments of the wrong size"));
  entryArguments = arguments.data();
  machine.grid.x = blocks, blockThreads = threads;
  backwards = !backwards;
  const unsigned samples = estimating ? std::min(blocks, 8u) : blocks;
  const unsigned long before = moved;
  for (unsigned i = 0; i < samples; i++) {
    machine.block.x = samples < blocks ? sampledBlock(i, samples, blocks) : backwards ? blocks - 1 - i : i;
    if (runBlock(backwards != i % 2)) continue;
    for (Fiber& fiber : fibers) fiber.made = false;
    return void(violation(function->name + " has threads that do not meet at a barrier or a shuffle"));
  }
  moved = before + (moved - before) * blocks / samples;
}
