package nn_test

import (
	"slices"
	"sync"
	"testing"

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
		&skipBlock{nn.Linear(2, 2)}, []nn.Layer{scaler{true, 2}, around{scaler{true, 3}}}, map[string]nn.Layer{"last": applied(T.Neg)},
		nn.Sequential(scaler{false, 5}), &skipBlock{nn.Linear(2, 2)},
	}
}

func TestCaptureSeesLayersInInterfaces(t *testing.T) {
	net, x := newOwnNet(), tensor.Randn(1, 2)
	block, names := net.Block, namesOf(nn.Params(net))
	y := block.Forward(x)
	var group sync.WaitGroup
	for range 3 {
		group.Go(func() {
			seen := nn.Capture(net, func() T {
				nn.Capture(net, func() T { return net.Block.Forward(x) }, "Block")
				if state := nn.State(net); state[names[0]] == nil {
					t.Errorf("during a capture the paths are those of %v", state)
				}
				return net.Forward(x)
			}, "Block", "Stack.*", "Stack.1.Inner", "Named.last", "Chain.0")
			for path, want := range map[string]T{"Stack.0": y.Mul(2), "Stack.1.Inner": y.Mul(6), "Stack.1": y.Mul(6).Add(1), "Named.last": y.Mul(6).Add(1).Neg()} {
				torchtest.Near(t, path, seen.At(path).Output, want, 1e-5)
			}
			torchtest.Near(t, "the gradient", seen.At("Stack.0").Gradient, seen.At("Chain.0").Gradient.Mul(-15), 1e-4)
		})
	}
	group.Wait()
	if net.Block != block || net.Stack[1] != (around{scaler{true, 3}}) {
		t.Errorf("the model is left with %T and %v", net.Block, net.Stack)
	}
}

func TestCaptureRefusesWhatItCannotSee(t *testing.T) {
	net, x := newOwnNet(), tensor.Randn(1, 2)
	for _, path := range []string{"Hidden", "*"} {
		needError(t, `skipBlock at "Hidden" cannot be seen`, func() { nn.Capture(net, func() T { return net.Forward(x) }, path) })
	}
	needError(t, "pass a pointer to the model", func() { nn.Capture(*net, func() T { return net.Forward(x) }, "Block") })
	needError(t, "does not call", func() { nn.Capture(net, func() T { return x }, "Block") })
	needError(t, "asserts the type", func() { nn.Capture(net, func() T { return net.Block.(*skipBlock).Forward(x) }, "Block") })
	if _, ok := net.Block.(*skipBlock); !ok {
		t.Errorf("after a panic the model has a %T", net.Block)
	}
}

type squarer struct{}

func (*squarer) Forward(x T) T { return x.Square() }

func TestCaptureTellsTwinsApartByTheirPlaces(t *testing.T) {
	for _, twin := range []func() nn.Layer{func() nn.Layer { return &squarer{} }, func() nn.Layer { return scaler{true, 2} }} {
		model, x := &around{nn.Sequential(twin(), &around{twin()}, twin())}, tensor.Full(2.0)
		forward := func() T { return model.Forward(x) }
		paths := []string{"Inner.0", "Inner.1.Inner", "Inner.2"}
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
