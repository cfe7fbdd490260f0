// Package firstnan is anomaly detection: it finds the op that first makes a NaN or an infinity, and explains it.
//
// A forward op is at fault if its result is worse than its inputs: NaN is worse than
// an infinity, and that than a number. So a mask of -Inf passes through in silence.
// A gradient rule is judged as a whole, and an update that would spoil a variable is undone.
// A variable that was spoilt before the search began is named when an op computes with it.
package firstnan

import (
	"cmp"
	"slices"

	"github.com/gonabla/gonabla/internal/core/eager"
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/internal/core/rules"
	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// inspect runs a call, and panics with a report if it is at fault.
func inspect(c *eager.Call) {
	op, inputs := c.Op, raw.Publics(c.Inputs)
	if slices.ContainsFunc(inputs[:c.Writes()], inexact) {
		inspectUpdate(c)
		return
	}
	c.Next()
	if op.Def().View != nil && !copiesVariable(c) || slices.Contains([]string{"ReadVariable", "IdentityN", "Pack", "Unpack"}, op.Name()) {
		return // these compute nothing
	}
	raw.Unhandled(func() {
		for _, output := range raw.Publics(c.Outputs) {
			// Det gives both the determinant and its logarithm, and the one that is not wanted may be infinite.
			if made := worst(output); made == notANumber || made == infinite && op.Name() != "Det" {
				blameVariables(op, inputs)
				inspectResult(op, inputs, output)
			}
		}
	})
}

// copiesVariable reports whether a view op had to copy a variable's value, after which nothing would tell where that came from.
func copiesVariable(c *eager.Call) bool {
	return c.Inputs[0].Owner() != nil && c.Outputs[0].Owner() == nil
}

// inspectResult panics if an output that is not finite is worse than the inputs.
func inspectResult(op backend.Op, inputs []*tensor.Tensor, output *tensor.Tensor) {
	if device := output.Device(); raw.Inner(output).Device().IsParallel() {
		for i, part := range raw.Leaves(output) {
			var own []*tensor.Tensor
			for _, x := range inputs {
				own = append(own, raw.Leaves(x.To(device))[i])
			}
			inspectResult(op, own, part)
		}
		return
	}
	var at []int
	operands, result := inputs, output
	if op.Def().Elementwise() != 0 { // judged by element, so that a mask hides no fault beside it
		var found bool
		if at, found = firstWorse(output, inputs); !found || op.Name() == "Log" && isMask(inputs[0]) {
			return
		}
		operands, result = nil, output.At(at...)
		for _, x := range inputs {
			operands = append(operands, x.BroadcastTo(output.Shape()...).At(at...))
		}
	}
	made, given := worst(result), worst(operands...)
	if made <= given {
		return
	}
	r := report{op: op.Name(), headline: "made the first " + made.String(), position: scope.Caller()}
	r.addInputs(inputs)
	r.add("result", describe(output))
	if len(at) > 0 {
		r.add("first", example(op.Name(), operands, result, at))
	}
	panic(r.failure(forwardCure(op.Name(), made, given)))
}

// inspectUpdate runs an op that writes variables, and undoes it if it spoils one.
func inspectUpdate(c *eager.Call) {
	kept := c.KeepOverwritten
	c.KeepOverwritten = true
	c.Next()
	inputs, old := raw.Publics(c.Inputs), raw.Publics(c.Overwritten)
	if !kept {
		c.KeepOverwritten, c.Overwritten = false, nil
		defer raw.Release(old...)
	}
	raw.Unhandled(func() {
		for i, before := range old {
			made := worst(inputs[i])
			if made == finite || made <= worst(before) || made == infinite && c.Op.Name() == "Assign" { // an infinity may be stored
				continue
			}
			if j := slices.IndexFunc(old, func(x *tensor.Tensor) bool { return worst(x) != finite }); j >= 0 && !raw.Inner(inputs[j]).Variable().Listed.Load() && j != i {
				undo(inputs, old)
				panic(ruined(c.Op, "that the optimiser keeps beside "+cmp.Or(inputs[i].Name(), "a parameter"), old[j], cureRuinedState))
			}
			r := report{op: c.Op.Name(), headline: "would put " + made.String() + " in a variable, and was undone", position: scope.Caller()}
			if name := inputs[i].Name(); name != "" {
				r.add("variable", name)
			}
			r.add("before", describe(before))
			r.add("after", describe(inputs[i]))
			undo(inputs, old)
			blameVariables(c.Op, inputs[len(old):])
			for _, x := range inputs[len(old):] {
				if worst(x) != finite {
					r.add("input", describe(x))
					panic(r.failure(cureInherited))
				}
			}
			panic(r.failure(cureUpdate))
		}
	})
}

func undo(variables, old []*tensor.Tensor) {
	for i, value := range old {
		raw.ApplyAll(backend.NewOp("Assign"), variables[i], value)
	}
}

// Gradient panics if a rule, given finite gradients, gave one that is not finite to an
// input. The label and the position are the forward op's.
func Gradient(label string, position scope.Position, n *rules.Node, uses rules.Uses, input int, grad *tensor.Tensor) {
	raw.Unhandled(func() {
		made := worst(grad)
		if made == finite || worst(n.OutGrads...) != finite {
			return
		}
		r := report{op: label, headline: "its gradient made the first " + made.String() + ", in the backward pass of the op", position: position}
		given := finite
		if uses&rules.Inputs != 0 { // on a tape that began before the search, the values may be gone
			blameVariables(n.Op, n.In)
			r.addInputs(n.In)
			given = worst(n.In...)
		}
		for _, g := range n.OutGrads {
			if g != nil {
				r.add("gradient of the result", describe(g))
			}
		}
		r.add("gradient of "+inputName(input, len(n.In)), describe(grad))
		panic(r.failure(backwardCure(label, given)))
	})
}
