// Package optim trains variables by their gradients. Its arithmetic is PyTorch's.
//
// An update is all or nothing: an interrupt waits for it, and bad input is refused
// before anything changes. An optimiser's state, its step counts and its rate are
// tensors on the parameters' device.
package optim

import (
	"math"
	"slices"
	"sync/atomic"

	"github.com/gonabla/gonabla/gradients"
	"github.com/gonabla/gonabla/internal/eager"
	"github.com/gonabla/gonabla/internal/observe"
	"github.com/gonabla/gonabla/internal/raw"
	"github.com/gonabla/gonabla/internal/scope"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// An Optimizer updates a fixed list of parameters.
type Optimizer struct {
	params []*tensor.Tensor
	// written holds, for each parameter, the variables that an update writes: the
	// parameter, its slots and its count of steps.
	written [][]*tensor.Tensor
	update  backend.Op
	rate    *tensor.Tensor

	// The host's copies of the rate and the number of updates spare a wait for the device.
	hostRate  atomic.Uint64
	updates   atomic.Int64
	observers observe.List
}

func init() {
	observe.Of = func(optimizer any) *observe.List { return &optimizer.(*Optimizer).observers }
}

func newOptimizer(name string, params []*tensor.Tensor, rate float64, slots int, update backend.Op) *Optimizer {
	if len(params) == 0 {
		failf(name, "there are no parameters; nn.Params finds a model's variables")
	}
	raw.Need(name, params...)
	needBelow(name, "the rate", rate, math.Inf(1))
	o := &Optimizer{params: slices.Clone(params), update: update}
	seen := map[*tensor.Tensor]bool{}
	for i, param := range params {
		if !param.IsVariable() || !param.DType().Is(backend.Inexact) {
			failf(name, "parameter %d, a %v, is not a float variable; make one with tensor.Variable", i, raw.Inner(param).Spec())
		}
		if seen[param] {
			failf(name, "parameter %d is listed twice", i)
		}
		seen[param] = true
		written := []*tensor.Tensor{param}
		for range slots {
			written = append(written, state(param, param.DType().Widened(), param.Shape()))
		}
		o.written = append(o.written, append(written, state(param, tensor.Int64, nil)))
	}
	o.rate = state(params[0], tensor.Float64, nil)
	o.SetRate(rate)
	return o
}

// state returns a variable of zeros beside a parameter. It is not trainable, so
// that nn.Params skips it in a struct that holds both a model and its optimiser.
func state(param *tensor.Tensor, dtype tensor.DType, shape tensor.Shape) *tensor.Tensor {
	v := tensor.Variable(tensor.Full(0).As(dtype).To(param.Device()).BroadcastTo(shape...))
	v.SetTrainable(false)
	return v
}

// Params returns the parameters, in the order that Apply takes their gradients.
func (o *Optimizer) Params() []*tensor.Tensor { return slices.Clone(o.params) }

// Rate returns the learning rate.
func (o *Optimizer) Rate() float64 { return math.Float64frombits(o.hostRate.Load()) }

// SetRate sets the learning rate of the updates to come.
func (o *Optimizer) SetRate(rate float64) {
	needBelow("SetRate", "the rate", rate, math.Inf(1))
	o.rate.Assign(rate)
	o.hostRate.Store(math.Float64bits(rate))
}

// Minimize computes the loss and its gradients, makes one update, and returns
// the loss as it was before. The loss must be one number that depends on a parameter.
func (o *Optimizer) Minimize(loss func() *tensor.Tensor) *tensor.Tensor {
	tape := gradients.NewTape()
	defer tape.Close()
	value := loss()
	if value == nil {
		failf("Minimize", "the loss is a nil tensor")
	}
	if value.Size() != 1 || value.DType().Is(backend.Complexes) {
		failf("Minimize", "the loss must be a real scalar, not %v; reduce it with Mean or Sum", raw.Inner(value).Spec())
	}
	value = value.As(value.DType()) // the value of a variable, not the variable
	sources := slices.Clone(o.params)
	unconnected := tensor.Full(0.0)
	for i, param := range sources {
		if !param.Trainable() {
			sources[i] = unconnected
		}
	}
	grads := tape.Gradient(value, sources...)
	if !slices.ContainsFunc(grads, func(g *tensor.Tensor) bool { return g != nil }) {
		failf("Minimize", "the loss depends on none of the %d parameters, or only on frozen ones; compute it inside the function, from the optimiser's own model", len(o.params))
	}
	o.step(grads, value)
	raw.Release(grads...)
	return value
}

// Apply makes one update from a gradient for each parameter. A parameter that is
// frozen, or whose gradient is nil, is left as it is.
func (o *Optimizer) Apply(grads []*tensor.Tensor) {
	if len(grads) != len(o.params) {
		failf("Apply", "there are %d gradients for %d parameters", len(grads), len(o.params))
	}
	grads = slices.Clone(grads)
	for i, param := range o.params {
		switch grad := grads[i]; {
		case grad == nil || !param.Trainable():
			grads[i] = nil
		case !raw.Shape(grad).Equal(raw.Shape(param)) || grad.DType().Kind() > param.DType().Kind():
			failf("Apply", "gradient %d is %v, but its parameter is %v", i, raw.Inner(grad).Spec(), raw.Inner(param).Spec())
		default:
			grads[i] = grad.As(param.DType())
		}
	}
	o.step(grads, nil)
}

func (o *Optimizer) step(grads []*tensor.Tensor, loss *tensor.Tensor) {
	observers := o.observers.Observers()
	step := observe.Step{Number: int(o.updates.Load()) + 1, Rate: o.Rate(), Params: o.params, Grads: grads, Loss: loss}
	for _, observer := range observers {
		notify(observer.Before, step)
	}
	launches := o.inputsByDevice(grads)
	scope.Atomically(func() {
		for _, inputs := range launches {
			raw.ApplyAll(o.update, inputs...)
		}
		o.updates.Add(1)
	})
	for _, observer := range observers {
		notify(observer.After, step)
	}
}

func notify(observer func(observe.Step), step observe.Step) {
	if observer != nil {
		eager.Unhandled(func() { observer(step) })
	}
}

// inputsByDevice returns the inputs of the update op, once for each device that has work.
func (o *Optimizer) inputsByDevice(grads []*tensor.Tensor) [][]*tensor.Tensor {
	var (
		devices       []tensor.Device
		written, read [][]*tensor.Tensor
	)
	for i, grad := range grads {
		if grad == nil {
			continue
		}
		d := slices.Index(devices, o.params[i].Device())
		if d < 0 {
			d, devices = len(devices), append(devices, o.params[i].Device())
			written, read = append(written, nil), append(read, nil)
		}
		written[d], read[d] = append(written[d], o.written[i]...), append(read[d], grad)
	}
	for d := range written {
		written[d] = append(append(written[d], read[d]...), o.rate)
	}
	return written
}

func failf(op, format string, args ...any) {
	panic(status.Errorf(status.InvalidArgument, op, format, args...))
}
