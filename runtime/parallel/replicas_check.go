package parallel

import (
	"slices"
	"sync"
	"weak"

	"github.com/gonabla/gonabla/internal/core/eager"
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/internal/core/rules"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// The replicas' results add up to the whole batch's only if each is a mean over rows. A sum is not one, and
// nor is the root of a mean, or a quotient of two sums. A meanCheck follows the ops from the shard to
// the result to find those. Where the ops leave it in doubt, as when a row is picked out, it lets the result pass.
type meanCheck struct {
	rows  int // of the shard
	mu    sync.Mutex
	forms map[weak.Pointer[eager.Tensor]]form
}

// A form says how a tensor depends on the shard. Of two forms of scalars, a sum has the later.
type form uint8

const (
	constant form = iota
	perRow
	// scaledRows may have been divided by the number of rows, so that its sum is a mean.
	scaledRows
	mean
	total
	nonlinear
	inDoubt
)

// newMeanCheck returns nil if there is nothing to check: the shard is the whole batch, or has one row and so shows nothing.
func newMeanCheck(p *plan, shards []*tensor.Tensor) *meanCheck {
	if p.length == 1 || p.length == p.rows {
		return nil
	}
	m := &meanCheck{rows: p.length, forms: map[weak.Pointer[eager.Tensor]]form{}}
	for _, shard := range raw.Inners(shards) {
		m.forms[weak.Make(shard)] = perRow
	}
	return m
}

// need panics if the result is known to be no mean.
func (m *meanCheck) need(result *tensor.Tensor) {
	if m == nil {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	switch m.forms[weak.Make(raw.Inner(result))] {
	case total:
		raw.Failf(meanOp, "the function gives a sum over its rows, which are only a part of the batch; return their mean, and multiply the result of Mean by the batch's length")
	case nonlinear:
		raw.Failf(meanOp, "the function gives no mean over its rows, but a maximum, a quotient of sums or a function of a mean, such as its root, "+
			"which would differ from the whole batch's; take each mean by a call of Mean, and combine the results outside")
	}
}

// note gives the outputs of a call their forms.
func (m *meanCheck) note(c *eager.Call) {
	if rule, _ := c.Gradient.(*rules.Rule); m == nil || rule != nil && rule.Label == meanOp { // an all-reduce gives the whole batch's value
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	inputs := make([]form, len(c.Inputs))
	for i, x := range c.Inputs {
		if _, isLiteral := x.Literal(); !isLiteral {
			inputs[i] = m.forms[weak.Make(x)]
		}
	}
	isRows := func(f form) bool { return f == perRow || f == scaledRows }
	for i, y := range c.Outputs {
		f := inDoubt
		switch name := c.Op.Name(); {
		case name == "IdentityN":
			f = inputs[i]
		case len(inputs) == 0 || slices.Max(inputs) == constant:
			continue
		case name == "Pack" || name == "Unpack" || c.Op.Def().Kernel != nil:
		case isRows(slices.Max(inputs)):
			f = m.ofRows(c, inputs, y)
		case !slices.ContainsFunc(inputs, isRows) && y.Spec().Shape.Size() == 1:
			f = ofScalars(c, inputs)
		}
		m.forms[weak.Make(y)] = f
	}
}

// ofRows returns the form of an op's output, where no input is a scalar that came from the rows.
func (m *meanCheck) ofRows(c *eager.Call, inputs []form, y *eager.Tensor) form {
	name, shape, size := c.Op.Name(), c.Inputs[0].Spec().Shape, y.Spec().Shape.Size()
	mayBeRows := func(length int) bool { return length%m.rows == 0 }
	switch {
	case size == 0, (name == "Slice" || name == "Take") && inputs[0] != constant && mayBeRows(shape[c.Op.Int("axis")]):
		return inDoubt
	case size == 1 && (name == "Mean" || name == "Sum" && inputs[0] == scaledRows):
		return mean
	case size == 1 && name == "Sum":
		return total
	case size == 1 && (name == "Max" || name == "Min" || name == "Prod"):
		return nonlinear
	case size == 1:
		return inDoubt
	case name == "Mean" && mayBeRows(shape.Size()/size), name == "MatMul" && mayBeRows(shape[len(shape)-1]),
		(name == "Mul" || name == "Div") && slices.Contains(inputs, constant):
		return scaledRows
	case slices.Contains([]string{"Softmax", "LogSoftmax", "CrossEntropy", "Normalize", "Tanh", "Sigmoid"}, name): // which no factor passes through
		return perRow
	}
	return slices.Max(inputs)
}

// ofScalars returns the form of a scalar that is computed from others.
func ofScalars(c *eager.Call, inputs []form) form {
	name, latest := c.Op.Name(), slices.Max(inputs)
	switch {
	case c.Op.Def().View != nil || slices.Contains([]string{"Add", "Sub", "Neg", "Cast", "Transfer", "Sum", "Mean"}, name):
		return latest
	case name == "Mul" && slices.Contains(inputs, constant) || name == "Div" && inputs[1] == constant:
		if latest == total { // the factor may be one over the number of rows
			return mean
		}
		return latest
	case latest < nonlinear && slices.Contains([]string{"Mul", "Div", "Sqrt", "Rsqrt", "Square", "Pow", "Exp", "Log"}, name):
		return nonlinear
	}
	return inDoubt // a second function may undo the first, as in the square of a norm
}
