package optim

import (
	"math"
	"slices"

	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/internal/option"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// Group gives some parameters settings of their own: a [Rate], a [WeightDecay], or any of
// the optimiser's own options. Those that the optimiser's list lacks are added to its end.
// Groups may overlap, and then apply in turn.
//
//	optim.AdamW(nn.Params(model), 1e-3,
//		optim.Group(nn.Params(model.Body), optim.Rate(1e-5)),
//		optim.Group(nn.ParamsAt(model, "**.Bias"), optim.WeightDecay(0)))
func Group(params []*tensor.Tensor, options ...Option) Option {
	raw.Need("Group", params...)
	g := group{slices.Clone(params), slices.Clone(options)}
	return option.New("Group", func(s *settings) { s.groups = append(s.groups, g) })
}

// Rate sets the learning rate of a [Group]. A schedule multiplies it, and SetRate
// changes it in proportion to the optimiser's own.
func Rate(rate float64) Option {
	needBelow("Rate", "the rate", rate, math.Inf(1))
	return option.New("Rate", func(s *settings) { s.rate = rate })
}

type group struct {
	params  []*tensor.Tensor
	options []Option
}

// An algorithm is a kind of optimiser.
type algorithm struct {
	name string
	// options are its own, and defaults the values of those.
	options  []string
	defaults coefficients
	// update returns its op, and the names of the slots that the op takes.
	update func(coefficients) (op backend.Op, slots []string)
}

// A recipe is how the parameters with the same coefficients are updated. They share a launch.
type recipe struct {
	update backend.Op
	slots  []string
	// share is their rate, as a multiple of the optimiser's.
	share float64
}

// recipesOf returns the parameters, followed by those that only the groups have, and the recipe of each.
func (a algorithm) recipesOf(params []*tensor.Tensor, s settings) ([]*tensor.Tensor, []*recipe) {
	params = slices.Clone(params)
	own := map[*tensor.Tensor]coefficients{}
	for _, param := range params {
		own[param] = s.coefficients
	}
	accepted := append(slices.Clip(a.options), "Rate", "WeightDecay")
	for _, g := range s.groups {
		for _, param := range g.params {
			c, listed := own[param]
			if !listed {
				c, params = s.coefficients, append(params, param)
			}
			changed := settings{coefficients: c}
			option.Apply("Group", &changed, g.options, accepted...)
			own[param] = changed.coefficients
		}
	}
	recipes, known := make([]*recipe, len(params)), map[coefficients]*recipe{}
	for i, param := range params {
		c := own[param]
		if known[c] == nil {
			r := &recipe{share: 1}
			if r.update, r.slots = a.update(c); c.rate != s.rate {
				if s.rate == 0 {
					raw.Failf(a.name, "a group's rate is kept in proportion to the optimiser's, which therefore cannot be 0; freeze what must not train")
				}
				r.share = c.rate / s.rate
			}
			known[c] = r
		}
		recipes[i] = known[c]
	}
	return params, recipes
}
