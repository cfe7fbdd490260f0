// NVRTC, and the running of kernels. A cubin here is the source itself. When one
// must first run, all that are waiting are built together by the host's compiler.
#include <dlfcn.h>
#include <nvrtc.h>
#include <setjmp.h>
#include <ucontext.h>
#include <unistd.h>

#include <cstdio>
#include <cstring>
#include <map>
#include <set>
#include <vector>

#include "state.h"

struct _nvrtcProgram { std::string source; };

namespace {

// A fiber is one thread of the running block. It runs until a barrier or its end.
struct Fiber {
  jmp_buf place;
  bool made;
  int line; // of the barrier at which it waits, or 0 at its end
};

const size_t stackBytes = 128 << 10, sharedLimit = 48 << 10;

Fiber fibers[256];
jmp_buf scheduler;
const Entry* entry;
const void* entryArguments;
alignas(16) char sharedMemory[2 * sharedLimit];
struct { const void* site; size_t offset; } sites[64];
size_t siteCount, sharedUsed;

void barrier(int line);

void* shared(const void* site, unsigned long bytes) {
  for (size_t i = 0; i < siteCount; i++)
    if (sites[i].site == site) return sharedMemory + sites[i].offset;
  if (sharedUsed + bytes > sharedLimit) return violation("too much shared memory"), sharedMemory;
  sites[siteCount++] = {site, sharedUsed};
  sharedUsed += (bytes + 15) & ~15ul;
  return memset(sharedMemory + sites[siteCount - 1].offset, 0xff, bytes);
}

Machine machine = {{}, {}, {}, barrier, reach, shared};

void barrier(int line) {
  Fiber& fiber = fibers[machine.thread.x];
  fiber.line = line;
  if (!_setjmp(fiber.place)) _longjmp(scheduler, 1);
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

std::vector<CUfunction> waiting;
std::vector<std::string> waitingParts;
std::set<std::string> seenParts;
std::map<std::string, const Entry*> entries;

void buildWaiting() {
  if (!waitingParts.empty()) {
    std::string text = "#include \"platform.h\"\n";
    for (const std::string& part : waitingParts) text += part;
    waitingParts.clear(), seenParts.clear();
    const std::string base = FOLDER "/" + std::to_string(std::hash<std::string>()(text)), path = base + ".so";
    if (access(path.c_str(), R_OK) != 0) {
      const std::string draft = base + "." + std::to_string(getpid());
      FILE* compiler = popen(("c++ -x c++ -std=c++17 -shared -fPIC -w -ffp-contract=off -Wl,-Bsymbolic -fsanitize=bounds "
                              "-fsanitize-undefined-trap-on-error -I '" FOLDER "' -o '" + draft + "' -").c_str(), "w");
      fputs(text.c_str(), compiler);
      if (pclose(compiler) == 0) rename(draft.c_str(), path.c_str());
    }
    if (void* library = dlopen(path.c_str(), RTLD_NOW)) {
      *static_cast<Machine**>(dlsym(library, "machine")) = &machine;
      for (CUfunction function : waiting)
        if (void* found = dlsym(library, function->name.c_str())) entries[function->name] = static_cast<Entry*>(found);
    }
  }
  for (CUfunction function : waiting)
    if (entries.count(function->name)) function->entry = entries[function->name];
  waiting.clear();
}

}  // namespace

void addModule(const char* text, CUfunction function) {
  waiting.push_back(function);
  if (entries.count(function->name)) return;
  const std::string source = text, marker = "\n#line 1 ";
  for (size_t start = source.find(marker), end; start != std::string::npos; start = end) {
    end = source.find(marker, start + 1);
    const std::string part = source.substr(start, end - start);
    if (part.find("\"platform.cu\"") != marker.size() && seenParts.insert(part).second) waitingParts.push_back(part);
  }
}

// Threads and blocks run forwards and backwards by turns, so a missing barrier gives wrong results.
void runGrid(CUfunction function, unsigned blocks, unsigned threads, const std::string& arguments) {
  static bool backwards;
  if (!function->entry) buildWaiting();
  if (!(entry = function->entry)) return void(violation(function->name + " does not compile"));
  if (entry->argumentBytes != arguments.size()) return void(violation(function->name + " has arguments of the wrong size"));
  entryArguments = arguments.data();
  machine.grid.x = blocks;
  backwards = !backwards;
  for (unsigned block = 0; block < blocks; block++) {
    machine.block.x = backwards ? blocks - 1 - block : block;
    siteCount = sharedUsed = 0;
    do {
      for (unsigned thread = 0; thread < threads; thread++) resume(backwards != block % 2 ? threads - 1 - thread : thread);
      for (unsigned thread = 1; thread < threads; thread++) {
        if (fibers[thread].line == fibers[0].line) continue;
        for (Fiber& fiber : fibers) fiber.made = false;
        return void(violation(function->name + " has threads that do not meet at a barrier"));
      }
    } while (fibers[0].line != 0);
  }
}

extern "C" {

nvrtcResult nvrtcVersion(int* major, int* minor) { return *major = 13, *minor = 0, NVRTC_SUCCESS; }
const char* nvrtcGetErrorString(nvrtcResult) { return "the stand-in was misused"; }
nvrtcResult nvrtcGetNumSupportedArchs(int* count) { return *count = 3, NVRTC_SUCCESS; }
nvrtcResult nvrtcGetSupportedArchs(int* archs) { return archs[0] = 75, archs[1] = 80, archs[2] = 90, NVRTC_SUCCESS; }
nvrtcResult nvrtcDestroyProgram(nvrtcProgram* program) { return delete *program, NVRTC_SUCCESS; }
nvrtcResult nvrtcCompileProgram(nvrtcProgram, int, const char* const*) { return NVRTC_SUCCESS; }
nvrtcResult nvrtcGetProgramLogSize(nvrtcProgram, size_t* bytes) { return *bytes = 1, NVRTC_SUCCESS; }
nvrtcResult nvrtcGetProgramLog(nvrtcProgram, char* log) { return *log = 0, NVRTC_SUCCESS; }
nvrtcResult nvrtcGetCUBINSize(nvrtcProgram program, size_t* bytes) { return *bytes = program->source.size() + 1, NVRTC_SUCCESS; }
nvrtcResult nvrtcGetCUBIN(nvrtcProgram program, char* cubin) { return strcpy(cubin, program->source.c_str()), NVRTC_SUCCESS; }

nvrtcResult nvrtcCreateProgram(nvrtcProgram* program, const char* source, const char*, int, const char* const*, const char* const*) {
  return *program = new _nvrtcProgram{source}, NVRTC_SUCCESS;
}

}  // extern "C"
