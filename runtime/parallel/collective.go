package parallel

import (
	"github.com/gonabla/gonabla/internal/base/lists"
	"github.com/gonabla/gonabla/internal/core/devices"
	"github.com/gonabla/gonabla/internal/core/paralleldevice"
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// A Reduction says how [AllReduce] combines components.
type Reduction int

// The reductions. Each gives the dtype that the tensor method of its name does.
const (
	Sum Reduction = iota
	Mean
	Prod
	Max
	Min
)

var reductions = [...]func(*tensor.Tensor, ...int) *tensor.Tensor{
	Sum: (*tensor.Tensor).Sum, Mean: (*tensor.Tensor).Mean, Prod: (*tensor.Tensor).Prod, Max: (*tensor.Tensor).Max, Min: (*tensor.Tensor).Min,
}

// AllReduce combines the components of x element by element, and gives each the result,
// equal to the last bit. They must have one shape.
//
// Here, in [Broadcast] and in [Gather], the components of a nested device count in its
// place, and a tensor of an ordinary device is one component.
func AllReduce(x *tensor.Tensor, r Reduction) *tensor.Tensor {
	const op = "AllReduce"
	if needTensors(op, x); r < 0 || int(r) >= len(reductions) {
		raw.Failf(op, "%d is not a reduction", r)
	}
	raw.Inner(x).NeedEven(op)
	return collective(op, x, func(parts []*tensor.Tensor) *tensor.Tensor {
		if dtype := x.DType(); r > Mean || !dtype.Is(backend.Inexact) || dtype != dtype.Widened() {
			return reductions[r](tensor.Stack(0, together(parts)...), 0).To(x.Device())
		}
		total := parts[0] // gradients are averaged at every step, so they skip the copy that Stack makes
		for _, part := range together(parts)[1:] {
			total = total.Add(part)
		}
		if r == Mean {
			total = total.Div(len(parts))
		}
		return total.To(x.Device())
	})
}

// Broadcast gives every component of x the value of one of them, counted from 0.
func Broadcast(x *tensor.Tensor, from int) *tensor.Tensor {
	const op = "Broadcast"
	return collective(op, x, func(parts []*tensor.Tensor) *tensor.Tensor {
		if from < 0 || from >= len(parts) {
			raw.Failf(op, "there is no component %d among the %d of %s", from, len(parts), x.Device())
		}
		return parts[from].To(x.Device())
	})
}

// Gather joins the components of x along an axis, in which they may differ; scalars become
// a vector. The result is an ordinary tensor on the first one's device, which [Replicate] gives to all.
func Gather(x *tensor.Tensor, axis int) *tensor.Tensor {
	return collective("Gather", x, func(parts []*tensor.Tensor) *tensor.Tensor {
		if parts[0].Rank() == 0 {
			return tensor.Stack(axis, together(parts)...)
		}
		return tensor.Concat(axis, together(parts)...)
	})
}

// collective calls f with the components of x, under the device of the first, and frees
// what it makes on the way. Being made of ordinary ops, it has gradients and can be traced.
func collective(op string, x *tensor.Tensor, f func(parts []*tensor.Tensor) *tensor.Tensor) (result *tensor.Tensor) {
	needTensors(op, x)
	err := raw.Try(func() {
		result = raw.Scratch(func() (y *tensor.Tensor) {
			parts := paralleldevice.Leaves(raw.Inner(x.As(x.DType())))
			devices.On(parts[0].Device(), func() { y = f(raw.Publics(parts)) })
			return y
		})
	})
	if err != nil {
		failure := *err.(*status.Error)
		if failure.Code == status.InvalidArgument && (failure.Op == "Concat" || failure.Op == "Stack") {
			failure.Op = op
		}
		// The components that were not reached may have queued errors of the same cause, which are dropped.
		_ = raw.Try(func() { raw.Inner(x).Device().Wait(op) })
		panic(&failure)
	}
	return result
}

// together returns the components on the device of the first, whatever the copy policy.
func together(parts []*tensor.Tensor) []*tensor.Tensor {
	return lists.Map(parts, func(part *tensor.Tensor) *tensor.Tensor { return part.To(parts[0].Device()) })
}
