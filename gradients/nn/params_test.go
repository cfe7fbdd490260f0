package nn_test

import (
	"slices"
	"testing"

	"github.com/gonabla/gonabla/gradients"
	"github.com/gonabla/gonabla/gradients/nn"
	"github.com/gonabla/gonabla/internal/testkit/torchtest"
	"github.com/gonabla/gonabla/runtime/tensor"
)

func setTrainable(model any, on bool) {
	for _, p := range nn.Params(model) {
		p.SetTrainable(on)
	}
}

func TestTheUsualLoopThawsParametersAndNoBuffers(t *testing.T) {
	norm := nn.BatchNorm(2)
	model := &struct {
		Alias   T
		Net     nn.Layer
		Cache   *nn.KVCache
		Average T `nn:"buffer"`
	}{norm.RunningMean, nn.Sequential(nn.Linear(2, 2), norm), nn.NewKVCache(1, 1, 1, 1), tensor.Variable(tensor.Ones())}
	if setTrainable(model, false); len(trainable(model)) != 0 {
		t.Errorf("%v are not frozen", trainable(model))
	}
	setTrainable(model, true)
	if got := trainable(model); !slices.Equal(got, []string{"Net.0.Weight", "Net.0.Bias", "Net.1.Weight", "Net.1.Bias"}) {
		t.Errorf("thawed %v", got)
	}
	if norm.RunningMean.Trainable() || norm.RunningVar.Trainable() || model.Cache.Keys.Trainable() {
		t.Error("a buffer has become trainable")
	}
}

func TestAnUpdateByHandLeavesFrozenParameters(t *testing.T) {
	body, head := nn.Linear(2, 2), nn.Linear(2, 1)
	model := nn.Sequential(body, head)
	body.Weight.SetTrainable(false)
	params, before := nn.Params(model), nn.State(model)
	loss := func() T { return model.Forward(tensor.Ones(1, 2)).Sum() }
	_, grads := gradients.ValueAndGrad(loss, params...)
	tape := gradients.NewTape()
	for _, grads := range [][]T{grads, tape.Gradient(loss(), params...)} {
		for i, p := range params {
			p.AssignAdd(grads[i].Neg())
		}
	}
	torchtest.Near(t, "the frozen weight", body.Weight, before["0.Weight"], 0)
	torchtest.Near(t, "the head's bias", head.Bias, before["1.Bias"].Sub(2), 1e-6)
	if err := gradients.Check(loss, params...); err != nil {
		t.Error(err)
	}

	want := head.Weight.T().BroadcastTo(2, 2)
	_, grads = gradients.ValueAndGrad(loss, body.Weight)
	torchtest.Near(t, "the frozen weight's gradient, asked for outright", grads[0], want, 1e-6)
	needError(t, `"0.Weight" is frozen, and other sources are trainable`, func() { gradients.ValueAndGrad(loss, body.Weight, head.Weight) })
	_, grads = gradients.ValueAndGrad(loss, append(nn.ParamsAt(model, "0"), head.Bias)...)
	torchtest.Near(t, "that in a list of one part", grads[0], tensor.Zeros(2, 2), 0)
	nn.Freeze(model)
	_, grads = gradients.ValueAndGrad(loss, append(params, tensor.Ones())...)
	torchtest.Near(t, "that in a model that is all frozen", grads[0], want, 1e-6)

	alone := tensor.Variable(tensor.Full(3.0))
	alone.SetTrainable(false)
	_, grads = gradients.ValueAndGrad(alone.Square, alone)
	torchtest.Near(t, "the gradient of a variable that is no parameter", grads[0], tensor.Full(6.0), 0)
}
