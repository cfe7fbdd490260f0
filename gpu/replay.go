package gpu

import (
	"runtime"
	"slices"

	"github.com/gonabla/gonabla/gpu/internal/cuda"
	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/internal/core/tf32"
	"github.com/gonabla/gonabla/runtime/backend"
)

var renumber = kernelOf("replay", "Renumber")

// A recording is a CUDA graph, with the buffers whose addresses are in it.
type recording struct {
	*device
	graph   cuda.Graph
	cleanup runtime.Cleanup
	tf32    bool
	ops     int
	checks  uint64

	buffers            []*buffer // its own
	bytes              int
	fixed              []*buffer // the variables and constants
	arguments, results []backend.View
	resultOrigins      []*origin
}

// keep takes over a graph. The allocator finds the buffers of an unreachable recording by itself.
func (r *recording) keep(graph cuda.Graph) {
	d, bytes := r.device, r.bytes
	r.graph = graph
	d.stats.Recorded += bytes
	r.cleanup = runtime.AddCleanup(r, func(graph cuda.Graph) { d.discard(graph, bytes) }, graph)
}

func (d *device) discard(graph cuda.Graph, bytes int) {
	_ = d.do(func() { // a context that fails here fails the next launch too, which reports it
		d.stats.Recorded -= bytes
		d.queue.send(func() { d.stream.FreeGraph(graph) })
	})
}

func (r *recording) Free() {
	r.cleanup.Stop()
	r.discard(r.graph, r.bytes)
	r.freeBuffers()
}

func (r *recording) freeBuffers() {
	for _, b := range r.buffers {
		r.device.Free(b)
	}
}

func (r *recording) Replay(arguments, results []backend.View) (replayed bool, err error) {
	if r.tf32 != tf32.Allowed.Load() {
		return false, nil
	}
	if err := r.awaitRoom(r.ops, (*scope.Task)(nil)); err != nil { // so that only a few long graphs are ever queued
		return false, err
	}
	defer runtime.KeepAlive([]any{r, arguments, results})
	err = r.do(func() {
		taints := r.taintsOf(arguments)
		if slices.ContainsFunc(taints, func(d taint) bool { return d.err() != nil }) {
			return // single launches know which ops to skip and which to refuse
		}
		j, earlier := job{device: r.device}, r.faults.checks
		for i, v := range arguments {
			j.copy(r.arguments[i], v)
		}
		r.queue.compute(func() { r.stream.LaunchGraph(r.graph) })
		r.stats.Replays++
		if r.checks > 0 {
			r.faults.checks += r.checks
			j.launch(renumber, 1, [2]uint64{r.faults.record, earlier << opBits})
		}
		for i, v := range results {
			j.copy(v, r.results[i])
			v.Buffer.(*buffer).taint = r.resultOrigins[i].taint(r.faults.faultEpoch, earlier, taints)
		}
		r.queue.produced(results...)
		replayed = true
	})
	return replayed, err
}

// taintsOf returns the taints of a replay's inputs, in the order of an origin's bits.
func (r *recording) taintsOf(arguments []backend.View) []taint {
	taints := make([]taint, len(arguments), len(arguments)+len(r.fixed))
	for i, v := range arguments {
		if b, ok := v.Buffer.(*buffer); ok {
			taints[i] = b.taint
		}
	}
	for _, b := range r.fixed {
		taints = append(taints, b.taint)
	}
	return taints
}

// taint returns the value's taint in a replay, given the number of checks before that replay.
func (o *origin) taint(now *faultEpoch, earlier uint64, inputs []taint) (latest taint) {
	if o.check > 0 {
		return taint{now, earlier + o.check}
	}
	for i, d := range inputs {
		if d.faultEpoch == now && d.check > latest.check && o.inputs.Bit(i) == 1 {
			latest = d
		}
	}
	return latest
}
