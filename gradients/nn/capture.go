package nn

import (
	"math"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/gonabla/gonabla/gradients"
	"github.com/gonabla/gonabla/internal/core/eager"
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/internal/core/rules"
	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/internal/model/walk"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// An Activation is one call of a layer.
type Activation struct {
	Path          string
	Input, Output *tensor.Tensor
	// Gradient is that of the captured function's result by Output. It is nil if there was no result.
	Gradient *tensor.Tensor
}

// A Recording is what [Capture] saw.
type Recording struct {
	// Result is what the function returned.
	Result *tensor.Tensor
	// Activations are in the order in which the calls ended.
	Activations []Activation

	attentions []attentionCall
}

// Capture runs f, and records the calls of the model's layers at some paths, and every
// attention. If f returns a tensor, such as one logit or a loss, each activation also gets
// the gradient of that tensor's sum. The model is not changed.
//
//	seen := nn.Capture(model, func() *tensor.Tensor { return model.Forward(x).At(0, class) }, "Blocks.*")
//	seen.At("Blocks.3").Gradient
//
// In a path, * stands for one name and ** for any number. Capture sees the built-in layers, those
// that cells declare, and whatever is in a [Sequential].
// A compiled layer of your own that is held otherwise must call [Observe]; to ask for one that does not is an error.
//
// A layer with no variables looks like any that equals it, if it has no fields or its Forward takes it
// by value. Its calls are those that the layer or the Sequential around it makes. Any other is an error.
func Capture(model any, f func() *tensor.Tensor, paths ...string) *Recording {
	const op = "Capture"
	if f == nil {
		raw.Failf(op, "the function is nil")
	}
	c := new(capture)
	defer c.detach()
	layers := c.attach(op, model, paths)
	c.tape = gradients.NewTape()
	defer c.tape.Close()
	c.recorder = scope.Innermost[eager.Differentiator](scope.Current().Handlers)
	c.run(f)
	for i, path := range paths {
		needSeen(op, path, layers[i])
	}
	if c.Result != nil {
		c.differentiate()
	}
	return &c.Recording
}

// A capture is the handler of one call of Capture.
type capture struct {
	scope.Closable
	census census
	tape   *gradients.Tape
	// recorder is the tape's handler. unrecorded is a layer that was called where that is hidden.
	recorder   scope.Handler
	unrecorded *member
	// stops has what detach must call.
	stops []func()

	mu sync.Mutex
	Recording
	// last is the layer of the latest activation.
	last *member
}

// Inspects has gradients.Recompute call its function as it is.
func (*capture) Inspects() {}

// openCaptures spares the layers a look at their goroutine's handlers.
var openCaptures atomic.Int32

func (c *capture) run(f func() *tensor.Tensor) {
	openCaptures.Add(1)
	defer openCaptures.Add(-1)
	scope.Push(c)
	defer c.Close()
	c.Result = f()
}

func (c *capture) differentiate() {
	if c.unrecorded != nil {
		raw.Failf("Capture", "the layer at %q was called inside a function with a gradient of its own, as from gradients.Custom, so its output has none; "+
			"capture a layer outside that, or have Capture's function return nil", c.unrecorded.path)
	}
	var outputs []*tensor.Tensor
	var activations []*Activation
	for i := range c.Activations {
		if a := &c.Activations[i]; a.Output.DType().Is(backend.Inexact) {
			outputs, activations = append(outputs, a.Output), append(activations, a)
		}
	}
	if len(outputs) > 0 {
		for i, grad := range c.tape.Gradient(c.Result, outputs...) {
			activations[i].Gradient = rules.OrZeros(grad, outputs[i])
		}
	}
}

// eachCapture calls f with each capture that is open on the calling goroutine, locked.
func eachCapture(f func(*capture)) {
	if openCaptures.Load() == 0 {
		return
	}
	for _, handler := range scope.Current().Handlers {
		if c, ok := handler.(*capture); ok && !c.Closed() {
			func() {
				c.mu.Lock()
				defer c.mu.Unlock()
				f(c)
			}()
		}
	}
}

func isCaptured() (found bool) {
	eachCapture(func(*capture) { found = true })
	return found
}

// keep saves a tensor from the arena that would free it. Of a variable, it returns the present value.
func keep(x *tensor.Tensor) *tensor.Tensor {
	if x == nil {
		return nil
	}
	if x.IsVariable() {
		x = x.As(x.DType())
	}
	raw.Inner(x).Retain()
	return x
}

// Observe shows [Capture] that a layer has mapped x to y. A compiled layer of your own that Capture
// cannot otherwise see ends by returning its result, which has the value of y. With no capture open, that is y itself.
//
//	func (b *block) Forward(x *tensor.Tensor) *tensor.Tensor { return nn.Observe(b, x, x.Add(b.inner.Forward(x))) }
func Observe(layer any, x, y *tensor.Tensor) *tensor.Tensor {
	if openCaptures.Load() == 0 || layer == nil {
		return y
	}
	v := reflect.ValueOf(layer)
	isCopy := v.Kind() != reflect.Pointer
	if isCopy {
		v = walk.Copy(v).Addr()
	}
	return record(&frame{location: location{v.Type().Elem(), v.UnsafePointer()}, isCopy: isCopy}, x, y)
}

// record adds a call to each open capture that has asked for its layer.
func record(call *frame, x, y *tensor.Tensor) *tensor.Tensor {
	eachCapture(func(c *capture) {
		layer := c.identify(call)
		// One call may be shown several times: by the layer itself, and by what holds it.
		if layer == nil || !layer.wanted || y == nil || c.last == layer && c.Activations[len(c.Activations)-1].Output == y {
			return
		}
		if y == x { // as from Dropout in evaluation. The gradient must not include that of x's other uses
			y = gradients.IdentityN(y)[0]
		}
		// The output is watched, since it may depend on no variable.
		if y = keep(y); y.DType().Is(backend.Inexact) && raw.Try(func() { c.tape.Watch(y) }) != nil {
			raw.Failf("Capture", "the layer at %q was called on one example of a Vmap; call the model on the whole batch, or call Capture inside the Vmap's function", layer.path)
		}
		if !slices.Contains(scope.Current().Handlers, c.recorder) {
			c.unrecorded = layer
		}
		c.Activations = append(c.Activations, Activation{Path: layer.path, Input: keep(x), Output: y})
		c.last, layer.called = layer, true
	})
	return y
}

func observeAttention(call attentionCall) {
	eachCapture(func(c *capture) {
		call.q, call.k, call.visible = keep(call.q), keep(call.k), keep(call.visible)
		c.attentions = append(c.attentions, call)
	})
}

// At returns the activation of the layer at a path. For a layer that was called more than once, look in Activations.
func (r *Recording) At(path string) Activation {
	var found []Activation
	var paths []string
	for _, a := range r.Activations {
		if paths = append(paths, a.Path); a.Path == path {
			found = append(found, a)
		}
	}
	if len(found) != 1 {
		raw.Failf("At", "the recording has %d calls of %q, and not one; its Activations are of %.300s", len(found), path, strings.Join(paths, ", "))
	}
	return found[0]
}

// Attentions returns how many times the function called [Attention], or a layer that does.
func (r *Recording) Attentions() int { return len(r.attentions) }

// Attention returns the weights of one of those calls, before any dropout, as [batch, heads, queries, keys].
// In a transformer, i is the number of the block. A negative one counts from the end.
func (r *Recording) Attention(i int) *tensor.Tensor {
	n := len(r.attentions)
	if i < -n || i >= n {
		raw.Failf("Attention", "the recording has %d calls of attention, so none is number %d", n, i)
	}
	return compose("Attention", r.attentions[(i+n)%n].weights)
}

// Attribution is gradient times input: the product of the output and its gradient, summed
// over the last axis. For an embedding, it tells how much each token raises the result, to first order.
func (a Activation) Attribution() *tensor.Tensor {
	a.needGradient("Attribution")
	return compose("Attribution", func() *tensor.Tensor {
		return a.Output.As(a.Output.DType().Widened()).Mul(a.Gradient).Sum(-1)
	})
}

// Saliency is the L2 norm of the gradient over the last axis. For an embedding, it tells how much each token
// matters to the result, either way. It is steadier than Attribution, whose terms mostly cancel where a normalisation follows.
func (a Activation) Saliency() *tensor.Tensor {
	a.needGradient("Saliency")
	return compose("Saliency", func() *tensor.Tensor { return a.Gradient.L2Norm(-1) })
}

// GradCAM tells where in each image the layer found evidence for the result, as [batch, height, width]. It
// weighs each channel by its mean gradient, and keeps what is positive. The output is [batch, height,
// width, channels], or a vision transformer's [batch, tokens, channels]: a class token, and then a square of patches.
func (a Activation) GradCAM() *tensor.Tensor {
	const op = "GradCAM"
	a.needGradient(op)
	return compose(op, func() *tensor.Tensor {
		grid := func(x *tensor.Tensor) *tensor.Tensor {
			if x = x.As(x.DType().Widened()); x.Rank() == 3 && x.Dim(1) > 1 {
				if side := int(math.Sqrt(float64(x.Dim(1) - 1))); side*side == x.Dim(1)-1 {
					return x.Slice(1, 1, x.Dim(1)).Reshape(x.Dim(0), side, side, x.Dim(2))
				}
			}
			if x.Rank() != 4 {
				raw.Failf(op, "the output of %q has shape %v, which is neither images nor a class token with a square of patches", a.Path, x.Shape())
			}
			return x
		}
		return grid(a.Output).Mul(grid(a.Gradient).MeanKeep(1, 2)).Sum(-1).ReLU()
	})
}

func (a Activation) needGradient(op string) {
	if a.Output == nil || a.Gradient == nil {
		raw.Failf(op, "the activation has no gradient; have the function of Capture return what is to be explained, such as one logit")
	}
}
