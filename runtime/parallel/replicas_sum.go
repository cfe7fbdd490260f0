package parallel

import (
	"slices"

	"github.com/gonabla/gonabla/internal/core/devices"
	"github.com/gonabla/gonabla/internal/core/eager"
	"github.com/gonabla/gonabla/internal/core/paralleldevice"
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/internal/core/rules"
	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// A weight goes into Replicas.Mean through enter, a broadcast, and the loss comes out through
// sum, an all-reduce. Each of the two is the other's gradient, so the backward pass adds up the
// replicas' gradients by itself. An optimiser then clips and applies those of the whole batch.

// enter returns tensors as each replica's own. Their gradients are added up together.
func (p *plan) enter(xs ...*tensor.Tensor) []*tensor.Tensor {
	return attach(func(n *rules.Node) {
		// A gradient that only some replicas have is zeros on the rest. One that none has stays nil.
		found := make([]bool, len(n.In))
		for i, grad := range n.OutGrads {
			found[i] = grad != nil && n.Wanted[i]
		}
		p.unite(ofGradients, found)
		var grads []*tensor.Tensor
		for i, grad := range n.OutGrads {
			if found[i] && grad == nil {
				grad = tensor.ZerosLike(n.In[i])
			}
			if found[i] {
				grads = append(grads, grad)
			}
		}
		grads = p.sum(ofGradients, grads, nil)
		for i := range found {
			if found[i] {
				n.InGrads[i], grads = grads[0], grads[1:]
			}
		}
	}, xs...)
}

// sum adds up each tensor over the replicas. It fails if the tensors of mustAgree differ between ranks.
func (p *plan) sum(activity string, xs, mustAgree []*tensor.Tensor) []*tensor.Tensor {
	if len(xs) == 0 {
		return nil
	}
	sums := slices.Clone(xs)
	undifferentiated(func() {
		for i, x := range raw.Inners(xs) {
			if x.Device().IsParallel() {
				sums[i] = raw.Public(paralleldevice.Combine(x, "Add"))
			}
		}
		if p.world != nil {
			sums = sumOverRanks(activity, sums, mustAgree)
		}
		for i, x := range xs {
			sums[i] = sums[i].To(x.Device())
		}
	})
	count := len(xs)
	return attach(func(n *rules.Node) {
		for i, grad := range n.OutGrads[:count] {
			if grad != nil {
				n.InGrads[count+i] = p.enter(grad)[0]
			}
		}
	}, slices.Concat(sums, xs)...)[:count]
}

// attach returns its inputs under new names, with a gradient rule that reads no values.
func attach(backward func(*rules.Node), xs ...*tensor.Tensor) []*tensor.Tensor {
	rule := &rules.Rule{Label: meanOp, User: true, Backward: backward}
	return raw.Publics(eager.ApplyWithGradient(backend.NewOp("IdentityN"), rule, raw.Inners(xs)...))
}

// undifferentiated runs f where no tape or accumulator sees it, and no scope moves its ops to another device.
func undifferentiated(f func()) {
	scope.WithHandlers(slices.DeleteFunc(slices.Clone(scope.Current().Handlers), func(h scope.Handler) bool {
		_, differentiates := h.(eager.Differentiator)
		return differentiates || devices.OfScope(h) != nil
	}), f)
}

// A wholeBatch is the handler that losses and layers ask for statistics of the whole batch. It
// is a setting, so that it also serves those that are computed again for the backward pass.
type wholeBatch struct {
	scope.Lasting
	*plan
}

func (*wholeBatch) IsSetting() {}

// Mean implements replica.Share.
func (b *wholeBatch) Mean(own *tensor.Tensor) *tensor.Tensor {
	return b.total(ofStatistics, b.weighted(own)).As(own.DType())
}

// Count implements replica.Share.
func (b *wholeBatch) Count(own int) float64 {
	return float64(own) * float64(b.rows) / float64(b.length)
}

// total adds up x over the replicas, for each to go on with.
func (b *wholeBatch) total(activity string, x *tensor.Tensor) *tensor.Tensor {
	return b.enter(b.sum(activity, []*tensor.Tensor{x}, nil)...)[0]
}

// Divisor implements replica.Share.
func (b *wholeBatch) Divisor(own *tensor.Tensor) *tensor.Tensor {
	counted := b.scale(own, func(weight float64) float64 {
		if weight == 0 {
			return 0
		}
		return 1
	})
	return b.scale(b.total(ofDivisors, counted), func(weight float64) float64 {
		if weight == 0 {
			return 1
		}
		return weight
	})
}
