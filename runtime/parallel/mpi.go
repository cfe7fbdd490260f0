package parallel

import (
	"fmt"

	"github.com/gonabla/gonabla/internal/base/lists"
	"github.com/gonabla/gonabla/internal/core/eager"
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/internal/system/mpi"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// Rank returns the number of this process among those that mpirun started, from 0.
// Without mpirun it is 0.
func Rank() int {
	if w := world(); w != nil {
		return w.Rank
	}
	return 0
}

// Size returns the number of processes that mpirun started. Without mpirun it is 1.
func Size() int {
	if w := world(); w != nil {
		return w.Size
	}
	return 1
}

// Finish waits for the other ranks to finish too, and leaves the job. A compiled program
// must call it last, or mpirun reports a failure; gonabla run does so by itself.
// Without mpirun it does nothing.
func Finish() {
	if w := world(); w != nil {
		w.Leave("Finish")
	}
}

// world returns the ranks, or nil if this process is alone. It panics if
// there are others that it cannot reach.
func world() *mpi.World {
	w, err := mpi.Join()
	if err != nil {
		panic(err)
	}
	return w
}

// broadcast gives variables the values that they have on rank 0.
func broadcast(op string, w *mpi.World, variables []*tensor.Tensor) {
	collective := mpi.Collective{Activity: "in NewReplicas", Mismatch: "the ranks' models or optimisers differ in the number, shapes or dtypes of their variables"}
	for _, v := range variables {
		if v.DType() == tensor.String {
			raw.Failf(op, "the variable %q holds strings, which cannot be sent to other ranks", v.Name())
		}
		collective.Signature = fmt.Append(collective.Signature, raw.Inner(v).Spec())
	}
	w.Rendezvous(op, collective, func(m mpi.Comm) {
		for _, v := range raw.Inners(variables) {
			data := v.Read(op, nil)
			if m.Broadcast(lists.Bytes(data)); w.Rank != 0 {
				value := eager.FromHost(op, v.Device(), v.Spec(), data)
				raw.Unhandled(func() { eager.ApplyAll(backend.NewOp("Assign"), v, value) })
				value.Release()
			}
		}
	})
}

// The names of training's collectives, for the error when ranks are out of step.
const (
	ofResults    = "averaging the results of Replicas.Mean"
	ofGradients  = "averaging gradients"
	ofDivisors   = "adding up the weights of a loss"
	ofStatistics = "averaging the statistics of BatchNorm"
)

const differentBatches = "the ranks have different batches, or results of different shapes or dtypes; each must be given the whole batch, " +
	"so make the same random draws on all of them, from a fixed seed if they are not package tensor's"

// unite is an all-reduce by OR: it sets each flag that any rank has set for a batch of so many rows. Under graph.Trace it
// does so once, since the function's calls cannot differ from it.
func (p *plan) unite(activity string, flags []bool) {
	if p.world == nil {
		return
	}
	if !scope.Flush() { // deferred sums go first, so that every rank keeps one order
		activity = "tracing a function"
	}
	collective := mpi.Collective{
		Activity: activity, Signature: fmt.Append(nil, p.id, p.rows, len(flags)),
		Mismatch: "the ranks have batches of different lengths, or are training different variables; each must be given the whole batch",
	}
	p.world.Rendezvous(meanOp, collective, func(m mpi.Comm) { m.Or(flags) })
}
