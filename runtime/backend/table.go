package backend

import (
	"maps"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/gonabla/gonabla/internal/core/registry"
	"github.com/gonabla/gonabla/runtime/status"
)

// Variadic, as a Def's Inputs, means that the shape rule checks their number.
const Variadic = -1

// A Def is a row of the op table. It does not change once it is registered.
type Def struct {
	Name string
	// Inputs is the number of inputs, or Variadic.
	Inputs int
	Attrs  []Attr
	// Rule is the shape rule. It rejects every input and attribute that a kernel
	// could not handle, except for faults in the values, and declares the outputs.
	Rule func(*Signature)
	// Writes is set for a stateful op. Given the number of inputs, it returns how
	// many of the first ones are variables that the op updates in place.
	Writes func(inputs int) int
	// View is set for an op that needs no kernel, because its result, of the given
	// shape, shares the memory of its one input. It reports false if the input
	// must be made dense first.
	View func(op Op, in View, shape Shape) (View, bool)
	// Kernel may be set for a registered op that neither writes nor is a view. It
	// runs the op on host data, for the devices that do not support it.
	Kernel func(s *Signature, in, out []any) error

	index       int
	elementwise *elementwise
}

// Index returns a small number that is the op's alone in this process, for
// tables of kernels and rules.
func (d *Def) Index() int { return d.index }

var (
	// builtin is written only during initialisation, so lookups take no lock.
	builtin = map[string]*Def{}

	added      registry.Table[*Def]
	addedCount atomic.Int64
)

// define adds a built-in op. Each family of ops calls it from its file's init.
func define(def Def) {
	if builtin[def.Name] != nil {
		panic("backend: op " + def.Name + " is defined twice")
	}
	def.index = len(builtin)
	builtin[def.Name] = &def
}

// Register adds an op to the table. A cell may replace an op that a cell
// registered; the calls that were made before keep the old one.
func Register(def Def) error {
	if def.Name == "" || def.Rule == nil {
		return status.Errorf(status.InvalidArgument, "Register", "an op needs a name and a shape rule")
	}
	if def.Inputs < Variadic {
		return status.Errorf(status.InvalidArgument, "Register", "op %q cannot have %d inputs", def.Name, def.Inputs)
	}
	if def.Kernel != nil && (def.Writes != nil || def.View != nil) {
		return status.Errorf(status.InvalidArgument, "Register", "op %q has a Kernel, so it can neither write variables nor be a view", def.Name)
	}
	for _, attr := range def.Attrs {
		switch attr.Default.(type) {
		case bool, int, float64, string, []int, []float64, DType, Program:
		default:
			return status.Errorf(status.InvalidArgument, "Register",
				"attribute %q of op %q is of type %T, not bool, int, float64, string, []int, []float64 or DType", attr.Name, def.Name, attr.Default)
		}
	}
	def.index = len(builtin) + int(addedCount.Add(1)) - 1
	if builtin[def.Name] != nil || !added.Add(def.Name, &def) {
		return status.Errorf(status.AlreadyExists, "Register", "there is already an op named %q", def.Name)
	}
	return nil
}

// Lookup returns the named op's row, or nil.
func Lookup(name string) *Def {
	if def := builtin[name]; def != nil {
		return def
	}
	return added.Get(name)
}

// Defs returns the op table, sorted by name.
func Defs() []*Def {
	defs := slices.AppendSeq(added.Values(), maps.Values(builtin))
	slices.SortFunc(defs, func(a, b *Def) int { return strings.Compare(a.Name, b.Name) })
	return defs
}

func mustLookup(name string) *Def {
	def := Lookup(name)
	if def == nil {
		panic(status.Errorf(status.NotFound, name, "there is no such op"))
	}
	return def
}

// writesFirst is the Writes of an op that updates its first input.
func writesFirst(int) int { return 1 }
