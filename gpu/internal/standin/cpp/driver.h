// The driver. Its functions are defined against NVIDIA's own declarations.
#include <cstdlib>
#include <cstring>
#include <map>
#include <utility>
#include <vector>

#include "state.h"

std::mutex everything;
unsigned long calls, moved;
bool estimating;

struct CUevent_st {
  CUcontext context;
  CUstream stream = nullptr;
  unsigned long position = 0;
  bool asked = false;
};

struct CUmod_st {
  CUcontext context;
  std::string source;
};

namespace {

// A device address is a block's number above an offset, so the host cannot follow one.
struct Block {
  char* data;
  size_t bytes, usable;
  CUcontext context;
};
const int offsetBits = 36;
const CUdeviceptr firstOffset = 1ull << (offsetBits - 1);

const int deviceCount = 2;
size_t deviceBytes = 256 << 20, availableBytes = 224 << 20;
size_t pageCache;
unsigned long commands;

std::vector<Block> blocks(1);
std::map<const char*, size_t> pinned;
CUctx_st contexts[deviceCount];
thread_local CUcontext current;
CUcontext running;
int driverVersion = 13000, visibleDevices = deviceCount;
// One processor makes grids small, so that kernels must loop. The second device is too old for bfloat16 products.
int processors = 1, archs[deviceCount] = {90, 75};
bool started, stalled, dryRun;
std::string violations;

void drain(CUstream stream, unsigned long position) {
  running = stream->context;
  for (; stream->done < position; stream->done++) {
    stream->queue.front()();
    stream->queue.pop_front();
  }
}

bool isPinned(const void* data, size_t bytes) {
  const char* start = static_cast<const char*>(data);
  auto found = pinned.upper_bound(start);
  return found != pinned.begin() && (--found, start + bytes <= found->first + found->second);
}

Block* blockAt(CUdeviceptr address) {
  const size_t number = address >> offsetBits;
  return number < blocks.size() && blocks[number].data ? &blocks[number] : nullptr;
}

}  // namespace

CUresult violation(const std::string& what) {
  if (violations.size() < 2000) violations += what + "\n";
  return CUDA_ERROR_INVALID_VALUE;
}

bool inContext(CUstream stream) { return stream && stream->context == current; }

void enqueue(CUstream stream, std::function<void()> work) {
  if (stream->capture) return stream->capture->commands.push_back(std::move(work));
  stream->context->stream = stream;
  commands++;
  if (dryRun && !estimating) return;
  stream->queue.push_back(std::move(work));
  stream->queued++;
}

void* reach(unsigned long long address, unsigned long bytes, unsigned long alignment) {
  moved += bytes;
  alignas(16) static char zeros[256];
  if (estimating && bytes <= sizeof zeros) return memset(zeros, 0, bytes);
  const Block* block = blockAt(address);
  const size_t offset = address % (1ull << offsetBits) - firstOffset;
  const char* fault = !block                                                      ? "memory that is not allocated"
                      : block->context != running                                 ? "another device's memory"
                      : block->usable == 0                                        ? "a freed buffer"
                      : offset > block->usable || bytes > block->usable - offset ? "memory out of bounds"
                      : offset % alignment                                        ? "a misaligned address"
                                                                                  : nullptr;
  if (!fault) return block->data + offset;
  violation(std::string("access to ") + fault);
  static void* elsewhere = calloc(deviceBytes, 1);
  return elsewhere;
}

extern "C" {

// These are for the tests.
const char* standInViolations() {
  CONTROL;
  static std::string taken;
  taken = violations, violations.clear();
  return taken.c_str();
}

void standInPretend(int version, int devices) { CONTROL; driverVersion = version, visibleDevices = devices; }
void standInPretendArch(int device, int arch) { CONTROL; archs[device] = arch; }
void standInPretendIntegrated(size_t cached) { CONTROL; pageCache = cached; }
void standInResize(size_t bytes, int count) { CONTROL; deviceBytes = availableBytes = bytes, processors = count; }
void standInEstimate(bool on) { CONTROL; estimating = on; }
unsigned long standInMoved() { CONTROL; return moved; }
unsigned long standInCalls() { CONTROL; return calls; }
unsigned long standInCommands() { CONTROL; return commands; }
void standInStall(bool on) { CONTROL; stalled = on; }
void standInDryRun(bool on) { CONTROL; dryRun = on; }
unsigned long standInQueued(int device) { CONTROL; return contexts[device].stream->queue.size(); }

void standInAnnotate(CUdeviceptr address, size_t bytes) {
  CONTROL;
  enqueue(blockAt(address)->context->stream, [=] {
    if (Block* block = blockAt(address)) block->usable = bytes;
  });
}

CUresult cuInit(unsigned flags) {
  LOCK;
  NEED(flags == 0);
  if (visibleDevices == 0) return CUDA_ERROR_NO_DEVICE;
  started = true;
  return CUDA_SUCCESS;
}

CUresult cuDriverGetVersion(int* version) { return *version = driverVersion, CUDA_SUCCESS; }

CUresult cuGetErrorString(CUresult error, const char** text) {
  *text = error == CUDA_ERROR_NO_DEVICE ? "no device" : error == CUDA_ERROR_OUT_OF_MEMORY ? "out of memory" : "the stand-in was misused";
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int* count) { LOCK; NEED(started); return *count = visibleDevices, CUDA_SUCCESS; }
CUresult cuDeviceGet(CUdevice* device, int ordinal) { LOCK; NEED(started && ordinal < deviceCount); return *device = ordinal, CUDA_SUCCESS; }
CUresult cuDeviceGetName(char* name, int length, CUdevice) { return strncpy(name, "a stand-in", length), CUDA_SUCCESS; }
CUresult cuDeviceTotalMem(size_t* bytes, CUdevice) { return *bytes = deviceBytes, CUDA_SUCCESS; }

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice device) {
  LOCK;
  switch (attribute) {
    case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT: return *value = processors, CUDA_SUCCESS;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: return *value = archs[device] / 10, CUDA_SUCCESS;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: return *value = archs[device] % 10, CUDA_SUCCESS;
    case CU_DEVICE_ATTRIBUTE_INTEGRATED: return *value = pageCache > 0, CUDA_SUCCESS;
    default: return violation("an unknown attribute");
  }
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) { LOCK; NEED(started); return *context = &contexts[device], CUDA_SUCCESS; }
CUresult cuCtxSetCurrent(CUcontext context) { LOCK; return current = context, CUDA_SUCCESS; }

CUresult cuMemGetInfo(size_t* available, size_t* total) {
  LOCK;
  NEED(current);
  const size_t unheld = availableBytes - current->allocated;
  return *available = unheld - std::min(unheld, pageCache), *total = deviceBytes, CUDA_SUCCESS;
}

CUresult cuMemAlloc(CUdeviceptr* address, size_t bytes) {
  LOCK;
  OUTSIDE_CAPTURE(nullptr);
  NEED(current && bytes > 0);
  if (bytes > availableBytes - current->allocated) return CUDA_ERROR_OUT_OF_MEMORY;
  current->allocated += bytes;
  *address = CUdeviceptr(blocks.size()) << offsetBits | firstOffset;
  blocks.push_back({static_cast<char*>(malloc(bytes)), bytes, bytes, current});
  memset(blocks.back().data, 0xff, std::min<size_t>(bytes, 1 << 16));
  return CUDA_SUCCESS;
}

CUresult cuMemFree(CUdeviceptr address) {
  LOCK;
  OUTSIDE_CAPTURE(nullptr);
  Block* block = blockAt(address);
  NEED(block && block->context == current && address % (1ull << offsetBits) == firstOffset);
  current->allocated -= block->bytes;
  free(block->data);
  block->data = nullptr;
  return CUDA_SUCCESS;
}

CUresult cuMemAllocHost(void** data, size_t bytes) {
  LOCK;
  OUTSIDE_CAPTURE(nullptr);
  NEED(current && bytes > 0);
  pinned[static_cast<char*>(*data = calloc(bytes, 1))] = bytes;
  return CUDA_SUCCESS;
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr dst, const void* src, size_t bytes, CUstream stream) {
  LOCK;
  OUTSIDE_CAPTURE(stream);
  NEED(inContext(stream) && isPinned(src, bytes));
  return enqueue(stream, [=] { memcpy(reach(dst, bytes, 1), src, bytes); }), CUDA_SUCCESS;
}

CUresult cuMemcpyDtoHAsync(void* dst, CUdeviceptr src, size_t bytes, CUstream stream) {
  LOCK;
  OUTSIDE_CAPTURE(stream);
  NEED(inContext(stream) && isPinned(dst, bytes));
  return enqueue(stream, [=] { memcpy(dst, reach(src, bytes, 1), bytes); }), CUDA_SUCCESS;
}

CUresult cuMemsetD8Async(CUdeviceptr dst, unsigned char value, size_t bytes, CUstream stream) {
  LOCK;
  NEED(inContext(stream));
  return enqueue(stream, [=] { estimating ? void(moved += bytes) : void(memset(reach(dst, bytes, 1), value, bytes)); }), CUDA_SUCCESS;
}

CUresult cuStreamCreate(CUstream* stream, unsigned flags) {
  LOCK;
  NEED(current && flags == CU_STREAM_NON_BLOCKING);
  *stream = new CUstream_st{current};
  return CUDA_SUCCESS;
}

CUresult cuStreamSynchronize(CUstream stream) { LOCK; OUTSIDE_CAPTURE(stream); NEED(inContext(stream)); return drain(stream, stream->queued), CUDA_SUCCESS; }

CUresult cuEventCreate(CUevent* event, unsigned flags) {
  LOCK;
  NEED(current && flags == CU_EVENT_DISABLE_TIMING);
  return *event = new CUevent_st{current}, CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent event, CUstream stream) {
  LOCK;
  OUTSIDE_CAPTURE(stream);
  NEED(inContext(stream) && event->context == current);
  return *event = {current, stream, stream->queued}, CUDA_SUCCESS;
}

// The first answer is always no.
CUresult cuEventQuery(CUevent event) {
  LOCK;
  OUTSIDE_CAPTURE(nullptr);
  NEED(inContext(event->stream));
  if (event->stream->done >= event->position) return CUDA_SUCCESS;
  if (stalled || !std::exchange(event->asked, true)) return CUDA_ERROR_NOT_READY;
  return drain(event->stream, event->position), CUDA_SUCCESS;
}

CUresult cuEventSynchronize(CUevent event) { LOCK; OUTSIDE_CAPTURE(nullptr); NEED(inContext(event->stream)); return drain(event->stream, event->position), CUDA_SUCCESS; }

CUresult cuModuleLoadData(CUmodule* module, const void* image) {
  LOCK;
  OUTSIDE_CAPTURE(nullptr);
  NEED(current);
  if (availableBytes - current->allocated < 1 << 20) return CUDA_ERROR_OUT_OF_MEMORY;  // code takes room too
  return *module = new CUmod_st{current, static_cast<const char*>(image)}, CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
  LOCK;
  NEED(module->context == current && module->source.find("KERNEL(" + std::string(name) + ",") != std::string::npos);
  addModule(module->source.c_str(), *function = new CUfunc_st{current, name});
  return CUDA_SUCCESS;
}

CUresult cuLaunchKernel(CUfunction function, unsigned gridX, unsigned gridY, unsigned gridZ, unsigned blockX, unsigned blockY,
                        unsigned blockZ, unsigned sharedBytes, CUstream stream, void** parameters, void** extra) {
  LOCK;
  NEED(inContext(stream) && function->context == current);
  NEED(gridX >= 1 && gridX < 1u << 31 && gridY == 1 && gridZ == 1);
  NEED(blockX >= 1 && blockX <= 256 && blockY == 1 && blockZ == 1 && sharedBytes == 0);
  NEED(!parameters && extra[0] == CU_LAUNCH_PARAM_BUFFER_POINTER && extra[2] == CU_LAUNCH_PARAM_BUFFER_SIZE && extra[4] == CU_LAUNCH_PARAM_END);
  const std::string arguments(static_cast<char*>(extra[1]), *static_cast<size_t*>(extra[3]));
  return enqueue(stream, [=] { runGrid(function, gridX, blockX, arguments); }), CUDA_SUCCESS;
}

}  // extern "C"
