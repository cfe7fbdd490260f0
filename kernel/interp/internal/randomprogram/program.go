// Package randomprogram writes seeded random Go programs, for comparing the
// engine's output with the compiler's.
//
// A program ends, and prints the same under every correct implementation of Go.
// These rules keep it clear of what the specification leaves open:
//   - An expression changes nothing and cannot panic. It may call trace, since
//     calls are ordered. Other calls, and operations that may panic, are
//     statements of their own.
//   - A slice that append or a conversion allocated is clipped at once.
//   - Maps are visited in the order of their keys, and no address is printed.
//   - Products of floats are rounded by a conversion, so that none is fused, and
//     a float is brought into range before it becomes an integer.
//   - Loops are short, and every call of a function with statements burns fuel.
package randomprogram

import (
	_ "embed"
	"fmt"
	"go/format"
	"math/rand/v2"
	"strings"
	"text/template"
)

// prelude is the start of every program.
//
//go:embed prelude.txt
var prelude string

// Program returns the source of the main package for a seed.
func Program(seed uint64) string {
	source := fmt.Sprintf("%s\n%s\nfunc main() { run%d() }\n", prelude, declarations(seed), seed)
	if tidy, err := format.Source([]byte(source)); err == nil {
		return string(tidy)
	}
	return source // for the compiler to explain
}

// Batch returns one main package that holds the programs of count seeds, and
// runs the one whose seed is its argument. That compiles much faster than each alone.
func Batch(first uint64, count int) string {
	var source, cases strings.Builder
	for seed := first; seed < first+uint64(count); seed++ {
		source.WriteString(declarations(seed))
		fmt.Fprintf(&cases, "case \"%d\":\nrun%[1]d()\n", seed)
	}
	return fmt.Sprintf("%s\n%s\nfunc main() {\nswitch os.Args[1] {\n%s}\n}\n", prelude, &source, &cases)
}

type generator struct {
	seed      uint64
	random    *rand.Rand
	templates *template.Template
	names     int      // how many were made up
	decls     []string // at package level
	types     []*goType
	functions []*function
	context
}

// A context is what the code at one point may use. A construct that extends it
// restores it afterwards.
type context struct {
	variables []variable
	function  *function // the one being written
	loops     []*loop
	depth     int       // of nested statements
	guards    *[]string // conditions that the current statement runs under, if it can have any
	leaf      bool      // expressions neither trace nor call function values or methods
}

type variable struct {
	name string
	typ  *goType
}

type function struct {
	name            string
	params, results []*goType
	variadic, named bool
}

// enter returns a function that restores the context.
func (g *generator) enter() func() {
	saved := g.context
	return func() { g.context = saved }
}

func declarations(seed uint64) string {
	g := &generator{seed: seed, random: rand.New(rand.NewPCG(seed, 0))}
	g.parseTemplates()
	g.declareTypes()

	g.leaf = true // so that no initializer depends on another unseen
	for range 8 {
		v := variable{name: g.globalName("g"), typ: g.anyType()}
		g.declare("var %s %s = %s", v.name, v.typ, g.operand(v.typ, 1))
		g.variables = append(g.variables, v)
	}
	g.leaf = false

	for range 3 {
		f := g.signature(g.globalName("f"))
		g.functions = append(g.functions, f)
		g.declare("func %s%s", f.name, g.functionBody(f))
	}
	run := ""
	for range 4 {
		run += "try(func" + g.functionBody(&function{}) + ")\n"
	}
	g.declare("func run%d() {\n%s%s}", seed, run, g.showAll(g.variables))

	g.random.Shuffle(len(g.decls), func(i, j int) { g.decls[i], g.decls[j] = g.decls[j], g.decls[i] })
	return strings.Join(g.decls, "\n\n") + "\n\n"
}

func (g *generator) declare(format string, args ...any) {
	g.decls = append(g.decls, fmt.Sprintf(format, args...))
}

func (g *generator) name(prefix string) string {
	g.names++
	return fmt.Sprint(prefix, g.names)
}

// globalName is unique within a batch too.
func (g *generator) globalName(prefix string) string { return fmt.Sprint(g.name(prefix), "_", g.seed) }

func (g *generator) oneIn(n int) bool { return g.random.IntN(n) == 0 }

func pick[T any](g *generator, choices ...T) T { return choices[g.random.IntN(len(choices))] }

// list joins what item returns for each of the elements.
func list[T any](elements []T, item func(T) string) string {
	var items []string
	for _, element := range elements {
		items = append(items, item(element))
	}
	return strings.Join(items, ", ")
}
