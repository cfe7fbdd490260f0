package nn_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/gonabla/gonabla/gradients"
	"github.com/gonabla/gonabla/gradients/nn"
	"github.com/gonabla/gonabla/gradients/optim"
	"github.com/gonabla/gonabla/internal/testkit/torchtest"
	"github.com/gonabla/gonabla/runtime/tensor"
)

func namesOf(params []T) (names []string) {
	for _, param := range params {
		names = append(names, param.Name())
	}
	return names
}

func trainable(model any) []string {
	return namesOf(slices.DeleteFunc(nn.Params(model), func(p T) bool { return !p.Trainable() }))
}

func ExampleFreeze() {
	model := &struct{ Body, Head nn.Layer }{nn.Sequential(nn.Linear(2, 2), nn.BatchNorm(2)), nn.Linear(2, 1)}
	nn.Freeze(model, "Body")
	fmt.Println(trainable(model))
	fmt.Println(namesOf(nn.ParamsAt(model, "**.Bias")))
	nn.Unfreeze(model.Body)
	fmt.Println(len(trainable(model)), "without the running statistics")
	// Output:
	// [Head.Weight Head.Bias]
	// [Body.0.Bias Body.1.Bias Head.Bias]
	// 6 without the running statistics
}

func TestPathsReachSharedLayersAndNameMistakes(t *testing.T) {
	type tower struct {
		Layer *nn.LinearLayer
		Self  *tower
	}
	shared := &tower{Layer: nn.Linear(2, 2)}
	shared.Self = shared
	model := map[string]*tower{"left": shared, "right": shared}
	if nn.Freeze(model, "right.Layer.Bias"); shared.Layer.Bias.Trainable() || !shared.Layer.Weight.Trainable() {
		t.Error("the second path to a layer did not freeze just its bias")
	}
	needError(t, "it has left.Layer, left.Self", func() { nn.Freeze(model, "left.Layer", "left.Lair") })
	if !shared.Layer.Weight.Trainable() {
		t.Error("a call that failed froze a weight")
	}
}

func TestLoRATrainsOnlyItsAdapters(t *testing.T) {
	for _, dtype := range []tensor.DType{tensor.Float32, tensor.BFloat16, tensor.Int8} {
		tensor.Seed(1)
		model := nn.Sequential(nn.Linear(4, 4), nn.MultiHeadAttention(4, 2), nn.Linear(4, 3))
		nn.As(model, dtype)
		x, labels := tensor.Randn(2, 5, 4), tensor.RandInt(3, 2, 5)
		before, state := model.Forward(x), nn.State(model)
		nn.AddLoRA(model, 2, 4, "1.In")
		nn.AddLoRA(model, 3, 6, "2")
		torchtest.Near(t, "before training", model.Forward(x), before, 0)
		if names := trainable(model); !slices.Equal(names, []string{"1.In.Adapter.A", "1.In.Adapter.B", "2.Adapter.A", "2.Adapter.B"}) {
			t.Fatal(names)
		}
		opt := optim.Adam(nn.Params(model), 0.02)
		loss := func() T { return nn.CrossEntropy(model.Forward(x), labels) }
		first := loss().Item()
		for range 60 {
			opt.Minimize(loss)
		}
		if last := loss().Item(); last > 0.9*first {
			t.Errorf("%v: the loss went from %v to %v", dtype, first, last)
		}
		for path, was := range state {
			torchtest.Near(t, path, nn.State(model)[path], was, 0)
		}
		needError(t, "has an adapter already", func() { nn.AddLoRA(model, 2, 4) })
		adapted := model.Forward(x)
		nn.MergeLoRA(model)
		torchtest.Near(t, "merged", model.Forward(x), adapted, 1e-5)
		if len(trainable(model)) != 0 {
			t.Error("the adapters are still there")
		}
	}
}

func TestAsKeepsTiesAndValues(t *testing.T) {
	table := nn.Embedding(7, 64)
	model := nn.Sequential(table, nn.LayerNorm(64), &nn.LinearLayer{Weight: table.Weight})
	head, ids := model.Layers[2].(*nn.LinearLayer), tensor.RandInt(7, 5)
	nn.Freeze(model, "1.Bias")
	want := model.Forward(ids).Div(64)
	for _, dtype := range []tensor.DType{tensor.Float64, tensor.BFloat16, tensor.Int8, tensor.Float32} {
		nn.As(model, dtype)
		if head.Weight != table.Weight || head.Scales != table.Scales || table.Weight.DType() != dtype || (table.Scales != nil) != (dtype == tensor.Int8) {
			t.Fatalf("%v: the weights are %v and %v", dtype, head.Weight, table.Weight)
		}
		torchtest.Near(t, dtype.String(), model.Forward(ids).As(tensor.Float32).Div(64), want, 0.02)
	}
	if names := trainable(model); !slices.Equal(names, []string{"0.Weight", "1.Weight"}) {
		t.Error(names)
	}
	needError(t, "cannot be replaced", func() { nn.As(nn.Func(T.Neg).Holding(table.Weight), tensor.Float64) })
}

func TestRunningStatisticsOfANarrowModelDoNotStall(t *testing.T) {
	norm, x := nn.BatchNorm(1, nn.Momentum(0.01)), tensor.Of([][]float32{{10}, {12}}).As(tensor.BFloat16)
	nn.As(norm, tensor.BFloat16)
	for range 800 {
		norm.Forward(x)
	}
	torchtest.Near(t, "the statistics", tensor.Concat(0, norm.RunningMean, norm.RunningVar), tensor.Of([]float32{11, 2}), 0.01)
	if nn.SetTraining(norm, false); norm.Forward(x).DType() != tensor.BFloat16 {
		t.Errorf("in evaluation the result is %v", norm.Forward(x).DType())
	}
}

func ExampleConfusionMatrix() {
	logits := tensor.Of([][]float32{{2, 1}, {0, 1}, {3, 1}, {0, 5}, {1, 0}})
	labels := tensor.Of([]int{0, 1, 1, 1, -100})
	fmt.Println(nn.Accuracy(logits, labels, nn.IgnoreLabel(-100)).Item())
	fmt.Println(nn.ConfusionMatrix(logits, labels, nn.IgnoreLabel(-100)).Ints())
	// Output:
	// 0.75
	// [1 0 1 2]
}

func TestMetricsRefuseWhatWouldBroadcast(t *testing.T) {
	needError(t, "labels of shape [3]", func() { nn.Accuracy(tensor.Ones(3, 2), tensor.RandInt(2, 3, 1)) })
	needError(t, "a label from 0 to 1", func() { nn.ConfusionMatrix(tensor.Ones(2, 2), tensor.Of([]int{0, 2})) })
}

func TestEachImageIsCroppedAndFlippedByItself(t *testing.T) {
	images := tensor.Arange(12).Add(1).As(tensor.Uint8).Reshape(1, 3, 4, 1).Tile(200, 1, 1, 1)
	kinds := func(layer nn.Layer, size int) (found []string) {
		for image := range slices.Chunk(layer.Forward(images).Ints(), size) {
			found = append(found, fmt.Sprint(image))
		}
		slices.Sort(found)
		return slices.Compact(found)
	}
	need := func(got []string, want ...string) {
		if t.Helper(); !slices.Equal(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
	}
	crop, flip := nn.RandomCrop(2, 3), nn.RandomFlip()
	need(kinds(crop, 6), "[1 2 3 5 6 7]", "[2 3 4 6 7 8]", "[5 6 7 9 10 11]", "[6 7 8 10 11 12]")
	need(kinds(flip, 12), "[1 2 3 4 5 6 7 8 9 10 11 12]", "[4 3 2 1 8 7 6 5 12 11 10 9]")
	padded := nn.RandomCrop(3, 4, nn.Padding(1))
	if n := len(kinds(padded, 12)); n != 9 {
		t.Errorf("a padding of 1 gave %d crops", n)
	}
	both := nn.Sequential(padded, flip)
	nn.SetTraining(both, false)
	need(kinds(both, 12), "[1 2 3 4 5 6 7 8 9 10 11 12]")
}

type skipBlock struct{ inner *nn.LinearLayer }

func (r *skipBlock) Forward(x T) T { return x.Add(r.inner.Forward(x)) }

func TestCaptureGivesActivationsAndTheirGradients(t *testing.T) {
	model := nn.Sequential(nn.ReLU(), nn.Linear(3, 4), nn.Tanh(), &skipBlock{nn.Linear(4, 4)}, nn.MultiHeadAttention(4, 2, nn.Causal()))
	x := tensor.Randn(2, 5, 3)
	seen := nn.Capture(model, func() T { return model.Forward(x).Square() }, "*", "3.inner")
	for i := range model.Layers {
		front, back := nn.Sequential(model.Layers[:i+1]...), nn.Sequential(model.Layers[i+1:]...)
		a := seen.At(fmt.Sprint(i))
		torchtest.Near(t, a.Path, a.Output, front.Forward(x), 0)
		torchtest.Near(t, a.Path, a.Gradient, gradients.Grad(func(y T) T { return back.Forward(y).Square() })(a.Output), 1e-6)
	}
	torchtest.Near(t, "the input", seen.At("3.inner").Input, seen.At("2").Output, 0)
	torchtest.Near(t, "saliency", seen.At("1").Saliency(), seen.At("1").Gradient.Square().Sum(2).Sqrt(), 1e-6)
	torchtest.Near(t, "attribution", seen.At("1").Attribution(), seen.At("1").Output.Mul(seen.At("1").Gradient).Sum(2), 0)

	attention := model.Layers[4].(*nn.AttentionLayer)
	values := attention.In.Forward(seen.At("4").Input).Slice(2, 8, 12).Reshape(2, 5, 2, 2).Transpose(1, 2)
	mixed := seen.Attention(-1).MatMul(values).Transpose(1, 2).Reshape(2, 5, 4)
	torchtest.Near(t, "attention", attention.Out.Forward(mixed), seen.At("4").Output, 1e-5)
}

func TestALayerThatDoesNothingGetsOnlyItsOwnGradient(t *testing.T) {
	model, x := nn.Sequential(nn.Dropout(0)), tensor.Ones(2)
	seen := nn.Capture(model, func() T { return model.Forward(x).Mul(3).Add(x) }, "0")
	torchtest.Near(t, "the gradient", seen.At("0").Gradient, tensor.Full(3.0, 2), 0)
}

func TestGradCAMOfALinearHeadIsItsClassMap(t *testing.T) {
	head := nn.Linear(4, 2)
	model, images := nn.Sequential(nn.Conv2D(3, 4, 3), nn.AdaptiveAvgPool(1), nn.Flatten(), head), tensor.Randn(2, 5, 6, 3)
	a := nn.Capture(model, func() T { return model.Forward(images).Slice(1, 1, 2) }, "0").At("0")
	torchtest.Near(t, "the map", a.GradCAM().Mul(30), a.Output.MatMul(head.Weight.At(1)).ReLU(), 1e-5)
}

func TestAnOptimiserRefusesWhatAsHasReplaced(t *testing.T) {
	for _, dtype := range []tensor.DType{tensor.Float64, tensor.Int8} {
		body, head := nn.Linear(2, 2), nn.Linear(2, 1)
		body.Weight.SetName("body")
		opt := optim.SGD([]T{body.Weight, body.Bias, head.Weight, head.Bias}, 0.1)
		nn.As(body, dtype)
		needError(t, `nn.As has replaced the parameter "body"`, func() {
			opt.Minimize(func() T { return head.Forward(body.Forward(tensor.Ones(1, 2))).Sum() })
		})
	}
}
