package eager

import (
	"github.com/gonabla/gonabla/internal/core/devices"
	"github.com/gonabla/gonabla/internal/core/dims"
	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/status"
)

// A LengthTracer is a Tracer whose symbols may have open lengths (see package dims). That of graph.Trace is one.
type LengthTracer interface {
	// Length records an Int64 scalar that holds an open length.
	Length(n int, device *devices.Device) *Tensor
	// Scan records a loop over axis 1 of x, whose length is open. It returns the last
	// state, followed by the first tensor of every step's state, stacked along axis 1.
	Scan(x *Tensor, state []*Tensor, step func(now *Tensor, state []*Tensor) []*Tensor) []*Tensor
}

// LengthTracerFor returns the calling goroutine's tracer, and panics in the name of op if the open length n has outlived it.
func LengthTracerFor(op string, n int) LengthTracer {
	tracer, ok := OpenTracer().(LengthTracer)
	if !ok {
		panic(status.Errorf(status.FailedPrecondition, op, "the open length %s has no value outside the function that is being traced", dims.String(n)))
	}
	return tracer
}

// NeedKnown panics unless all the tensor's lengths are numbers: none is open, and it is not Uneven.
func (t *Tensor) NeedKnown(op string) {
	for _, n := range t.spec.Shape {
		if n < 0 {
			t.NeedLength(op, n)
		}
	}
}

// NeedLength panics unless n, one of the tensor's lengths, is a number.
func (t *Tensor) NeedLength(op string, n int) {
	if !dims.IsOpen(n) {
		t.NeedEven(op)
		return
	}
	panic(status.Errorf(status.InvalidArgument, op,
		"needs the value of the length %s in %v, but that is left open (%v); in place of x.Dim(axis) use x.Len(axis), with ReshapeTo, Expand, "+
			"Narrow, Arange or as an operand, for x.Reshape(y.Shape()...) use x.ReshapeLike(y), loop with graph.Scan, or trace with this axis fixed",
		dims.String(n), t.spec, scope.Caller()))
}

// InferOpen is Infer for a call that may have open lengths.
func (c *Call) InferOpen() []backend.Spec {
	c.signature.AllowOpen = true
	defer func() { c.signature.AllowOpen = false }()
	return c.Infer()
}
