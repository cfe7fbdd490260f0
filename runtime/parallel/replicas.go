package parallel

import (
	"slices"
	"sync/atomic"

	"github.com/gonabla/gonabla/gradients/optim"
	"github.com/gonabla/gonabla/internal/core/devices"
	"github.com/gonabla/gonabla/internal/core/eager"
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/internal/core/rng"
	"github.com/gonabla/gonabla/internal/model/optstate"
	"github.com/gonabla/gonabla/internal/model/private"
	"github.com/gonabla/gonabla/internal/model/walk"
	"github.com/gonabla/gonabla/internal/system/mpi"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// Replicas are the copies of a model that share the work on each batch: one on every rank
// that mpirun started or, if the model is on a parallel device, on every component of that.
// In one process on an ordinary device there is just the model.
//
// All ranks must make the same calls of [NewReplicas] and [Replicas.Mean], and take the
// same gradients of them, in the same order. If they do not, each gets an error.
type Replicas struct {
	id    uint64
	world *mpi.World // nil if the process is alone
	// variables are the model's, in the same order on all ranks.
	variables []*tensor.Tensor
	index     map[*eager.Tensor]int
}

var replicasCount atomic.Uint64

// NewReplicas takes models, their optimisers, and any other variables that a loss uses. It
// gives every rank the weights, the optimisers' state and the random numbers of rank 0.
func NewReplicas(parts ...any) *Replicas {
	const op = "NewReplicas"
	r := &Replicas{id: replicasCount.Add(1), world: world(), index: map[*eager.Tensor]int{}}
	state := []*tensor.Tensor{raw.Public(rng.State(devices.Host)), raw.Public(rng.State(devices.Default()))}
	var optimizers []*optstate.State
	for _, part := range parts {
		if v, ok := part.(*tensor.Tensor); ok {
			if needTensors(op, v); !v.IsVariable() {
				raw.Failf(op, "this %v is not a variable; a batch goes to Mean", raw.Inner(v).Spec())
			}
		}
		if opt, _ := part.(*optim.Optimizer); opt != nil {
			own := private.Of(opt)
			state = append(state, own.Shared["rate"], own.Shared["steps"])
			for _, slots := range own.Slots {
				state = append(state, slots.Peek()...)
			}
			optimizers, part = append(optimizers, own), opt.Params()
		}
		walk.Pointers(op, part, func(_ string, pointer any) {
			v, isVariable := pointer.(*tensor.Tensor)
			if _, seen := r.index[raw.Inner(v)]; isVariable && !seen {
				r.index[raw.Inner(v)], r.variables = len(r.variables), append(r.variables, v)
			}
		})
	}
	if len(r.variables) == 0 {
		raw.Failf(op, "there are no variables to replicate; pass a model and its optimiser")
	}
	if r.world != nil {
		if err := defineRankSum(); err != nil {
			panic(err)
		}
		broadcast(op, r.world, slices.Concat(r.variables, state))
		for _, own := range optimizers {
			own.Refresh()
		}
	}
	return r
}

const meanOp = "Replicas.Mean"

// Mean returns f(batch), for an f that gives a mean over the batch's rows, such as a loss or
// an accuracy. Each replica calls f on its own share of the rows, and all get the whole
// batch's result and, from a tape or an optimiser, its gradients. Every rank must pass
// the whole batch. Any number of rows will do. An f that is seen to give
// no mean, but a sum or the root of a mean for example, is an error.
//
// Inside f each replica draws random numbers of its own, and BatchNorm takes the statistics
// of the whole batch. The float variables that f changes are averaged afterwards.
func (r *Replicas) Mean(f func(batch []*tensor.Tensor) *tensor.Tensor, batch ...*tensor.Tensor) *tensor.Tensor {
	if r == nil || r.variables == nil || f == nil {
		raw.Failf(meanOp, "needs a function, and replicas from NewReplicas")
	}
	rows, device := rowsOf(batch), r.device()
	if r.world == nil && device == nil {
		return needMean(f(batch))
	}
	p := r.plan(rows, device)
	s := openShare(p)
	defer s.stop()
	shards := p.shards(batch)
	s.check = newMeanCheck(p, shards)
	result := needMean(f(shards))
	s.check.need(result)
	result = raw.Apply(identityOp, result) // it may come straight from outside, and have yet to enter
	s.stop()
	return s.finish(result, batch)
}

// device returns the parallel device that the model is on, or nil.
func (r *Replicas) device() (device *devices.Device) {
	for _, v := range raw.Inners(r.variables) {
		if d := v.Device(); d.IsParallel() {
			if device != nil && d != device {
				raw.Failf(meanOp, "the model is on both %s and %s, but can be on only one parallel device", device.Name(), d.Name())
			}
			device = d
		}
	}
	return device
}

func rowsOf(batch []*tensor.Tensor) int {
	if needTensors(meanOp, batch...); len(batch) == 0 {
		raw.Failf(meanOp, "there is no batch; pass its tensors after the function")
	}
	for _, column := range batch {
		if raw.Inner(column).NeedEven(meanOp); column.Rank() == 0 || column.Dim(0) == 0 {
			raw.Failf(meanOp, "a tensor of shape %v has no rows to share", column.Shape())
		}
		if column.Dim(0) != batch[0].Dim(0) {
			raw.Failf(meanOp, "shapes %v and %v differ in their number of rows", batch[0].Shape(), column.Shape())
		}
	}
	return batch[0].Dim(0)
}

func needMean(result *tensor.Tensor) *tensor.Tensor {
	if needTensors(meanOp, result); result.Size() != 1 || !result.DType().Is(backend.Floats) {
		raw.Failf(meanOp, "the function must give one float, the mean over its rows, not %v", raw.Inner(result).Spec())
	}
	return result
}
