package simd

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestMomentumFollowsItsFormula(t *testing.T) {
	atEveryLevel(t, func(t *testing.T) {
		r := rand.New(rand.NewPCG(7, 8))
		for n := range 200 {
			draw := func() (x []float32) { // eighths, with which the arithmetic is exact
				for range n / 4 {
					x = append(x, float32(r.IntN(33)-16)/8)
				}
				return x
			}
			param, grad, velocity, decay, nesterov := draw(), draw(), draw(), float32(n%2)/4, n%4 < 2
			wantParam, wantVelocity := slices.Clone(param), slices.Clone(velocity)
			for i, g := range grad {
				g += decay * param[i]
				wantVelocity[i] = velocity[i]/2 + g
				if wantParam[i] -= wantVelocity[i] / 8; nesterov {
					wantParam[i] = param[i] - (g+wantVelocity[i]/2)/8
				}
			}
			if Momentum(param, grad, velocity, 0.125, float64(decay), 0.5, nesterov); !slices.Equal(param, wantParam) || !slices.Equal(velocity, wantVelocity) {
				t.Fatalf("case %d: got %v and %v, want %v and %v", n, param, velocity, wantParam, wantVelocity)
			}
		}
	})
}
