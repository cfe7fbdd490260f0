// Package optim trains variables by their gradients. Its arithmetic is PyTorch's.
//
// An update is all or nothing: an interrupt waits for it, and bad input is refused
// before anything changes. An optimiser's state, its step counts and its rate are
// tensors on the parameters' device, and no step reads a value back from there.
//
// For a parameter of 16 bits, the optimiser keeps master weights: a Float32 copy that
// takes the updates, so that those too small for 16 bits add up and are not lost.
package optim

import (
	"math"
	"slices"

	"github.com/gonabla/gonabla/internal/core/devices"
	"github.com/gonabla/gonabla/internal/core/eager"
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/internal/model/optstate"
	"github.com/gonabla/gonabla/internal/model/private"
	"github.com/gonabla/gonabla/internal/option"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// An Optimizer updates a fixed list of parameters, each while it is trainable. It takes no
// memory for one that has been frozen all along. If the model later gains a parameter that no
// optimiser has, such as a new head, the next step is an error.
type Optimizer struct {
	params   []*tensor.Tensor
	recipes  []*recipe
	settings settings
	roster   roster
	// rate is the one before any schedule, and steps counts the updates.
	rate, steps *tensor.Tensor
	shared      //nolint:unused // by private.Of
}

type shared = private.Field[optstate.State] //nolint:unused // by private.Of

func (o *Optimizer) state() *optstate.State { return private.Of(o) }

func newOptimizer(params []*tensor.Tensor, rate float64, options []Option, a algorithm) *Optimizer {
	name, s := a.name, settings{coefficients: a.defaults}
	s.rate = rate
	option.Apply(name, &s, options, append(slices.Clip(a.options), "WeightDecay", "Scheduled", "ClipNorm", "ClipValue", "Group")...)
	raw.Need(name, params...)
	needBelow(name, "the rate", rate, math.Inf(1))
	params, recipes := a.recipesOf(params, s)
	if len(params) == 0 {
		raw.Failf(name, "there are no parameters; nn.Params finds a model's variables")
	}
	o := &Optimizer{params: params, recipes: recipes, settings: s}
	o.state().Hyperparameters = s.describe(name)
	seen := map[*tensor.Tensor]bool{}
	for i, param := range params {
		if !param.IsVariable() || !param.DType().Is(backend.Inexact) {
			raw.Failf(name, "parameter %d, a %v, is not a float variable; make one with tensor.Variable", i, raw.Inner(param).Spec())
		}
		if seen[param] {
			raw.Failf(name, "parameter %d is listed twice", i)
		}
		seen[param] = true
		raw.Inner(param).Variable().Listed.Store(true)
		o.state().Slots = append(o.state().Slots, newSlots(param, recipes[i].slots))
	}
	o.rate, o.steps = zerosBeside(params[0], tensor.Float64, nil), zerosBeside(params[0], tensor.Int64, nil)
	o.state().Shared = map[string]*tensor.Tensor{"rate": o.rate, "steps": o.steps}
	o.SetRate(rate)
	o.roster = newRoster(params)
	eager.NoteList(raw.Inners(params))
	return o
}

func needsMaster(param *tensor.Tensor) bool { return param.DType().Widened() != param.DType() }

// newSlots returns the state of a parameter whose update op takes some slots.
func newSlots(param *tensor.Tensor, names []string) *optstate.Slots {
	if needsMaster(param) {
		names = append([]string{optstate.Master}, names...)
	}
	slots := &optstate.Slots{Names: append(slices.Clip(names), "steps"), BeganFrozen: !param.Trainable()}
	slots.New = func() (variables []*tensor.Tensor) {
		raw.Unhandled(func() { // the first step after a thaw may be a traced one
			for range names {
				variables = append(variables, zerosBeside(param, param.DType().Widened(), param.Shape()))
			}
			variables = append(variables, zerosBeside(param, tensor.Int64, nil))
		})
		return variables
	}
	if !slots.BeganFrozen {
		slots.Get()
	}
	return slots
}

// zerosBeside returns a variable of zeros on a parameter's device.
func zerosBeside(param *tensor.Tensor, dtype tensor.DType, shape tensor.Shape) *tensor.Tensor {
	v := tensor.Variable(tensor.Full(0).As(dtype).To(param.Device()).BroadcastTo(shape...))
	v.SetTrainable(false)
	return v
}

// follow moves the state to wherever the parameters now are.
func (o *Optimizer) follow() {
	beside := func(param *tensor.Tensor, states ...*tensor.Tensor) {
		device := raw.Inner(param).Device()
		for _, state := range raw.Inners(states) {
			if state.Device() != device {
				state.Move("Minimize", device)
			}
		}
	}
	for i, slots := range o.state().Slots {
		beside(o.params[i], slots.Peek()...)
	}
	beside(o.params[0], o.rate, o.steps)
}

// Params returns the parameters, in the order that Apply takes their gradients.
func (o *Optimizer) Params() []*tensor.Tensor { return slices.Clone(o.params) }

// Rate returns the learning rate of the next update, with any schedule applied.
func (o *Optimizer) Rate() float64 {
	scope.Flush() // the updates and the calls of SetRate that a compiled function has deferred
	return o.rateAt(o.state().Steps.Load())
}

// rateAt returns the rate of the update that follows a number of others.
func (o *Optimizer) rateAt(steps int64) float64 {
	rate := math.Float64frombits(o.state().Rate.Load())
	if o.settings.schedule != nil {
		raw.Unhandled(func() {
			step := raw.FromHost("Rate", devices.Host, backend.Spec{DType: tensor.Float64}, []float64{float64(steps)})
			rate *= o.factor(step).Item()
		})
	}
	return rate
}

// factor returns the schedule's, at a step. One below 0, as from 1 - step/n past its end, would climb the loss.
func (o *Optimizer) factor(step *tensor.Tensor) *tensor.Tensor {
	factor := o.settings.schedule(step)
	if raw.Need("Schedule", factor); factor.Size() != 1 {
		raw.Failf("Schedule", "the factor must be one number, not %v", raw.Inner(factor).Spec())
	}
	return factor.As(tensor.Float64).Reshape().Maximum(0)
}

// SetRate sets the learning rate of the updates to come. A schedule multiplies it.
func (o *Optimizer) SetRate(rate float64) {
	needBelow("SetRate", "the rate", rate, math.Inf(1))
	o.rate.Assign(rate)
	eager.Effect("SetRate", func([]*eager.Tensor) { o.state().Rate.Store(math.Float64bits(rate)) })
}
