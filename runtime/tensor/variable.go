package tensor

import (
	"github.com/gonabla/gonabla/internal/core/eager"
	"github.com/gonabla/gonabla/internal/core/packed"
	"github.com/gonabla/gonabla/runtime/backend"
)

// Variable returns a tensor that can be assigned to, with a copy of initial's
// value. Its shape and dtype are fixed. Tapes watch every variable. A
// tensor made from a variable, even a view, keeps the value that it had then.
func Variable(initial *Tensor) *Tensor {
	return (*Tensor)(eager.NewVariable("Variable", initial.inner("Variable")))
}

// IsVariable reports whether x was made by Variable.
func (x *Tensor) IsVariable() bool { return x.inner("IsVariable").Variable() != nil }

// Name returns a variable's name. It is "" if there is none, or x is no variable.
func (x *Tensor) Name() string {
	if v := x.inner("Name").Variable(); v != nil {
		return v.Name()
	}
	return ""
}

// SetName names a variable, for plots and messages.
func (x *Tensor) SetName(name string) { x.variable("SetName").SetName(name) }

// Trainable reports whether x is a variable that optimisers may update.
func (x *Tensor) Trainable() bool {
	v := x.inner("Trainable").Variable()
	return v != nil && !v.Frozen.Load() && x.DType().Is(backend.Inexact)
}

// SetTrainable freezes or thaws a variable. Float and complex ones begin trainable.
func (x *Tensor) SetTrainable(on bool) { x.variable("SetTrainable").Frozen.Store(!on) }

// Assign sets a variable to v, which must broadcast to its shape and be of no
// higher a kind: a float cannot be assigned to integers. No gradient flows through it.
func (x *Tensor) Assign(v Operand) { x.update("Assign", v) }

// AssignAdd adds v to a variable, in one step that no other goroutine can split.
func (x *Tensor) AssignAdd(v Operand) { x.update("AssignAdd", v) }

func (x *Tensor) variable(op string) *eager.Variable {
	v := x.inner(op).Variable()
	if v == nil {
		failf(op, "this %v is not a variable; make one with tensor.Variable", x.spec(op))
	}
	return v
}

func (x *Tensor) update(op string, operand Operand) {
	x.variable(op)
	spec := x.spec(op)
	needKind := func(dtype DType) {
		if dtype.Kind() > spec.DType.Kind() {
			failf(op, "a variable of %v cannot take %v values; convert with As", spec.DType, dtype)
		}
	}
	v, ok := operand.(*Tensor)
	if !ok {
		s := scalarOf(op, operand)
		needKind(s.dtype)
		v = s.tensor(op, spec.DType, packed.Resolve(op, x.inner(op)).Device())
	}
	needKind(v.spec(op).DType)
	compose(op, func() *Tensor {
		if v = v.As(spec.DType); !v.spec(op).Shape.Equal(spec.Shape) {
			v = v.BroadcastTo(spec.Shape...)
		}
		eager.ApplyAll(backend.NewOp(op), x.inner(op), v.inner(op))
		return nil
	})
}

// value returns x, or its present value if it is a variable.
func (x *Tensor) value() *Tensor {
	if x.IsVariable() {
		return x.do("ReadVariable")
	}
	return x
}
