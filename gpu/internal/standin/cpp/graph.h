// CUDA graphs. A captured command keeps the arguments that it had, as a real one does.
#include <set>

#include "state.h"

struct CUgraphExec_st {
  CUgraph_st graph;
};

namespace {
std::set<CUgraphExec> readyGraphs;
}

thread_local CUstream capturing;

bool mayInterrupt(CUstream stream) {
  bool may = true;
  for (CUstream s : {capturing, stream}) {
    if (s && s->capture) s->capture->spoiled = true, may = false;
  }
  return may;
}

extern "C" {

int standInGraphs() { CONTROL; return readyGraphs.size(); }

// Any other mode would either let misuse pass or hold up the other threads.
CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode mode) {
  LOCK;
  NEED(inContext(stream) && mode == CU_STREAM_CAPTURE_MODE_THREAD_LOCAL);
  OUTSIDE_CAPTURE(stream);
  capturing = stream;
  return stream->capture = new CUgraph_st{current}, CUDA_SUCCESS;
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph* graph) {
  LOCK;
  NEED(inContext(stream) && stream == capturing);
  capturing = nullptr;
  *graph = std::exchange(stream->capture, nullptr);
  if (!(*graph)->spoiled) return CUDA_SUCCESS;
  delete std::exchange(*graph, nullptr);
  return CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec* ready, CUgraph graph, unsigned long long flags) {
  LOCK;
  NEED(graph && graph->context == current && flags == 0);
  OUTSIDE_CAPTURE(nullptr);
  return readyGraphs.insert(*ready = new CUgraphExec_st{*graph}), CUDA_SUCCESS;
}

CUresult cuGraphDestroy(CUgraph graph) { LOCK; NEED(graph); return delete graph, CUDA_SUCCESS; }

CUresult cuGraphLaunch(CUgraphExec ready, CUstream stream) {
  LOCK;
  NEED(inContext(stream) && readyGraphs.count(ready) && ready->graph.context == current);
  OUTSIDE_CAPTURE(stream);
  for (const auto& work : ready->graph.commands) enqueue(stream, work);
  return CUDA_SUCCESS;
}

CUresult cuGraphExecDestroy(CUgraphExec ready) { LOCK; NEED(readyGraphs.erase(ready)); return delete ready, CUDA_SUCCESS; }

}  // extern "C"
