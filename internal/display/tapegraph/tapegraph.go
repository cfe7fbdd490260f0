// Package tapegraph describes what a tape recorded, for those who draw it. A
// description holds no tensor, and can be had after the tape has been consumed.
package tapegraph

import (
	"runtime"
	"sync/atomic"

	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/internal/model/private"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/status"
)

// A Graph is a tape's ops, in the order that they ran, and the values between them.
type Graph struct {
	Nodes  []Node
	Values []Value
}

// A Node is a recorded op.
type Node struct {
	Op backend.Op
	// Label is the op's name, or "Custom" or "Recompute" for a function with a rule of its own.
	Label string
	// Inputs and Outputs index the graph's Values.
	Inputs, Outputs []int
	// Position is the line that ran the op. It is known only in cells.
	Position scope.Position
}

// A Value is a tensor. One that is no node's output is a variable, a watched tensor or a constant.
type Value struct {
	backend.Spec
	// Name is a variable's name, or "".
	Name     string
	Variable bool
	// Constant means that the tape does not follow the value. Each use of a constant is a Value of its own.
	Constant bool
	// Measured means that a gradient reached the value, and that Norm is its L2 norm.
	Measured bool
	Norm     float64
}

// A Describer is what a gradients.Tape holds so that it can be drawn.
//
// A tape that can still give gradients is measured now, by a backward pass from
// its latest targets, or else from its last value. A consumed tape has sizes if it
// was made with gradients.KeepSizes, or was consumed while KeepSizes was set here.
type Describer interface{ Describe() *Graph }

// Of describes a *gradients.Tape.
func Of(tape private.Owner[Describer]) *Graph {
	defer runtime.KeepAlive(tape) // a tape that is collected drops its record
	describer := *private.Of(tape)
	if describer == nil {
		panic(status.Errorf(status.InvalidArgument, "Show", "the tape was never started; make one with gradients.NewTape"))
	}
	return describer.Describe()
}

// KeepSizes gives the option gradients.KeepSizes to every tape of NewTape, an
// optimiser's too. It costs a reduction for each gradient, but no wait for a device.
var KeepSizes atomic.Bool
