// Package dims is the arithmetic of open lengths: the symbolic dimensions, such as batch or time,
// that a function is traced for without their values.
//
// A length is an int everywhere, in shapes and in the attributes of ops. An open one is a handle:
// a very negative number that stands for a polynomial in named lengths. Equal polynomials have one
// handle, so == and Shape.Equal compare open lengths rightly. Go's +, * and < do not:
//
//	time := dims.Named("time")
//	dims.Mul(dims.Add(time, 1), 2) // the handle of 2*time+2
//	dims.Add(3, 1)                 // 4
//
// Users' code never gets a handle from a tensor, since Dim, Shape and Size refuse to give one.
package dims

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/gonabla/gonabla/internal/base/ints"
	"github.com/gonabla/gonabla/internal/base/lists"
	"github.com/gonabla/gonabla/runtime/status"
)

// Handles lie far apart, so that Go's arithmetic on one gives an invalid length and not another handle.
const (
	firstHandle = -1<<62 - 0x2b5f_19a7
	handleStep  = 1 << 32
	mostHandles = 1 << 29
)

// An Operator says how an expression is made of its operands.
type Operator uint8

// The operators.
const (
	Name     Operator = iota // has no operands
	Sum                      // of two or more
	Product                  // of two or more
	Quotient                 // of two, rounded down; the second is positive
	Least                    // of two
)

// An Expr is what a handle stands for. Its operands are lengths, known or open.
type Expr struct {
	Operator Operator
	Name     string
	Operands []int

	size int // how many names, numbers and operators it has when written out
}

// table interns expressions. It only grows, by a few entries for each shape that is traced.
var table struct {
	sync.RWMutex
	exprs   []Expr
	handles map[string]int
}

// mostSize bounds an expression, which a damaged file could otherwise make grow exponentially.
const mostSize = 2000

func needSmall(size int) {
	if size > mostSize {
		panic(status.Errorf(status.ResourceExhausted, "", "the formula of an open length has more than %d parts", mostSize))
	}
}

func intern(e Expr) int {
	e.size = 1
	for _, operand := range e.Operands {
		inner, _ := Lookup(operand)
		e.size += max(1, inner.size)
	}
	needSmall(e.size)
	key := fmt.Sprint(e.Operator, strconv.Quote(e.Name), e.Operands)
	table.Lock()
	defer table.Unlock()
	if table.handles == nil {
		table.handles = map[string]int{}
	}
	if _, ok := table.handles[key]; !ok {
		table.handles[key], table.exprs = firstHandle-len(table.exprs)*handleStep, append(table.exprs, e)
	}
	return table.handles[key]
}

// Lookup returns what an open length stands for, which must not be modified.
func Lookup(n int) (e Expr, isOpen bool) {
	if n > firstHandle || (firstHandle-n)%handleStep != 0 {
		return e, false
	}
	table.RLock()
	defer table.RUnlock()
	if i := (firstHandle - n) / handleStep; i < min(len(table.exprs), mostHandles) {
		return table.exprs[i], true
	}
	return e, false
}

// IsOpen reports whether a length is open.
func IsOpen(n int) bool { return n <= firstHandle && isHandle(n) }

func isHandle(n int) bool {
	_, ok := Lookup(n)
	return ok
}

// AnyOpen reports whether any of the lengths is open.
func AnyOpen(lengths ...int) bool {
	for _, n := range lengths {
		if IsOpen(n) {
			return true
		}
	}
	return false
}

// Named returns the open length of that name.
func Named(name string) int { return intern(Expr{Name: name}) }

// NameOf returns the name of a length that is nothing but a name, and else "".
func NameOf(n int) string {
	e, _ := Lookup(n)
	return e.Name
}

// Uses reports whether the operator occurs anywhere in a length.
func Uses(n int, operator Operator) bool {
	e, isOpen := Lookup(n)
	return isOpen && (e.Operator == operator || slices.ContainsFunc(e.Operands, func(n int) bool { return Uses(n, operator) }))
}

// Apply returns the length that an operator other than Name makes of its operands.
func Apply(operator Operator, operands ...int) int {
	n, combine := operands[0], [...]func(a, b int) int{Sum: Add, Product: Mul, Quotient: Div, Least: Min}[operator]
	for _, next := range operands[1:] {
		n = combine(n, next)
	}
	return n
}

// Substitute replaces each name in a length by what value gives for it, which may be open too.
func Substitute(n int, value func(name string) int) int {
	e, isOpen := Lookup(n)
	switch {
	case !isOpen:
		return n
	case e.Operator == Name:
		return value(e.Name)
	}
	operands := make([]int, len(e.Operands))
	for i, operand := range e.Operands {
		operands[i] = Substitute(operand, value)
	}
	return Apply(e.Operator, operands...)
}

// String returns a length as text with no spaces, such as "2*time+1". The text does not depend on the handles.
func String(n int) string {
	e, isOpen := Lookup(n)
	if !isOpen {
		return strconv.Itoa(n)
	}
	var parts []string
	for _, operand := range e.Operands {
		text := String(operand)
		if inner, isOpen := Lookup(operand); isOpen && inner.Operator != Name && inner.Operator != Least && (e.Operator == Product || e.Operator == Quotient) {
			text = "(" + text + ")"
		}
		parts = append(parts, text)
	}
	switch e.Operator {
	case Sum:
		return strings.NewReplacer("+-1*", "-", "+-", "-").Replace("+" + strings.Join(parts, "+"))[ints.OneIf(!strings.HasPrefix(parts[0], "-")):]
	case Product:
		return strings.Join(parts, "*")
	case Quotient:
		return strings.Join(parts, "/")
	case Least:
		return "min(" + strings.Join(parts, ",") + ")"
	}
	return e.Name
}

// List returns lengths as text, such as "[batch time 64]".
func List(lengths []int) string {
	return "[" + strings.Join(lists.Map(lengths, String), " ") + "]"
}

// compare orders lengths by their text, and not by the order in which they were first met.
func compare(a, b int) int {
	if a == b {
		return 0
	}
	return cmp.Or(strings.Compare(String(a), String(b)), cmp.Compare(a, b))
}
