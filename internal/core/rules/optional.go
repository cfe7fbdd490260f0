package rules

import (
	"github.com/gonabla/gonabla/internal/core/devices"
	"github.com/gonabla/gonabla/internal/core/eager"
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// Suppose that a weight is used only in one branch of a graph.Cond. Run eagerly, it gets
// a nil gradient when the other branch is taken. A trace cannot know which is taken, so
// there the gradient is optional: it comes with a Bool scalar, its presence, and is zero
// if that is false. Gradients computed from it are optional too, so that zero times
// infinity makes no NaN, and an optimiser can skip the weight.

// An optional is a traced tensor's symbol, which can hold a presence.
type optional interface {
	Presence() **eager.Tensor
	// Unscaled returns the presence of the optional gradient that the symbol is, or is a scaled or clipped form of.
	Unscaled() *eager.Tensor
	// Mixed is set if the symbol was computed from an optional gradient in any other way.
	Mixed() *bool
}

// ControlLabel marks the rules of Cond, While and optional gradients.
const ControlLabel = "Control"

// Presence returns the presence of an optional gradient, and nil for any other.
func Presence(grad T) T {
	if symbol, ok := raw.Inner(grad).Symbol().(optional); ok {
		return raw.Public(*symbol.Presence())
	}
	return nil
}

// PresenceForUpdate is Presence for an optimiser, which leaves a parameter alone
// even if the user has scaled or clipped its absent gradient.
func PresenceForUpdate(grad T) T {
	if symbol, ok := raw.Inner(grad).Symbol().(optional); ok {
		return raw.Public(symbol.Unscaled())
	}
	return nil
}

// IsMixed reports whether grad is such as the sum of an optional gradient and another tensor. That may be weight
// decay, which eagerly the user's code leaves out for a nil gradient, or a second gradient, which it does not.
func IsMixed(grad T) bool {
	symbol, ok := raw.Inner(grad).Symbol().(optional)
	return ok && *symbol.Mixed()
}

// Unmixed returns grad, having marked it as a gradient that this library has put together rightly.
func Unmixed(grad T) T {
	if grad != nil && IsMixed(grad) {
		*raw.Inner(grad).Symbol().(optional).Mixed() = false
	}
	return grad
}

// SetPresence marks a newly traced gradient as optional. It must already be zero where presence is false.
func SetPresence(grad, presence T) T {
	if symbol, ok := raw.Inner(grad).Symbol().(optional); ok {
		*symbol.Presence() = raw.Inner(presence)
	}
	return grad
}

// Optional returns grad as an optional gradient, which is zero unless presence is true.
func Optional(grad, presence T) T {
	if own := Presence(grad); own != nil && own != presence {
		presence = own.And(presence.To(own.Device()))
	}
	rule := &Rule{Label: ControlLabel, User: true, Backward: func(n *Node) { n.InGrads[1] = Optional(n.OutGrads[0], presence) }}
	devices.On(raw.Inner(grad).Device(), func() {
		inputs := []T{presence.To(grad.Device()), grad, tensor.ZerosLike(grad)}
		grad = raw.Public(eager.ApplyWithGradient(backend.Lookup("Where").In(grad.DType()), rule, raw.Inners(inputs)...)[0])
	})
	return SetPresence(grad, presence)
}

// OrZeros returns a source's gradient, with zeros in place of none.
func OrZeros(grad, source T) T {
	switch {
	case grad == nil:
		return tensor.ZerosLike(source)
	case Presence(grad) != nil:
		return Unmixed(apply("Identity", []T{grad}))
	}
	return grad
}

// anyPresent returns the presence of the sum of gradients, of which some may be nil.
func anyPresent(grads ...T) (presence T) {
	for _, grad := range grads {
		if grad == nil {
			continue
		}
		switch own := Presence(grad); {
		case own == nil:
			return nil
		case presence == nil:
			presence = own
		case presence != own:
			presence = presence.Or(own.To(presence.Device()))
		}
	}
	return presence
}

// Gradient returns what the rule has made of input i's gradient, which is not nil, after [Conform].
func (n *Node) Gradient(i int) T {
	grad, presence := Conform(n.InGrads[i], n.In[i]), Presence(n.InGrads[i])
	if presence == nil {
		presence = anyPresent(n.OutGrads...)
	}
	if presence == nil || presence == Presence(grad) {
		return grad
	}
	return Optional(grad, presence)
}
