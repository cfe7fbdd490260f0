package transcript

import (
	"slices"

	"github.com/gonabla/gonabla/internal/core/devices"
	"github.com/gonabla/gonabla/internal/core/eager"
	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/runtime/backend"
)

// Release lets go of the program's constants. It cannot be run afterwards.
func (p *Program) Release() {
	for _, x := range p.constants {
		if x != nil {
			x.Release()
		}
	}
	*p = Program{}
}

// Run replays the program, with an argument for each parameter, and returns its results.
// The goroutine's tapes see the ops. Its device scopes and mixed precision do not apply,
// since each op was recorded with its device and its dtypes. No arena may be open.
func (p *Program) Run(arguments []*eager.Tensor) []*eager.Tensor {
	values := slices.Clone(p.constants)
	for i, n := range p.parameters {
		if n >= 0 {
			values[n] = arguments[i]
		}
	}
	seen := slices.DeleteFunc(slices.Clone(scope.Current().Handlers), func(h scope.Handler) bool {
		_, isSetting := h.(scope.Setting)
		return isSetting
	})
	hidden := slices.DeleteFunc(slices.Clone(seen), isDifferentiator)
	scope.WithHandlers(seen, func() {
		for i := range p.steps {
			if s := &p.steps[i]; s.hidden {
				scope.WithHandlers(hidden, func() { s.runAtItsLine(values) })
			} else {
				s.runAtItsLine(values)
			}
		}
	})
	results := make([]*eager.Tensor, len(p.results))
	for i, n := range p.results {
		results[i] = values[n]
	}
	return results
}

// linesAreShown reports whether an op's line may end up in a NaN report or a profile.
func linesAreShown() bool { return !eager.CanSkip(eager.AnomalyDetection, eager.Kernel) }

// A line is a Locator that stays in one place.
type line scope.Position

func (l *line) Position() scope.Position { return scope.Position(*l) }

// runAtItsLine has reports and profiles name the line that first ran the op. A
// registered op's kernel may be a cell's function, which needs the cell's own Locator.
func (s *step) runAtItsLine(values []*eager.Tensor) {
	if linesAreShown() && s.op.Def().Kernel == nil {
		locate := func(locator scope.Locator) { scope.Change(func(s *scope.State) { s.Locator = locator }) }
		defer locate(scope.Current().Locator)
		locate((*line)(&s.position))
	}
	if s.device == nil {
		s.run(values)
	} else {
		devices.On(s.device, func() { s.run(values) })
	}
}

func (s *step) run(values []*eager.Tensor) {
	inputs := make([]*eager.Tensor, len(s.inputs))
	for i, n := range s.inputs {
		if inputs[i] = values[n]; i < s.generators {
			inputs[i] = eager.NewVariable(s.op.Name(), values[n])
		}
	}
	apply := func() { copy(values[s.firstOutput:], eager.ApplyWithGradient(s.op, s.gradient, inputs...)) }
	if s.answers == nil {
		apply()
	} else {
		handlers := scope.Current().Handlers
		outsideTapes := slices.IndexFunc(handlers, isDifferentiator)
		if outsideTapes < 0 {
			outsideTapes = len(handlers)
		}
		scope.WithHandlers(slices.Insert(slices.Clone(handlers), outsideTapes, scope.Handler(&answerer{answers: s.answers, values: values})), apply)
	}
	for _, n := range s.frees {
		values[n].Release()
		values[n] = nil
	}
}

// An answerer is the handler that stands in for one call of a user's kernel, with the results that it gave at first.
type answerer struct {
	answers []int
	values  []*eager.Tensor
	closed  bool
}

func (a *answerer) Close()       { a.closed = true }
func (a *answerer) Closed() bool { return a.closed }

func (a *answerer) Intercept(c *eager.Call) {
	if a.closed || !eager.HasUsersKernel(c.Op) {
		c.Next()
		return
	}
	a.Close() // a forward-mode rule may call the kernel next, on a tangent
	c.Outputs = c.Outputs[:0]
	for _, n := range a.answers {
		c.Outside(func() { c.Outputs = append(c.Outputs, eager.Apply(backend.NewOp("Identity"), a.values[n])) })
	}
}
