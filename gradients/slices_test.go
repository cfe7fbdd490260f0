package gradients_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/gonabla/gonabla/gradients"
	"github.com/gonabla/gonabla/internal/core/eager"
	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// Each slice alone takes the rule of Slice, so the sum of their gradients is the reference.
func TestJoinedSlicesAgreeWithSeparateOnes(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		order, axis := random.Perm(3), random.IntN(3)
		x := tensor.Arange(6*7*8).As(tensor.Float64).Reshape(6, 7, 8)
		var terms []func(T) T
		for i := range 1 + random.IntN(6) {
			if random.IntN(5) == 0 {
				axis = random.IntN(3)
			}
			axis, from, count, step, used := axis, random.IntN(5), random.IntN(3), 1+random.IntN(8)/7, random.IntN(8) > 0
			terms = append(terms, func(view T) T {
				if part := view.SliceStep(axis, from, from+count, step); used {
					return part.Square().Mul(i + 1).Sum()
				}
				return view.Sum()
			})
		}
		gradient := func(terms ...func(T) T) (first, second T) {
			grad := gradients.Grad(func(x T) T {
				view, total := x.Permute(order...), tensor.Zeros().As(tensor.Float64)
				for _, term := range terms {
					total = total.Add(term(view))
				}
				return total
			})
			return grad(x), gradients.Grad(func(y T) T { return grad(y).Mul(x).Add(y).Sum() })(x).Sub(1)
		}
		wantFirst, wantSecond := tensor.ZerosLike(x), tensor.ZerosLike(x)
		for _, term := range terms {
			first, second := gradient(term)
			wantFirst, wantSecond = wantFirst.Add(first), wantSecond.Add(second)
		}
		if first, second := gradient(terms...); !slices.Equal(first.Float64s(), wantFirst.Float64s()) || !slices.Equal(second.Float64s(), wantSecond.Float64s()) {
			t.Fatalf("got %v and %v, want %v and %v", first, second, wantFirst, wantSecond)
		}
	}
}

// An opCounter counts ops by name.
type opCounter struct {
	scope.Lasting
	counts map[string]int
}

func (o *opCounter) Intercept(c *eager.Call) {
	o.counts[c.Op.Name()]++
	c.Next()
}

func TestSlicesThatTileATensorAreJoinedInOnePass(t *testing.T) {
	ops := &opCounter{counts: map[string]int{}}
	scope.Within(ops, func() {
		grad := gradients.Grad(func(x T) T { return tensor.Stack(0, x.Unstack(1)...).Sum() })(tensor.Ones(2, 500))
		expect(t, grad.Sum(), "1000")
	})
	if ops.counts["Unslice"] != 0 || ops.counts["Add"] != 0 {
		t.Errorf("the ops were %v", ops.counts)
	}
}
