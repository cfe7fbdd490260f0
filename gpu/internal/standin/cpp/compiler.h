// NVRTC. A cubin here is the source itself. When one must first run, all that
// are waiting are built together by the host's compiler.
#include <dlfcn.h>
#include <nvrtc.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <cstring>
#include <map>
#include <set>
#include <vector>

#include "state.h"

struct _nvrtcProgram { std::string source; };

namespace {

std::atomic<bool> holding, failing;
std::atomic<int> compiling;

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
      FILE* compiler = popen(("c++ -x c++ -std=c++17 -shared -fPIC -w -ffp-contract=off -Wl,-Bsymbolic -fsanitize=bounds,float-cast-overflow "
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

const Entry* entryOf(CUfunction function) {
  if (!function->entry) buildWaiting();
  return function->entry;
}

extern "C" {

// These are for the tests.
void standInHoldCompiles(bool on) { holding = on; }
void standInFailCompiles(bool on) { failing = on; }
int standInCompiling() { return compiling; }

nvrtcResult nvrtcVersion(int* major, int* minor) { return *major = 13, *minor = 0, NVRTC_SUCCESS; }
const char* nvrtcGetErrorString(nvrtcResult) { return "the stand-in was misused"; }
nvrtcResult nvrtcGetNumSupportedArchs(int* count) { return *count = 4, NVRTC_SUCCESS; }
nvrtcResult nvrtcGetSupportedArchs(int* archs) { return archs[0] = 70, archs[1] = 75, archs[2] = 80, archs[3] = 90, NVRTC_SUCCESS; }
nvrtcResult nvrtcDestroyProgram(nvrtcProgram* program) { return delete *program, NVRTC_SUCCESS; }
nvrtcResult nvrtcGetProgramLogSize(nvrtcProgram, size_t* bytes) { return *bytes = 1, NVRTC_SUCCESS; }
nvrtcResult nvrtcGetProgramLog(nvrtcProgram, char* log) { return *log = 0, NVRTC_SUCCESS; }
nvrtcResult nvrtcGetCUBINSize(nvrtcProgram program, size_t* bytes) { return *bytes = program->source.size() + 1, NVRTC_SUCCESS; }
nvrtcResult nvrtcGetCUBIN(nvrtcProgram program, char* cubin) { return strcpy(cubin, program->source.c_str()), NVRTC_SUCCESS; }

nvrtcResult nvrtcCompileProgram(nvrtcProgram, int, const char* const*) {
  for (compiling++; holding;) usleep(1000);
  compiling--;
  return failing ? NVRTC_ERROR_COMPILATION : NVRTC_SUCCESS;
}

nvrtcResult nvrtcCreateProgram(nvrtcProgram* program, const char* source, const char*, int, const char* const*, const char* const*) {
  return *program = new _nvrtcProgram{source}, NVRTC_SUCCESS;
}

}  // extern "C"
