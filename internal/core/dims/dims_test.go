package dims

import (
	"math/rand/v2"
	"testing"

	"github.com/gonabla/gonabla/internal/base/ints"
)

func TestEqualLengthsHaveOneHandle(t *testing.T) {
	b, n := Named("batch"), Named("time")
	halved := func(n int) int { return Add(Div(Sub(n, 2), 2), 1) }
	for text, forms := range map[string][]int{
		"time":               {n, Div(Mul(Mul(b, 64), n), Mul(64, b)), Sub(Add(n, b), b), Min(n, Add(n, 1)), Max(n, 0)},
		"2*batch*time+batch": {Mul(b, Add(Mul(n, 2), 1)), Add(Mul(Mul(n, b), 2), b)},
		"time-1":             {Sub(n, 1), Div(Sub(Mul(n, n), 1), Add(n, 1))},
		"-time+3":            {Sub(3, n)},
		"time/4":             {Div(n, 4), halved(halved(n)), Div(Mul(n, 3), 12)},
		"min(8,time)":        {Min(n, 8), Min(8, n)},
		"0":                  {Mul(n, 0), Sub(n, n)},
	} {
		for i, form := range forms {
			if String(form) != text || form != forms[0] {
				t.Errorf("form %d of %s is %s", i, text, String(form))
			}
		}
	}
	if IsOpen(n+1) || IsOpen(n-1) || IsOpen(2*n) || IsOpen(-1) {
		t.Error("Go's arithmetic gave a handle")
	}
}

// Simplifying must not change a value: a random expression is built from names and from numbers at once.
func TestSubstitutionAgreesWithArithmetic(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		values := map[string]int{"a": random.IntN(9), "b": 1 + random.IntN(9)}
		var build func(depth int) (open, known int)
		build = func(depth int) (open, known int) {
			if depth == 0 {
				name, number := "ab"[random.IntN(2):][:1], random.IntN(12)-3
				if random.IntN(3) == 0 {
					return number, number
				}
				return Named(name), values[name]
			}
			x, i := build(depth - 1)
			y, j := build(random.IntN(depth))
			if Less(x, y) && i >= j {
				t.Fatalf("%s is not less than %s for %v", String(x), String(y), values)
			}
			operators := []func(a, b int) int{Add, Sub, Mul, Min, Max, Div}
			operator := operators[random.IntN(len(operators)-ints.OneIf(j <= 0))]
			return operator(x, y), operator(i, j)
		}
		open, want := build(3)
		if got := Substitute(open, func(name string) int { return values[name] }); got != want {
			t.Fatalf("%s is %d for %v, not %d", String(open), got, values, want)
		}
	}
}
