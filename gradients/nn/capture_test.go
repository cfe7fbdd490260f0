package nn_test

import (
	"slices"
	"sync"
	"testing"

	"github.com/gonabla/gonabla/gradients"
	"github.com/gonabla/gonabla/gradients/nn"
	"github.com/gonabla/gonabla/internal/testkit/torchtest"
	"github.com/gonabla/gonabla/runtime/tensor"
)

type scaler struct {
	on     bool
	factor float64
}

func (s scaler) Forward(x T) T { return x.Mul(s.factor) }

type around struct{ Inner nn.Layer }

func (a around) Forward(x T) T { return a.Inner.Forward(x).Add(1) }

type applied func(T) T

func (f applied) Forward(x T) T { return f(x) }

type ownNet struct {
	Block  nn.Layer
	Stack  []nn.Layer
	Named  map[string]nn.Layer
	Chain  *nn.SequentialLayer
	Hidden *skipBlock
}

func (n *ownNet) Forward(x T) T {
	for _, layer := range slices.Concat([]nn.Layer{n.Block}, n.Stack, []nn.Layer{n.Named["last"], n.Chain, n.Hidden}) {
		x = layer.Forward(x)
	}
	return x
}

func newOwnNet() *ownNet {
	return &ownNet{
		nn.Sequential(&skipBlock{nn.Linear(2, 2)}), []nn.Layer{nn.Sequential(scaler{true, 2}, around{nn.Sequential(scaler{true, 3})})}, map[string]nn.Layer{"last": nn.Sequential(applied(T.Neg))},
		nn.Sequential(scaler{false, 5}), &skipBlock{nn.Linear(2, 2)},
	}
}

func TestCaptureSeesCompiledLayersInSequentials(t *testing.T) {
	net, x := newOwnNet(), tensor.Randn(1, 2)
	y := net.Block.Forward(x)
	var group sync.WaitGroup
	for range 3 {
		group.Go(func() {
			seen := nn.Capture(net, func() T {
				nn.Capture(net, func() T { return net.Block.Forward(x) }, "Block")
				return net.Forward(x)
			}, "Stack.0.*", "Stack.0.1.Inner.0", "Named.last.0", "Chain.0")
			for path, want := range map[string]T{"Stack.0.0": y.Mul(2), "Stack.0.1.Inner.0": y.Mul(6), "Stack.0.1": y.Mul(6).Add(1), "Named.last.0": y.Mul(6).Add(1).Neg()} {
				torchtest.Near(t, path, seen.At(path).Output, want, 1e-5)
			}
			torchtest.Near(t, "the gradient", seen.At("Stack.0.0").Gradient, seen.At("Chain.0").Gradient.Mul(-15), 1e-4)
		})
	}
	group.Wait()
}

func TestCaptureRefusesWhatItCannotSee(t *testing.T) {
	net, x := newOwnNet(), tensor.Randn(1, 2)
	for _, path := range []string{"Hidden", "*"} {
		needError(t, `skipBlock at "Hidden" cannot be seen`, func() { nn.Capture(net, func() T { return net.Forward(x) }, path) })
	}
	needError(t, "does not call", func() { nn.Capture(net, func() T { return x }, "Block") })
}

func TestCaptureLeavesTheModelAsItIs(t *testing.T) {
	model, x := &around{nn.Sequential(scaler{true, 2})}, tensor.Full(3.0)
	seen := nn.Capture(model, func() T {
		if _, ok := model.Inner.(*nn.SequentialLayer).Layers[0].(scaler); !ok {
			t.Error("during a capture, a layer has another type")
		}
		return model.Forward(x)
	}, "Inner.0")
	torchtest.Near(t, "the output", seen.At("Inner.0").Output, x.Mul(2), 0)
	bare := &around{scaler{true, 2}}
	needError(t, "put the layer in an nn.Sequential", func() { nn.Capture(bare, func() T { return bare.Forward(x) }, "Inner") })
}

type squarer struct{}

func (*squarer) Forward(x T) T { return x.Square() }

func TestCaptureTellsTwinsApartByTheirPlaces(t *testing.T) {
	for _, twin := range []func() nn.Layer{func() nn.Layer { return &squarer{} }, func() nn.Layer { return scaler{true, 2} }} {
		model, x := &around{nn.Sequential(twin(), &around{nn.Sequential(twin())}, twin())}, tensor.Full(2.0)
		outside := nn.Sequential(twin())
		forward := func() T { outside.Forward(x); return model.Forward(x) }
		paths := []string{"Inner.0", "Inner.1.Inner.0", "Inner.2"}
		inputs := []T{x, twin().Forward(x), twin().Forward(twin().Forward(x)).Add(1)}
		var inner *nn.Recording
		all := nn.Capture(model, func() T { inner = nn.Capture(model, forward, paths...); return nil }, paths...)
		for i, path := range paths {
			for _, seen := range []*nn.Recording{nn.Capture(model, forward, path), all, inner} {
				torchtest.Near(t, path, seen.At(path).Output, twin().Forward(inputs[i]), 0)
			}
		}
	}
}

func TestCaptureFollowsRecomputeAndALastState(t *testing.T) {
	model, x := &struct {
		In   *nn.LinearLayer
		LSTM *nn.LSTMLayer
	}{nn.Linear(2, 3), nn.LSTM(3, 2)}, tensor.Randn(2, 4, 2)
	whole := func(x T) T { return model.LSTM.Forward(model.In.Forward(x)).Slice(1, 3, 4) }
	last := func(x T) T {
		_, h, _ := model.LSTM.Run(model.In.Forward(x), nil, nil)
		return h
	}
	capture := func(f func(T) T) *nn.Recording { return nn.Capture(model, func() T { return f(x) }, "*") }
	want := capture(whole)
	for name, f := range map[string]func(T) T{"Recompute": gradients.Recompute(whole), "the last state": last} {
		for _, path := range []string{"In", "LSTM"} {
			torchtest.Near(t, name+" at "+path, capture(f).At(path).Gradient, want.At(path).Gradient, 1e-6)
		}
	}
	needError(t, "a gradient of its own", func() { capture(gradients.Custom(whole, func(x, _, _ T) T { return x })) })
	needError(t, "one example of a Vmap", func() { capture(gradients.Vmap(model.In.Forward)) })
}
