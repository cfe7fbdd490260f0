// Package captures notices when a checkpoint is loaded into a model that differs in what only a closure holds. In
//
//	projection := tensor.Randn(8, 8)
//	layer := nn.Func(func(x T) T { return x.MatMul(projection) })
//
// reflection cannot reach projection, so no checkpoint has it, and after a restart it is another.
// The layer therefore notes the outside tensors that its ops use. A checkpoint keeps their
// fingerprints, and the first call after a load compares those with what the ops use then.
package captures

import (
	"fmt"
	"hash/crc32"
	"slices"
	"sync"
	"unsafe"

	"github.com/gonabla/gonabla/internal/core/eager"
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/internal/format/tensorbytes"
	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// A Fingerprint stands for a tensor's value.
type Fingerprint struct {
	Spec     string `json:"spec"`
	Checksum uint32 `json:"checksum"`
}

// Checksum covers a tensor's dtype, shape and bytes.
func Checksum(x *tensor.Tensor) (uint32, error) {
	sum := crc32.New(crc32.MakeTable(crc32.Castagnoli))
	fmt.Fprintf(sum, "%v%d", x.DType(), []int(x.Shape()))
	err := tensorbytes.Write(sum, x)
	return sum.Sum32(), err
}

// fingerprintOf reports false for a tensor that has no bytes to read, such as one of strings.
func fingerprintOf(x *tensor.Tensor) (f Fingerprint, ok bool) {
	var unread error
	err := raw.Try(func() {
		raw.Unhandled(func() {
			if x.IsVariable() { // which cannot be read as it is during a trace
				x = raw.Public(raw.Inner(x).Copy("Func"))
				defer raw.Release(x)
			}
			f.Spec = raw.Inner(x).Spec().String()
			f.Checksum, unread = Checksum(x)
		})
	})
	return f, err == nil && unread == nil
}

// A Set is what one function has been seen to capture.
type Set struct {
	mu    sync.Mutex
	calls int
	// used holds what every watched call has used, each retained. So a mask that comes with each batch soon drops out.
	used []*tensor.Tensor
	// expected holds a checkpoint's fingerprints, until a call has matched them.
	expected []Fingerprint
}

// Fingerprints returns those of the captured tensors, apart from the ones that the checkpoint holds whole.
func (s *Set) Fingerprints(isSaved func(*tensor.Tensor) bool) (all []Fingerprint) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.expected != nil {
		return s.expected
	}
	for _, x := range s.used {
		if !isSaved(x) && !isTrained(x) && (x.IsVariable() || s.calls > 1) {
			if f, ok := fingerprintOf(x); ok {
				all = append(all, f)
			}
		}
	}
	return all
}

// isTrained reports whether x is a parameter of some model, whose own checkpoints then answer for it.
func isTrained(x *tensor.Tensor) bool { return x.Trainable() && raw.Inner(x).Variable().Listed.Load() }

// Expect has the next call checked against a checkpoint's fingerprints.
func (s *Set) Expect(fingerprints []Fingerprint) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.expected = fingerprints
}

// Call returns f(x). It watches the first calls, and then those of training, for as long as that can tell
// anything. held lists the tensors that the layer has been told of, which are its user's to change.
func (s *Set) Call(f func(*tensor.Tensor) *tensor.Tensor, x *tensor.Tensor, training bool, held func() []*tensor.Tensor) *tensor.Tensor {
	s.mu.Lock()
	watched := s.calls < 2 || s.expected != nil || training && slices.ContainsFunc(s.used, isPlain)
	s.mu.Unlock()
	if !watched {
		return f(x)
	}
	w := &watcher{seen: map[uintptr]bool{address(raw.Inner(x)): true}}
	defer w.Close()
	var y *tensor.Tensor
	scope.Within(w, func() { y = f(x) })
	w.mu.Lock()
	defer w.mu.Unlock()
	s.note(w.outside, held)
	return y
}

func isPlain(x *tensor.Tensor) bool { return !x.IsVariable() }

func (s *Set) note(outside []*tensor.Tensor, held func() []*tensor.Tensor) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.expected != nil {
		outside = s.check(outside, held())
		s.expected, s.calls = nil, 2
	} else if s.calls++; s.calls > 1 {
		outside = slices.DeleteFunc(slices.Clone(s.used), func(x *tensor.Tensor) bool { return !slices.Contains(outside, x) })
	}
	for _, x := range outside {
		raw.Inner(x).Retain()
	}
	raw.Release(s.used...)
	s.used = slices.Clone(outside)
}

// check returns the tensors that match the expected fingerprints. It panics if one of those has no match, and a
// tensor of its dtype and shape is used in its place. One that is merely unused may belong to another branch.
func (s *Set) check(outside, held []*tensor.Tensor) (matches []*tensor.Tensor) {
	unmatched, others, excused := slices.Clone(s.expected), map[string]bool{}, map[string]int{}
	for _, x := range outside {
		spec := raw.Inner(x).Spec().String()
		if isTrained(x) || !slices.ContainsFunc(s.expected, func(f Fingerprint) bool { return f.Spec == spec }) {
			continue
		}
		if own, ok := fingerprintOf(x); ok && slices.Contains(s.expected, own) {
			matches, unmatched = append(matches, x), slices.DeleteFunc(unmatched, func(f Fingerprint) bool { return f == own })
		} else if slices.Contains(held, x) {
			excused[spec]++
		} else if ok {
			others[spec] = true
		}
	}
	for _, f := range unmatched {
		if excused[f.Spec]--; others[f.Spec] && excused[f.Spec] < 0 {
			panic(status.Errorf(status.FailedPrecondition, "Func",
				"the function has captured a %s that the checkpoint does not hold, and that had another value when the model was saved; "+
					"make it as it was made then, with the same tensor.Seed. To have it saved, or to let it differ, name it or its layer: nn.Func(f).Holding(&x)", f.Spec))
		}
	}
	return matches
}

// A watcher is the handler that lists the tensors that one call uses and has not made.
// It is a setting, so that it is not taken for a tape, and also sees into traced branches.
type watcher struct {
	mu sync.Mutex
	// seen holds addresses, so as to keep no activation alive. It is nil once the watcher is closed.
	seen    map[uintptr]bool
	outside []*tensor.Tensor
}

func address(x *eager.Tensor) uintptr { return uintptr(unsafe.Pointer(x)) }

func (*watcher) IsSetting() {}

func (w *watcher) Closed() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.seen == nil
}

func (w *watcher) Close() {
	w.mu.Lock()
	defer w.mu.Unlock()
	raw.Release(w.outside...)
	w.seen, w.outside = nil, nil
}

func (w *watcher) Intercept(c *eager.Call) {
	c.Next()
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.seen == nil {
		return
	}
	for _, x := range c.Inputs[c.Writes():] {
		if _, isLiteral := x.Literal(); !isLiteral && x.Symbol() == nil && !w.seen[address(x)] {
			x.Retain()
			w.seen[address(x)], w.outside = true, append(w.outside, raw.Public(x))
		}
	}
	for _, y := range c.Outputs {
		w.seen[address(y)] = true
	}
}
