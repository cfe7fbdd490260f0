// Package transcript records the ops that some Go code runs, and runs them again without that code.
//
// A replay gives the same values, whatever has happened since to the code's Go variables,
// to tensor variables or to the random generator, and it changes none of those. Recompute
// replays to save memory, and a watched optimiser to find the first NaN of a step.
package transcript

import (
	"slices"
	"sync"

	"github.com/gonabla/gonabla/internal/core/devices"
	"github.com/gonabla/gonabla/internal/core/eager"
	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/runtime/backend"
)

// A Recorder is the handler that records the ops. It retains none of their results, but those of users' kernels.
type Recorder struct {
	// RerunsKernels has a replay run users' kernels again, as a search for the op that made a NaN must.
	RerunsKernels bool

	// outer is what the goroutine had open at the start.
	outer []scope.Handler
	scope.Closable

	mu      sync.Mutex
	program *Program
	numbers map[*eager.Tensor]int
	// inner lists the results of hidden ops since the last segment ended.
	inner []*eager.Tensor
}

// A Program is a finished transcript. Its values are numbered.
type Program struct {
	steps []step
	// constants has an entry for each value. It is nil unless no step makes the value and it is no parameter.
	constants []*eager.Tensor
	// reads lists the constants that were read from variables.
	reads []read
	// parameters has -1 for one that the program does not use.
	parameters, results []int
}

// A read is the value that a variable had when the code read it.
type read struct{ variable, value *eager.Tensor }

// A step is one op. Its outputs are the values from firstOutput on.
type step struct {
	op                   backend.Op
	gradient             any
	device               *devices.Device
	inputs               []int
	firstOutput, outputs int
	// generators counts the first inputs, which are saved states of a random number generator.
	generators int
	// hidden means that the enclosing tapes did not see the op, as they do not inside Custom.
	hidden   bool
	position scope.Position
	// answers are the constants that a user's kernel gave. It is not run again, since it may read Go variables.
	answers []int
	// frees lists the values that no later step needs.
	frees []int
}

// Start records the ops of the calling goroutine, and of those that it starts. A tape must be open.
func Start() *Recorder {
	r := &Recorder{outer: scope.Current().Handlers, program: new(Program), numbers: map[*eager.Tensor]int{}}
	scope.Push(r)
	return r
}

// Close ends the recording, and drops the transcript unless Finish has taken it.
func (r *Recorder) Close() {
	if p, _ := r.stop(); p != nil {
		p.Release()
	}
}

func (r *Recorder) stop() (*Program, map[*eager.Tensor]int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	p, numbers := r.program, r.numbers
	r.program, r.numbers, r.outer, r.inner = nil, nil, nil, nil
	r.Closable.Close()
	return p, numbers
}

var readDef = backend.Lookup("ReadVariable")

// Intercept implements [eager.Interceptor].
func (r *Recorder) Intercept(c *eager.Call) {
	generators := c.Writes()
	if generators > 0 {
		if len(c.InferOpen()) == 0 { // an update, which a replay must not make again
			c.Next()
			return
		}
		c.KeepOverwritten = true
	}
	c.Next()
	state := scope.Current()
	s := step{op: c.Op, gradient: c.Gradient, device: c.Device, outputs: len(c.Outputs), generators: generators}
	if state.Locator != nil || linesAreShown() { // otherwise it would cost more than the op
		s.position = scope.Caller()
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	p := r.program
	if p == nil {
		return
	}
	if c.Op.Def() == readDef {
		p.number(r.numbers, c.Outputs[0])
		p.reads = append(p.reads, read{c.Inputs[0], c.Outputs[0]})
		return
	}
	s.hidden = !slices.Contains(state.Handlers, scope.Handler(scope.Innermost[eager.Differentiator](r.outer)))
	s.inputs = make([]int, len(c.Inputs))
	for i, x := range c.Inputs {
		if i < generators {
			x = c.Overwritten[i]
		}
		s.inputs[i] = p.number(r.numbers, x)
	}
	if !r.RerunsKernels && eager.HasUsersKernel(c.Op) {
		for _, y := range c.Outputs {
			s.answers = append(s.answers, p.number(r.numbers, y))
		}
	}
	s.firstOutput = len(p.constants)
	for _, y := range c.Outputs {
		r.numbers[y], p.constants = len(p.constants), append(p.constants, nil)
	}
	if s.hidden {
		r.inner = append(r.inner, c.Outputs...)
	} else if s.gradient != nil { // this op ends a segment, such as Recompute, whose activations must now be collectable
		for _, y := range r.inner {
			delete(r.numbers, y)
		}
		r.inner = nil
	}
	p.steps = append(p.steps, s)
}

func isDifferentiator(h scope.Handler) bool {
	_, ok := h.(eager.Differentiator)
	return ok
}

// number returns a tensor's number. One that is new to the program becomes a constant.
func (p *Program) number(numbers map[*eager.Tensor]int, x *eager.Tensor) int {
	n, known := numbers[x]
	if !known {
		x.Retain()
		n = len(p.constants)
		numbers[x], p.constants = n, append(p.constants, x)
	}
	return n
}

// Finish ends the recording, and returns the program that computes the results. It takes
// the parameters as arguments, and holds all else that it needs from outside.
func (r *Recorder) Finish(parameters, results []*eager.Tensor) *Program {
	p, numbers := r.stop()
	for _, y := range results {
		p.results = append(p.results, p.number(numbers, y))
	}
	needed := p.dropDeadSteps()
	for _, x := range parameters {
		n, used := numbers[x]
		if !used || p.constants[n] == nil {
			n = -1
		} else {
			needed[n] = false
		}
		p.parameters = append(p.parameters, n)
	}
	for n, x := range p.constants {
		if x != nil && !needed[n] {
			x.Release()
			p.constants[n] = nil
		}
	}
	p.reads = slices.DeleteFunc(p.reads, func(r read) bool { return !needed[numbers[r.value]] })
	return p
}

// dropDeadSteps keeps the steps that lead to the results, notes when each of their
// outputs can be freed, and returns which values are needed.
func (p *Program) dropDeadSteps() (needed []bool) {
	needed = make([]bool, len(p.constants))
	for _, n := range p.results {
		needed[n] = true
	}
	kept := len(p.steps)
	for _, s := range slices.Backward(p.steps) {
		if !slices.Contains(needed[s.firstOutput:][:s.outputs], true) {
			continue
		}
		for n := s.firstOutput; n < s.firstOutput+s.outputs; n++ {
			if !needed[n] {
				s.frees = append(s.frees, n)
			}
		}
		for _, n := range s.inputs {
			if !needed[n] && p.constants[n] == nil {
				s.frees = append(s.frees, n)
			}
			needed[n] = true
		}
		for _, n := range s.answers {
			needed[n] = true
		}
		kept--
		p.steps[kept] = s
	}
	clear(p.steps[:kept])
	p.steps = p.steps[kept:]
	return needed
}
