package dims

import (
	"slices"

	"github.com/gonabla/gonabla/internal/base/ints"
	"github.com/gonabla/gonabla/runtime/status"
)

// A term is a coefficient times factors, which are sorted and are neither sums nor products.
type term struct {
	coefficient int
	factors     []int
}

// termsOf returns a length as a polynomial.
func termsOf(n int) (terms []term) {
	switch e, isOpen := Lookup(n); {
	case !isOpen:
		return []term{{coefficient: n}}
	case e.Operator == Sum:
		for _, operand := range e.Operands {
			terms = append(terms, termsOf(operand)...)
		}
		return terms
	case e.Operator != Product:
		return []term{{1, []int{n}}}
	case IsOpen(e.Operands[0]):
		return []term{{1, e.Operands}}
	default:
		return []term{{e.Operands[0], e.Operands[1:]}}
	}
}

// lengthOf is the inverse of termsOf. It gives one length for all the forms of a polynomial.
func lengthOf(terms []term) int {
	slices.SortFunc(terms, func(a, b term) int {
		if len(a.factors) != len(b.factors) {
			return len(b.factors) - len(a.factors)
		}
		return slices.CompareFunc(a.factors, b.factors, compare)
	})
	var operands []int
	for i := 0; i < len(terms); {
		t := terms[i]
		for i++; i < len(terms) && slices.Equal(terms[i].factors, t.factors); i++ {
			t.coefficient += terms[i].coefficient
		}
		switch {
		case t.coefficient == 0:
		case t.coefficient == 1 && len(t.factors) > 0:
			operands = append(operands, joined(Product, t.factors))
		default:
			operands = append(operands, joined(Product, append([]int{t.coefficient}, t.factors...)))
		}
	}
	if len(operands) == 0 {
		return 0
	}
	return joined(Sum, operands)
}

func joined(operator Operator, operands []int) int {
	if len(operands) == 1 {
		return operands[0]
	}
	return intern(Expr{Operator: operator, Operands: operands})
}

// Add returns a + b.
func Add(a, b int) int {
	if min(a, b) > firstHandle {
		return a + b
	}
	return add(a, b)
}

func add(a, b int) int { return lengthOf(append(termsOf(a), termsOf(b)...)) }

// Sub returns a - b.
func Sub(a, b int) int {
	if min(a, b) > firstHandle {
		return a - b
	}
	return subtract(a, b)
}

func subtract(a, b int) int { return add(a, multiply(b, -1)) }

// Mul returns a * b.
func Mul(a, b int) int {
	if min(a, b) > firstHandle {
		return a * b
	}
	return multiply(a, b)
}

func multiply(a, b int) int {
	var terms []term
	left, right := termsOf(a), termsOf(b)
	needSmall(len(left) * len(right))
	for _, s := range left {
		for _, t := range right {
			factors := slices.Concat(s.factors, t.factors)
			slices.SortFunc(factors, compare)
			terms = append(terms, term{s.coefficient * t.coefficient, factors})
		}
	}
	return lengthOf(terms)
}

// Div returns a / b, rounded down. b must be positive, though open factors that cancel may be 0.
func Div(a, b int) int {
	if min(a, b) > 0 {
		return a / b
	}
	return divide(a, b)
}

func divide(a, b int) int {
	switch {
	case b <= 0 && !IsOpen(b):
		panic(status.Errorf(status.InvalidArgument, "Div", "the length %s cannot be divided by %d", String(a), b))
	case !AnyOpen(a, b):
		return floorDiv(a, b)
	case IsOpen(b):
		if quotient, ok := divideExactly(a, b); ok {
			return quotient
		}
		return intern(Expr{Operator: Quotient, Operands: []int{a, b}})
	}
	// Multiples of b come out whole, so that (n-2)/2 + 1 and n/2 are one length.
	var whole, rest []term
	common := b
	for _, t := range termsOf(a) {
		quotient := floorDiv(t.coefficient, b)
		whole, rest = append(whole, term{quotient, t.factors}), append(rest, term{t.coefficient - quotient*b, t.factors})
		if len(t.factors) > 0 {
			common = gcd(common, t.coefficient-quotient*b)
		}
	}
	for i := range rest {
		rest[i].coefficient /= common
	}
	remainder, b := lengthOf(rest), b/common
	if !IsOpen(remainder) {
		return lengthOf(whole)
	}
	if e, _ := Lookup(remainder); e.Operator == Quotient && !IsOpen(e.Operands[1]) { // n/2/2 is n/4
		return Add(lengthOf(whole), Div(e.Operands[0], e.Operands[1]*b))
	}
	return Add(lengthOf(whole), intern(Expr{Operator: Quotient, Operands: []int{remainder, b}}))
}

// divideExactly is long division of polynomials, which fails if anything remains.
func divideExactly(a, b int) (quotient int, ok bool) {
	divisor := termsOf(b)[0]
	for a != 0 {
		t := termsOf(a)[0]
		factors := slices.Clone(t.factors)
		for _, factor := range divisor.factors {
			i := slices.Index(factors, factor)
			if i < 0 {
				return 0, false
			}
			factors = slices.Delete(factors, i, i+1)
		}
		if t.coefficient%divisor.coefficient != 0 {
			return 0, false
		}
		part := lengthOf([]term{{t.coefficient / divisor.coefficient, factors}})
		quotient, a = Add(quotient, part), Sub(a, Mul(part, b))
	}
	return quotient, true
}

func floorDiv(a, b int) int { return a/b - ints.OneIf(a%b < 0) }

func gcd(a, b int) int {
	for b != 0 {
		a, b = b, a%b
	}
	return a
}

// Min returns the lesser of two lengths.
func Min(a, b int) int {
	switch difference := Sub(a, b); {
	case !AnyOpen(a, b):
		return min(a, b)
	case isNatural(difference):
		return b
	case isNatural(Mul(difference, -1)):
		return a
	case compare(a, b) > 0:
		a, b = b, a
	}
	return intern(Expr{Operator: Least, Operands: []int{a, b}})
}

// Max returns the greater of two lengths.
func Max(a, b int) int { return Sub(Add(a, b), Min(a, b)) }

// isNatural reports whether a length is plainly never negative, as a name is not.
func isNatural(n int) bool {
	e, isOpen := Lookup(n)
	if !isOpen {
		return n >= 0
	}
	return !slices.ContainsFunc(e.Operands, func(n int) bool { return !isNatural(n) })
}

// Less reports whether a is less than b whatever the open lengths are. Shape rules
// refuse only that, and leave the rest to the run, which knows every length.
func Less(a, b int) bool {
	if min(a, b) > firstHandle {
		return a < b
	}
	return isSurelyLess(a, b)
}

func isSurelyLess(a, b int) bool {
	if !AnyOpen(a, b) {
		return a < b
	}
	return isNatural(Sub(Sub(b, a), 1))
}
