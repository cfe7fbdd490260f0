package optim

import (
	"slices"

	"github.com/gonabla/gonabla/gradients"
	"github.com/gonabla/gonabla/gradients/internal/transcript"
	"github.com/gonabla/gonabla/internal/core/eager"
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/internal/core/rules"
	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/internal/core/trainstep"
	"github.com/gonabla/gonabla/internal/model/optstate"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/graph"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// Minimize computes the loss and its gradients, makes one update, and returns
// the loss as it was before. The loss must be one number that depends on a parameter.
func (o *Optimizer) Minimize(loss func() *tensor.Tensor) *tensor.Tensor {
	if loss == nil {
		raw.Failf("Minimize", "the loss function is nil")
	}
	return o.minimize("Minimize", 1, func(int) *tensor.Tensor { return loss() })
}

// Accumulate is Minimize for a batch that is too large for memory. It takes the
// gradients of loss(0) to loss(parts-1), one after another, and makes one update
// from their mean. It returns the mean loss.
func (o *Optimizer) Accumulate(parts int, loss func(part int) *tensor.Tensor) *tensor.Tensor {
	if needPositive("Accumulate", "the number of parts", parts); loss == nil {
		raw.Failf("Accumulate", "the loss function is nil")
	}
	return o.minimize("Accumulate", parts, loss)
}

func (o *Optimizer) minimize(op string, parts int, loss func(int) *tensor.Tensor) (mean *tensor.Tensor) {
	// The forward pass is part of the step, since it may update running statistics.
	trainstep.Run(raw.Inners(o.params), func() { mean = o.descend(op, parts, loss) })
	return mean
}

func (o *Optimizer) descend(op string, parts int, loss func(int) *tensor.Tensor) *tensor.Tensor {
	total, sums := o.differentiate(op, loss, 0, parts)
	for part := 1; part < parts; part++ {
		value, grads := o.differentiate(op, loss, part, parts)
		total = total.Add(value)
		for i, grad := range grads {
			if sum := sums[i]; sum == nil {
				sums[i] = grad
			} else if grad != nil {
				sums[i] = rules.Sum(sum, grad)
				raw.Release(sum, grad)
			}
		}
	}
	if !slices.ContainsFunc(sums, func(g *tensor.Tensor) bool { return g != nil }) {
		raw.Failf(op, "the loss depends on none of the %d parameters, or only on frozen ones; compute it inside the function, from the optimiser's own model. "+
			"Unfreeze what should train, and make the optimiser again if the model has new parameters", len(o.params))
	}
	o.step(sums, total)
	raw.Release(sums...)
	return total
}

// differentiate returns one part's share of the loss, and its gradients, which the caller releases.
func (o *Optimizer) differentiate(op string, loss func(int) *tensor.Tensor, part, parts int) (*tensor.Tensor, []*tensor.Tensor) {
	tape := gradients.NewTape()
	defer tape.Close()
	var ops *transcript.Recorder
	if o.seeksNaN() {
		ops = transcript.Start()
		ops.RerunsKernels = true
		defer ops.Close()
	}
	value := loss(part)
	if value == nil {
		raw.Failf(op, "the loss is a nil tensor")
	}
	if value.Size() != 1 || value.DType().Is(backend.Complexes) {
		raw.Failf(op, "the loss must be a real scalar, not %v; reduce it with Mean or Sum", raw.Inner(value).Spec())
	}
	if parts > 1 {
		value = value.Div(parts)
	} else {
		value = value.As(value.DType()) // the value of a variable, not the variable
	}
	sources := slices.Clone(o.params)
	unconnected := tensor.Full(0.0)
	for i, param := range sources {
		if !param.Trainable() {
			sources[i] = unconnected
		}
	}
	if ops == nil {
		return value, tape.Gradient(value, sources...)
	}
	forward := ops.Finish(nil, []*eager.Tensor{raw.Inner(value)})
	grads := tape.Gradient(value, sources...)
	o.checkGradients(forward, grads)
	return value, grads
}

// Apply makes one update from a gradient for each parameter. A parameter that is
// frozen, or whose gradient is nil, is left as it is.
func (o *Optimizer) Apply(grads []*tensor.Tensor) {
	if len(grads) != len(o.params) {
		raw.Failf("Apply", "there are %d gradients for %d parameters", len(grads), len(o.params))
	}
	grads = slices.Clone(grads)
	for i, param := range o.params {
		switch grad := grads[i]; {
		case grad == nil || !param.Trainable():
			grads[i] = nil
		case !raw.Shape(grad).Equal(raw.Shape(param)) || grad.DType().Kind() > param.DType().Kind():
			raw.Failf("Apply", "gradient %d is %v, but its parameter is %v", i, raw.Inner(grad).Spec(), raw.Inner(param).Spec())
		case rules.IsMixed(grad):
			raw.Failf("Apply", "gradient %d was computed from one that is absent when a traced branch is not taken, so it is not clear whether to update its parameter then; "+
				"only scale or clip it, use the option WeightDecay, or use graph.Compile in place of Trace. To update it anyway, take it from gradients.ValueAndGrad", i)
		default:
			grads[i] = grad.As(param.DType())
		}
	}
	trainstep.Run(raw.Inners(o.params), func() { o.step(grads, nil) })
}

// step makes one update. Observers see the gradients as they are before clipping.
func (o *Optimizer) step(grads []*tensor.Tensor, loss *tensor.Tensor) {
	o.needNoLatecomer()
	o.needNoneReplaced(grads)
	o.follow()
	rate := o.rate
	if o.settings.schedule != nil {
		rate = rate.Mul(o.factor(o.steps.As(tensor.Float64)))
	}
	shown := raw.Inners(append(slices.Clip(grads), loss))
	eager.EffectWhile("BeforeUpdate", o.observed, func(values []*eager.Tensor) { o.notify(false, values) }, shown...)
	raw.Scratch(func() *tensor.Tensor {
		launches := o.launches(grads, o.settings.clipped(grads), rate)
		scope.Atomically(func() {
			for _, l := range launches {
				l.run()
			}
			o.steps.AssignAdd(1)
			eager.Effect("CountUpdate", func([]*eager.Tensor) { o.state().Steps.Add(1) })
		})
		return nil
	})
	eager.EffectWhile("AfterUpdate", o.observed, func(values []*eager.Tensor) { o.notify(true, values) }, shown...)
}

func (o *Optimizer) observed() bool { return len(o.state().Observers()) > 0 }

// notify shows the observers an update: its gradients, and last its loss.
func (o *Optimizer) notify(done bool, values []*eager.Tensor) {
	observers := o.state().Observers()
	if len(observers) == 0 {
		return
	}
	earlier, last := o.state().Steps.Load(), len(values)-1
	if done {
		earlier--
	}
	step := optstate.Step{
		Number: int(earlier) + 1, Rate: o.rateAt(earlier),
		Params: o.params, Grads: slices.Clone(raw.Publics(values[:last])), Loss: raw.Public(values[last]),
	}
	if step.Loss != nil {
		values[last].Retain() // an observer may keep it
	}
	for _, observer := range observers {
		call := observer.Before
		if done {
			call = observer.After
		}
		if call != nil {
			raw.Unhandled(func() { call(step) })
		}
	}
}

// clipped returns the gradients within the limits. Whether they were beyond is never read.
func (s *settings) clipped(grads []*tensor.Tensor) []*tensor.Tensor {
	if s.clipValue > 0 {
		grads = mapPresent(grads, func(g *tensor.Tensor) *tensor.Tensor { return g.Clip(-s.clipValue, s.clipValue) })
	}
	if s.clipNorm == 0 {
		return grads
	}
	var norms []*tensor.Tensor
	for _, g := range grads {
		if g != nil {
			norms = append(norms, g.As(g.DType().Widened()).L2Norm())
		}
	}
	if len(norms) == 0 {
		return grads
	}
	shrink := tensor.Stack(0, norms...).As(tensor.Float64).L2Norm().Add(1e-6).Reciprocal().Mul(s.clipNorm).Minimum(1)
	return mapPresent(grads, func(g *tensor.Tensor) *tensor.Tensor {
		return g.Mul(shrink.As(g.DType().Widened()).To(g.Device())).As(g.DType())
	})
}

func mapPresent(xs []*tensor.Tensor, f func(*tensor.Tensor) *tensor.Tensor) []*tensor.Tensor {
	mapped := make([]*tensor.Tensor, len(xs))
	for i, x := range xs {
		if x != nil {
			mapped[i] = f(x)
		}
	}
	return mapped
}

// A launch is the update of the parameters on one device that have one recipe, and whose gradients have one presence.
type launch struct {
	recipe *recipe
	device tensor.Device
	// presence is nil, unless under graph.Trace the gradients depend on a branch that may not be taken.
	presence      *tensor.Tensor
	written, read []*tensor.Tensor
	// rounded has each 16-bit parameter, and its master weights.
	rounded [][2]*tensor.Tensor
}

func (o *Optimizer) launches(grads, clipped []*tensor.Tensor, rate *tensor.Tensor) (launches []launch) {
	for i, grad := range grads {
		if grad == nil {
			continue
		}
		param, recipe := o.params[i], o.recipes[i]
		device, presence := param.Device(), rules.PresenceForUpdate(grad)
		at := slices.IndexFunc(launches, func(l launch) bool { return l.recipe == recipe && l.device == device && l.presence == presence })
		if at < 0 {
			at, launches = len(launches), append(launches, launch{recipe: recipe, device: device, presence: presence})
		}
		l := &launches[at]
		grad = clipped[i]
		slots := o.state().Slots[i].Get()
		if !needsMaster(param) {
			l.written = append(l.written, param)
		} else {
			master := slots[0]
			// Where the parameter is not the rounded master, something else has set it, and that value counts.
			raw.Scratch(func() *tensor.Tensor {
				master.Assign(gradients.Stop(tensor.Where(master.As(param.DType()).Equal(param), master, param)))
				return nil
			})
			grad, l.rounded = grad.As(master.DType()), append(l.rounded, [2]*tensor.Tensor{param, master})
		}
		l.written, l.read = append(l.written, slots...), append(l.read, grad)
	}
	for i := range launches {
		l, own := &launches[i], rate
		if l.recipe.share != 1 {
			own = rate.Mul(l.recipe.share)
		}
		l.read = append(l.read, own)
	}
	return launches
}

func (l launch) run() {
	apply := func() []*tensor.Tensor {
		raw.ApplyAll(l.recipe.update, slices.Concat(l.written, l.read)...)
		for _, pair := range l.rounded {
			pair[0].Assign(pair[1])
		}
		return nil
	}
	if l.presence == nil {
		apply()
	} else {
		graph.CondN(l.presence, apply, func() []*tensor.Tensor { return nil })
	}
}
