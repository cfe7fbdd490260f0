package parallel

import (
	"math"
	"slices"
	"strings"
	"sync"

	"github.com/gonabla/gonabla/internal/core/devices"
	"github.com/gonabla/gonabla/internal/core/eager"
	"github.com/gonabla/gonabla/internal/core/paralleldevice"
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/internal/core/rng"
	"github.com/gonabla/gonabla/internal/core/rules"
	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// A share is the handler under which a replica works on its shard of the batch. It passes each
// tensor that is being differentiated through enter, so that its gradient is all-reduced. It also
// gives the rank random numbers of its own, and notes which variables change.
type share struct {
	scope.Closable
	*plan
	whole *wholeBatch
	check *meanCheck
	// outer holds the handlers around the call of Mean, and tapes the tapes and accumulators among them.
	outer []scope.Handler
	tapes []eager.Differentiator
	// The variables that are made after began are the function's own.
	began uint64
	// anchor ties the result to the model's variables, so that a rank
	// whose result depends on none of them still joins the all-reduce of gradients.
	anchor *tensor.Tensor

	mu sync.Mutex
	// standIns holds the result of enter for each variable, and for each tensor from outside.
	standIns map[*eager.Tensor]*eager.Tensor
	// made holds the results of the function's ops, if there are tapes.
	made map[*eager.Tensor]bool
	// written has a flag for each of the model's variables.
	written []bool
	// generators holds the rank's own in place of each device's.
	generators map[*eager.Tensor]*eager.Tensor
}

var (
	readOp     = backend.NewOp("ReadVariable")
	identityOp = backend.NewOp("Identity")
)

func openShare(p *plan) *share {
	s := &share{
		plan: p, whole: &wholeBatch{plan: p}, outer: scope.Current().Handlers, began: eager.VariableCount(), written: make([]bool, len(p.variables)),
		standIns: map[*eager.Tensor]*eager.Tensor{}, made: map[*eager.Tensor]bool{}, generators: map[*eager.Tensor]*eager.Tensor{},
	}
	for _, h := range s.outer {
		if _, nested := h.(*share); nested && !h.Closed() {
			raw.Failf(meanOp, "the batch is shared already; call Mean once, around the whole function")
		}
		if tape, ok := h.(eager.Differentiator); ok && !h.Closed() {
			s.tapes = append(s.tapes, tape)
		}
	}
	if s.tapes != nil {
		trained := slices.DeleteFunc(slices.Clone(p.variables), func(v *tensor.Tensor) bool { return !v.Trainable() })
		entered := p.enter(append(trained, tensor.Full(0.0))...)
		for i, v := range trained {
			s.standIns[raw.Inner(v)] = raw.Inner(entered[i])
		}
		s.anchor = entered[len(trained)]
	}
	scope.Push(s.whole)
	scope.Push(s)
	return s
}

// stop ends the handlers, and lets go of the variables' values, which an update would otherwise have to copy.
func (s *share) stop() {
	s.Close()
	scope.Remove(s.whole)
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, standIn := range s.standIns {
		standIn.Release()
	}
	clear(s.standIns)
	clear(s.made)
}

// Intercept implements eager.Interceptor.
func (s *share) Intercept(c *eager.Call) {
	switch {
	case c.Writes() > 0:
		s.write(c)
	case s.tapes == nil:
		c.Next()
		s.check.note(c)
		return
	case c.Op.Def() == readOp.Def() && c.Inputs[0].Variable().ID() <= s.began:
		value := s.standIn(c.Inputs[0])
		c.Outside(func() { c.Outputs = append(c.Outputs[:0], eager.Apply(identityOp, value)) })
	default:
		inputs := slices.Clone(c.Inputs)
		for i, x := range inputs {
			if x.Variable() == nil {
				c.Inputs[i] = s.standIn(x)
			}
		}
		c.Next()
		copy(c.Inputs, inputs)
		s.check.note(c)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, y := range c.Outputs {
		s.made[y] = true
	}
}

// standIn returns what ops get for a tensor or a variable. It is the tensor itself unless that must enter.
func (s *share) standIn(x *eager.Tensor) (standIn *eager.Tensor) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if standIn = s.standIns[x]; standIn != nil {
		return standIn
	}
	isVariable := x.Variable() != nil
	if !isVariable && (s.made[x] || !slices.ContainsFunc(s.tapes, func(d eager.Differentiator) bool { return d.Follows(x) })) {
		return x
	}
	scope.WithHandlers(s.outer, func() {
		if _, known := s.index[x]; isVariable && !known {
			standIn = raw.Inner(attach(func(*rules.Node) { panic(unknownVariable("trains", x)) }, raw.Public(x))[0])
		} else {
			standIn = raw.Inner(s.enter(raw.Public(x))[0])
		}
	})
	s.standIns[x] = standIn
	return standIn
}

func unknownVariable(verb string, v *eager.Tensor) error {
	return status.Errorf(status.FailedPrecondition, meanOp,
		"the function %s a variable, %s, that may differ between the replicas; pass it, or the model that holds it, to NewReplicas",
		verb, strings.TrimSpace(v.Variable().Name()+" "+v.Spec().String()))
}

// write carries out a call that writes variables.
func (s *share) write(c *eager.Call) {
	if first := c.Inputs[0]; s.world != nil && strings.HasPrefix(c.Op.Name(), "Random") && first == rng.State(first.Device()) {
		c.Inputs[0] = s.generator(first)
		c.Next()
		c.Inputs[0] = first
		return
	}
	for _, v := range c.Inputs[:c.Writes()] {
		if v.Spec().DType.Is(backend.Inexact) && v.Variable().ID() <= s.began {
			s.noteWrite(v)
		}
	}
	c.Next()
}

func (s *share) noteWrite(v *eager.Tensor) {
	i, known := s.index[v]
	if !known {
		panic(unknownVariable("changes", v))
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.written[i] = true
	if stale := s.standIns[v]; stale != nil {
		stale.Release()
		delete(s.standIns, v)
	}
}

// generator returns the rank's own generator in place of a device's. The ranks' common one
// says where each begins, so that a seed or a checkpoint of that holds for all.
func (s *share) generator(common *eager.Tensor) *eager.Tensor {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.generators[common] == nil {
		scope.WithHandlers(s.outer, func() {
			undifferentiated(func() {
				source := raw.Public(rng.State(devices.Default()))
				starts := s.drawStarts(eager.NewVariable(meanOp, raw.Inner(source.As(tensor.Uint64))))
				start := starts.At(s.world.Rank).As(tensor.Uint64).To(raw.Public(common).Device())
				s.generators[common] = eager.NewVariable(meanOp, raw.Inner(start))
			})
		})
	}
	return s.generators[common]
}

// drawStarts draws a key and a counter for each rank.
func (s *share) drawStarts(generator *eager.Tensor) *tensor.Tensor {
	return raw.Public(eager.Apply(backend.NewOp("RandomInt", []int{s.world.Size, 2}, math.MaxInt), generator))
}

// finish returns the mean of the replicas' results, and averages the variables that they have changed.
func (s *share) finish(result *tensor.Tensor, batch []*tensor.Tensor) *tensor.Tensor {
	changed := append(s.written, len(s.generators) > 0)
	s.unite(ofResults, changed)
	var firstRows []*tensor.Tensor
	undifferentiated(func() {
		if changed[len(s.variables)] {
			s.drawStarts(rng.State(devices.Default()))
		}
		raw.Scratch(func() *tensor.Tensor {
			s.averageVariables(changed)
			return nil
		})
		for _, column := range batch {
			if s.world != nil {
				firstRows = append(firstRows, raw.Public(paralleldevice.Leaves(raw.Inner(column.Slice(0, 0, 1)))[0]))
			}
		}
	})
	term := s.weighted(result)
	if s.anchor != nil {
		term = attach(func(n *rules.Node) {
			n.InGrads[0], n.InGrads[1] = n.OutGrads[0], tensor.ZerosLike(n.In[1])
		}, term, s.anchor)[0]
	}
	return s.sum(ofResults, []*tensor.Tensor{term}, firstRows)[0].As(result.DType())
}

func (s *share) averageVariables(changed []bool) {
	var variables, terms []*tensor.Tensor
	for i, v := range s.variables {
		if changed[i] {
			variables, terms = append(variables, v), append(terms, s.weighted(v))
		}
	}
	for i, mean := range s.sum(ofResults, terms, nil) {
		variables[i].Assign(mean)
	}
}
