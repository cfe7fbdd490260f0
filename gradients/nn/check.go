package nn

import (
	"slices"

	"github.com/gonabla/gonabla/internal/core/bounds"
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// compose runs the body of a layer or a loss. Its intermediate values are freed
// at once, and an error bears the name that the user called.
func compose(op string, body func() *tensor.Tensor) (result *tensor.Tensor) {
	if err := raw.Try(func() { result = raw.Scratch(body) }); err != nil {
		renamed := *err.(*status.Error)
		renamed.Op = op
		panic(&renamed)
	}
	return result
}

func needPositive(op string, sizes ...int) {
	if slices.Min(sizes) <= 0 {
		raw.Failf(op, "the sizes must be positive, not %v", sizes)
	}
}

func needShare(op, what string, share float64) {
	if !(share >= 0 && share <= 1) { // NaN fails too
		raw.Failf(op, "%s must be from 0 to 1, not %v", what, share)
	}
}

func needKind(op, what string, x *tensor.Tensor, kind backend.Kind) {
	if raw.Need(op, x); !x.DType().Is(kind) {
		raw.Failf(op, "%s must be %v values, not %v; convert with As", what, kind, x.DType())
	}
}

// needWidth rejects an input that lacks the given axes, the last of which has that width.
func needWidth(op string, x *tensor.Tensor, width int, axes ...string) {
	if raw.Need(op, x); x.Rank() != len(axes) || x.Dim(-1) != width {
		raw.Failf(op, "the input has shape %v, but must be %v with a %s of %d", raw.Shape(x), axes, axes[len(axes)-1], width)
	}
}

// promoted converts tensors to the dtype that holds them all, and leaves out nil ones.
func promoted(op string, xs ...*tensor.Tensor) []*tensor.Tensor {
	xs = slices.DeleteFunc(xs, func(x *tensor.Tensor) bool { return x == nil })
	specs := make([]backend.Spec, len(xs))
	for i, x := range xs {
		specs[i] = raw.Inner(x).Spec()
	}
	dtype := backend.CommonDType(op, specs...)
	for i, x := range xs {
		if x.DType() != dtype {
			xs[i] = x.As(dtype)
		}
	}
	return xs
}

// takeValid picks rows of a table, and fails where bad is set. The device does the
// checking, so nothing waits for it. If it objects at once, the error gives the first
// of the bad values and what they must be.
func takeValid(table, rows, bad, values *tensor.Tensor, demand func() string) (taken *tensor.Tensor) {
	err := raw.Try(func() { taken = table.Take(0, tensor.Where(bad, bounds.Rejected, rows)) })
	if status.CodeOf(err) == status.OutOfRange {
		for i, part := range raw.Leaves(bad) {
			if position := slices.Index(part.Bools(), true); position >= 0 {
				value := raw.Leaves(values.To(bad.Device()))[i].Flatten().At(position)
				panic(status.Errorf(status.OutOfRange, "", "%v, at position %d, is not %s", value, position, demand()))
			}
		}
	}
	if err != nil {
		panic(err)
	}
	return taken
}
