package gradients

import (
	"runtime"

	"github.com/gonabla/gonabla/internal/core/eager"
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/internal/model/private"
	"github.com/gonabla/gonabla/internal/option"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// A Tape records the ops that depend on variables or watched tensors, from
// [NewTape] until it is closed. It may be used from several goroutines.
type Tape struct {
	// Goroutines list the recorder, and only users hold the Tape. So the collector
	// can tell when nobody is left to ask for gradients.
	recorder *recorder
	drawable //nolint:unused // by private.Of
}

// An Option adjusts a tape.
type Option option.Setter[settings]

type settings struct {
	persistent bool
	keepSizes  bool
	// private means that no user has the tape, so it is never drawn.
	private bool
	// adopts is set on the temporary tape of Custom and Recompute, which must learn what outside tensors
	// their function reads. It says which to watch. Such a tape records identities, and retains no memory.
	adopts func(*eager.Tensor) bool
}

// Persistent makes a tape that can give gradients many times. It records, its own
// backward passes too, until it is closed, and holds its tensors while it is reachable.
func Persistent() Option {
	return option.New("Persistent", func(s *settings) { s.persistent = true })
}

// KeepSizes makes a tape measure each gradient in its backward pass, so that its
// picture shows their sizes afterwards. A persistent tape needs no such option.
func KeepSizes() Option {
	return option.New("KeepSizes", func(s *settings) { s.keepSizes = true })
}

// NewTape starts recording the ops of the calling goroutine, and of those that it starts.
// If a gradient would have to pass through the ops of any other goroutine, asking for it is
// an error. A tape that is left open ends at the first collection after nothing refers to it.
func NewTape(options ...Option) *Tape {
	var s settings
	option.Apply("NewTape", &s, options, "Persistent", "KeepSizes")
	t := &Tape{recorder: newRecorder(s)}
	*private.Of(t) = t.recorder
	t.recorder.cleanup = runtime.AddCleanup(t, (*recorder).abandon, t.recorder)
	return t
}

// inner returns the tape's recorder. The caller must keep the Tape alive while it uses that.
func (t *Tape) inner(op string) *recorder {
	if t.recorder == nil {
		raw.Failf(op, "the tape was never started; make one with gradients.NewTape")
	}
	return t.recorder
}

// Watch makes the tape record the ops that depend on the sources from now on.
// Variables are watched anyway.
func (t *Tape) Watch(sources ...*tensor.Tensor) {
	defer runtime.KeepAlive(t)
	t.inner("Watch").watch("Watch", sources)
}

// Gradient returns the gradient of the sum of target by each source, or nil for
// one that it does not depend on. It closes a tape that is not persistent, which
// then gives no more gradients. Frozen parameters are passed over, as by [ValueAndGrad].
func (t *Tape) Gradient(target *tensor.Tensor, sources ...*tensor.Tensor) []*tensor.Tensor {
	defer runtime.KeepAlive(t)
	return t.inner("Gradient").trainableGradient("Gradient", []*tensor.Tensor{target}, nil, sources)
}

// Gradients is Gradient for several targets, whose gradients are added. Each
// starts from its seed, which has its shape, or from ones where that is nil.
// seeds may be nil too.
func (t *Tape) Gradients(targets, seeds, sources []*tensor.Tensor) []*tensor.Tensor {
	const op = "Gradients"
	raw.Need(op, targets...)
	if len(seeds) > 0 && len(seeds) != len(targets) {
		raw.Failf(op, "there are %d seeds for %d targets", len(seeds), len(targets))
	}
	for i, seed := range seeds {
		if seed != nil {
			needLike(op, "seed", seed, targets[i])
		}
	}
	defer runtime.KeepAlive(t)
	return t.inner(op).trainableGradient(op, targets, valuesOf(seeds), sources)
}

// Close stops the recording. What was recorded can still be differentiated.
func (t *Tape) Close() {
	defer runtime.KeepAlive(t)
	t.inner("Close").Close()
}
