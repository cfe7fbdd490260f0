package eager

import (
	"cmp"
	"slices"

	"github.com/gonabla/gonabla/internal/core/devices"
	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/runtime/backend"
)

// Donate says that the caller's next op is the last use of t, whose reference it has. If that op is
// elementwise, it may write its result over t, which spares the cache a buffer. It does not if a view
// or a tape still needs the values, nor inside a composite op. The caller releases t afterwards, as ever.
func (t *Tensor) Donate() {
	if t != nil && t.variable == nil {
		t.donated = scope.Current()
	}
}

// An InputIgnorer is an Interceptor that can tell that it will neither read nor retain a call's
// inputs once the op has run. Any other keeps the op from writing over a donated input.
type InputIgnorer interface{ IgnoresInputs(*Call) bool }

// appendDonated appends the buffer of an input that may serve as the output, if there is one.
func (c *Call) appendDonated(out []backend.View, spec backend.Spec) []backend.View {
	for _, t := range c.Inputs {
		if t.donated != c.State || t.Owner() != nil || t.storage.others.Load() != 0 {
			continue
		}
		s := t.storage
		if t.strides == nil && t.offset == 0 && t.spec.DType == spec.DType && t.spec.Shape.Equal(spec.Shape) &&
			s.device == devices.Host && !devices.IsLiteral(s.buffer) && !t.IsForeign() && c.inputsEndHere() {
			s.overwritten = true
			return append(out, backend.View{Spec: spec, Buffer: s.buffer})
		}
	}
	return out
}

// inputsEndHere reports whether no stage, handler or queue will look at the inputs after the kernel.
func (c *Call) inputsEndHere() bool {
	for _, h := range c.State.Handlers {
		if ignorer, ok := h.(InputIgnorer); scope.Is[Interceptor](h) && !h.Closed() && (!ok || !ignorer.IgnoresInputs(c)) {
			return false
		}
	}
	return unwatched(c.State, between(Handlers, Kernel)) && !devices.Host.IsAsync()
}

// alignAxes looks for an elementwise launch whose inputs, apart from scalars, are all dense but for
// one order of the axes, as transposed matrices are. It makes them vectors in the order of memory,
// and returns the strides that the output then has. Otherwise it returns nil.
func alignAxes(l *backend.Launch, out backend.Spec) (strides []int) {
	for i := range l.In {
		switch in := &l.In[i]; {
		case len(in.Shape) == 0:
		case in.Strides == nil || !in.Shape.Equal(out.Shape) || strides != nil && !slices.Equal(strides, in.Strides):
			return nil
		default:
			strides = in.Strides
		}
	}
	densifies := l.Op.Name() == "Cast" && l.In[0].DType == out.DType
	if strides == nil || out.Shape.Size() <= smallElements || densifies || !isPermutedDense(out.Shape, strides) {
		return nil
	}
	flat := backend.Shape{out.Shape.Size()}
	for i := range l.In {
		if in := &l.In[i]; len(in.Shape) > 0 {
			in.Shape, in.Strides = flat, nil
		}
	}
	return strides
}

func isPermutedDense(shape backend.Shape, strides []int) bool {
	axes := make([]int, 0, 8)
	for axis, n := range shape {
		if n > 1 {
			axes = append(axes, axis)
		}
	}
	slices.SortFunc(axes, func(a, b int) int { return cmp.Compare(strides[a], strides[b]) })
	dense := 1
	for _, axis := range axes {
		if strides[axis] != dense {
			return false
		}
		dense *= shape[axis]
	}
	return true
}

// StaysOnCPU reports whether an op on the tensors will run on a CPU, and enter no graph that could be
// saved or moved. A composite op may then use a primitive, or a form of one, that only the CPU has.
func StaysOnCPU(tensors ...*Tensor) bool {
	state := scope.Current()
	if state.BuildsGraph() {
		return false
	}
	if device := devices.Scoped(state.Handlers); device != nil && !device.IsCPU() {
		return false
	}
	return !slices.ContainsFunc(tensors, func(t *Tensor) bool { return !t.Device().IsCPU() })
}
