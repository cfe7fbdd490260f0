package optim

// viz.Watch names the op that made a run's first NaN. Checking every op, as gradients.FindNaN
// does, would be too slow, and calling the loss function twice would repeat its side effects.
// So a watched step keeps a transcript of its ops, and checks only the gradients. If one is
// not finite, it replays the transcript with every op checked, before the update ruins the weights.

import (
	"math"
	"slices"

	"github.com/gonabla/gonabla/gradients"
	"github.com/gonabla/gonabla/gradients/internal/firstnan"
	"github.com/gonabla/gonabla/gradients/internal/transcript"
	"github.com/gonabla/gonabla/internal/core/eager"
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/internal/model/optstate"
	"github.com/gonabla/gonabla/internal/system/mpi"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// seeksNaN reports whether this step is to be checked. It is not where reading the
// gradients would stall a device, or where a replay would need other replicas to join in.
func (o *Optimizer) seeksNaN() bool {
	wanted := slices.ContainsFunc(o.state().Observers(), func(observer *optstate.Observer) bool { return observer.FirstNaN != nil })
	if !wanted || o.state().FoundNaN.Load() || !eager.CanSkip(eager.AnomalyDetection, eager.Execution) || mpi.Joined() != nil {
		return false
	}
	return !slices.ContainsFunc(raw.Inners(o.params), func(param *eager.Tensor) bool {
		return param.Device().IsParallel() || !param.Device().IsSynchronous()
	})
}

// checkGradients tells the observers why a gradient is not finite, if one is not. forward computes the loss.
func (o *Optimizer) checkGradients(forward *transcript.Program, grads []*tensor.Tensor) {
	arguments, reads := forward.Detach()
	defer raw.Release(raw.Publics(arguments)...)
	count := len(arguments)
	eager.EffectWhile("FindNaN", o.seeksNaN, func(values []*eager.Tensor) {
		if allFinite(raw.Publics(values[count:])) || o.state().FoundNaN.Swap(true) {
			return
		}
		report := firstnan.Search(func() { replay(forward, values[:count], reads) })
		for _, observer := range o.state().Observers() {
			if report != nil && observer.FirstNaN != nil {
				observer.FirstNaN(int(o.state().Steps.Load())+1, report)
			}
		}
	}, slices.Concat(arguments, raw.Inners(grads))...)
}

// allFinite looks only at sums, which cost one pass, and are finite only if all their terms are.
func allFinite(grads []*tensor.Tensor) (finite bool) {
	raw.Unhandled(func() {
		raw.Scratch(func() *tensor.Tensor {
			finite = !slices.ContainsFunc(grads, func(g *tensor.Tensor) bool {
				if g == nil {
					return false
				}
				if g.DType().Is(backend.Complexes) {
					g = g.Abs()
				}
				return !(math.Abs(g.Sum().Item()) < math.Inf(1)) && !g.IsFinite().All().Bools()[0] // the sum may only have overflowed
			})
			return nil
		})
	})
	return finite
}

// replay runs a step's forward and backward passes again, on the values that the variables had.
func replay(forward *transcript.Program, arguments []*eager.Tensor, reads []int) {
	tape := gradients.NewTape()
	defer tape.Close()
	var sources []*tensor.Tensor
	for _, i := range reads {
		if x := raw.Public(arguments[i]); x.DType().Is(backend.Inexact) {
			sources = append(sources, x)
		}
	}
	tape.Watch(sources...)
	tape.Gradient(raw.Public(forward.Run(arguments)[0]), sources...)
}
