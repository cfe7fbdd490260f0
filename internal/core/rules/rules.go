// Package rules is the table of gradient rules, or vector-Jacobian products: one
// for each primitive op, in a file for each family of ops. Given the gradient g of
// x*y, for example, these return the gradients of x and of y:
//
//	define("Mul", Inputs,
//		func(n *Node, g T) T { return times(g, n.y()) },
//		func(n *Node, g T) T { return times(g, n.x()) })
//
// Inputs tells the tape to keep x and y until the backward pass.
//
// A rule is written in ordinary ops, so it can be traced and differentiated again,
// and runs on any device. It need not undo broadcasting, promotion or a change of
// device: [Conform] does. For complex numbers it multiplies by the conjugate of
// the derivative, as PyTorch does.
//
// TestEveryRule checks each rule against finite differences.
package rules

import (
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/internal/core/registry"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// T is short for the type that every rule is made of.
type T = *tensor.Tensor

// A Node is one recorded op, as its rule sees it.
type Node struct {
	Op backend.Op
	// In and Out always have their shapes and dtypes, but their values only if the rule Uses them.
	In, Out []T
	// OutGrads holds the gradient of each output. With several outputs, some may be nil.
	OutGrads []T
	// Wanted tells for which inputs a gradient is needed.
	Wanted []bool
	// InGrads, all nil at first, takes the gradients of the inputs. Nil means none.
	InGrads []T
	// Disposable is set if nothing reads OutGrads after the rule.
	Disposable bool
	// Diagonal is set if the rule of an elementwise op serves forward mode, whose results keep the output's shape.
	Diagonal bool
}

// last returns a gradient of which the next op is the rule's last use, and lets that op write over it.
func (n *Node) last(g T) T {
	if n.Disposable && raw.Inner(g).IsUnshared() { // a seed may be in use on other goroutines
		return raw.Donated(g)
	}
	return g
}

// Uses says which values a rule reads. The others are freed before the backward pass.
type Uses uint8

// The values that a rule can use.
const (
	Inputs Uses = 1 << iota
	Outputs
	shapesOnly Uses = 0
)

// A Rule says how gradients pass back through an op.
type Rule struct {
	// Backward sets the node's InGrads. If it is nil, Exemption says why.
	Backward func(*Node)
	Uses     Uses
	// Exemption says why the op has no Backward.
	Exemption string
	// Constant means that the outputs count as constants. An op that is neither
	// Constant nor has a Backward is an error to differentiate.
	Constant bool
	// User is set if the rule is not built in, so that nothing is known of what it computes.
	User bool
	// Label names the function that a rule for one call stands for.
	Label string
	// Results is set by gradients.Custom alone. It counts the first inputs of its IdentityN, which
	// are the function's results. Such a rule holds no tensor, so a traced function can keep it.
	Results int
}

// table is indexed by Def.Index, and written only during initialisation.
var table []Rule

// added holds users' rules by the names of their ops.
var (
	added registry.Table[*userRule]
	none  Rule
)

// A userRule serves only the definition that it was given for. If a cell registers
// the op again, the kernel may compute something else.
type userRule struct {
	Rule
	defIndex int
}

// Find returns an op's rule, which is the zero Rule if there is none. It must not be modified.
func Find(def *backend.Def) *Rule {
	if i := def.Index(); i < len(table) && (table[i].Backward != nil || table[i].Exemption != "") {
		return &table[i]
	}
	if rule := added.Get(def.Name); rule != nil && rule.defIndex == def.Index() {
		return &rule.Rule
	}
	return &none
}

// Add gives an op a user's rule, and reports false if it has one that cannot be replaced.
func Add(def *backend.Def, rule Rule) bool {
	old := Find(def)
	rule.User = true
	return (old == &none || old.User) && added.Add(def.Name, &userRule{rule, def.Index()})
}

func set(op string, rule Rule) {
	def := backend.Lookup(op)
	if def == nil || Find(def) != &none {
		panic("rules: op " + op + " is unknown, or has two rules")
	}
	for len(table) <= def.Index() {
		table = append(table, Rule{})
	}
	table[def.Index()] = rule
}

// defineAll gives an op a rule that finds all its inputs' gradients together.
func defineAll(op string, uses Uses, backward func(*Node)) {
	set(op, Rule{Backward: backward, Uses: uses})
}

// define gives an op a rule for each input, which is called only if that gradient
// is wanted, with the gradient of the first output. A nil or missing rule gives none.
func define(op string, uses Uses, inputs ...func(n *Node, g T) T) {
	defineAll(op, uses, func(n *Node) {
		for i, rule := range inputs {
			if rule != nil && i < len(n.In) && n.Wanted[i] {
				n.InGrads[i] = rule(n, n.OutGrads[0])
			}
		}
	})
}

// constant exempts ops through which no gradient flows.
func constant(reason string, ops ...string) {
	for _, op := range ops {
		set(op, Rule{Exemption: reason, Constant: true})
	}
}

// Conform makes a rule's result the gradient of an input: summed over the axes
// that were broadcast, in the input's dtype, and on its device.
func Conform(grad, input T) T {
	have, want := raw.Inner(grad), raw.Inner(input)
	if from, to := have.Spec().Shape, want.Spec().Shape; !from.Equal(to) {
		var axes []int
		for axis, n := range from {
			if own := axis - (len(from) - len(to)); own < 0 || to[own] == 1 && n != 1 {
				axes = append(axes, axis)
			}
		}
		if axes != nil {
			// BFloat16 has the range of Float32 and is summed in it, so a bias's gradient in mixed precision needs no copy.
			dtype, own := want.Spec().DType, grad.DType()
			if dtype.Size() > own.Size() && dtype.Kind() == own.Kind() && (own != backend.BFloat16 || dtype != backend.Float32) {
				grad = grad.As(dtype) // or the sum could overflow where the input's gradient does not
			}
			grad = grad.Sum(axes...)
		}
		if !raw.Shape(grad).Equal(to) {
			grad = grad.Reshape(to...)
		}
	}
	if dtype := want.Spec().DType; have.Spec().DType != dtype {
		grad = grad.As(dtype)
	}
	if have.Device() != want.Device() {
		grad = grad.To(input.Device())
	}
	return grad
}

func pass(_ *Node, g T) T { return g }

func apply(op string, inputs []T, attrs ...any) T {
	return raw.Apply(backend.NewOp(op, attrs...), inputs...)
}

// Sum adds a gradient to a total, which may be nil.
func Sum(total, grad T) T {
	if total == nil {
		return grad
	}
	if presence := anyPresent(total, grad); presence != nil {
		return SetPresence(total.Add(grad), presence)
	}
	return total.Add(grad)
}
