package tensor_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/gonabla/gonabla/gradients"
	"github.com/gonabla/gonabla/internal/testkit/torchtest"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// channelsFirst lets PyTorch code use x and w, the first two inputs in its own layout.
func channelsFirst(code string) string {
	return "x, w = a.movedim(-1, 1), inputs[1 % len(inputs)].movedim(-1, 1)\n" + code + ".movedim(1, -1)"
}

func TestWindowsAgreeWithPyTorch(t *testing.T) {
	type W = tensor.Window
	type n = []int
	r := func(shape ...int) T { return tensor.Randn(shape...).As(tensor.Float64) }
	conv := func(w W) any { return func(x, weight, bias T) T { return x.Conv(weight, bias, w) } }
	transposed := func(w W) any { return func(x, weight, bias T) T { return x.ConvTranspose(weight, bias, w) } }
	pool := func(f func(T, W, ...int) T, w W, size ...int) any { return func(x T) T { return f(x, w, size...) } }
	compare := func(code string, f any, inputs ...T) { torchtest.Compare(t, channelsFirst(code), f, inputs...) }

	compare("F.conv2d(x, w, c, padding=1)", conv(W{Padding: n{1}}), r(5, 19, 23, 20), r(17, 3, 3, 20), r(17))
	compare("F.conv2d(x, w, c, padding=1)", conv(W{Padding: n{1}}), tensor.Randn(2, 5, 6, 3), tensor.Randn(9, 3, 3, 3), tensor.Randn(9))
	compare("F.conv2d(x, w, c, groups=2)", conv(W{Groups: 2}), r(3, 40, 40, 16), r(24, 1, 1, 8), r(24))
	compare("F.conv2d(F.pad(x, (2, 0, 0, 1)), w, c)", conv(W{Padding: n{0, 1, 2, 0}}), r(2, 4, 4, 2).Transpose(1, 2), r(3, 2, 3, 2), r(3))
	compare("F.conv1d(x, w, c, 2, 3, 2, 4)", conv(W{Stride: n{2}, Padding: n{3}, Dilation: n{2}, Groups: 4}), r(2, 11, 4), r(8, 3, 1), r(8))
	compare("F.conv2d(x, w, c, 2, 1, groups=11)", conv(W{Stride: n{2}, Padding: n{1}, Groups: 11}), r(3, 70, 80, 11), r(11, 3, 2, 1), r(11))
	compare("F.conv1d(x, w, groups=9)", func(x, w T) T { return x.Conv(w, nil, W{Groups: 9}) }, tensor.Randn(2, 6, 9), tensor.Randn(9, 3, 1))
	compare("F.conv1d(x, w, c)", conv(W{}), r(0, 5, 2), r(3, 2, 2), r(3))
	compare("F.conv_transpose2d(x, w, c, 2, 1, 1)", transposed(W{Stride: n{2}, Padding: n{1}, OutputPadding: n{1}}), r(2, 3, 4, 5), r(5, 3, 3, 2), r(2))
	compare("F.conv_transpose1d(x, w, c, 1, 0, 2, 2, 3)", transposed(W{OutputPadding: n{2}, Groups: 2, Dilation: n{3}}), r(2, 4, 4), r(4, 2, 3), r(6))
	compare("F.max_pool2d(x, 2)", pool(T.MaxPool, W{}, 2), tensor.Randn(3, 7, 6, 19))
	compare("F.max_pool2d(x, (3, 2), 1, 1)", pool(T.MaxPool, W{Stride: n{1}, Padding: n{1}}, 3, 2), tensor.Randn(2, 4, 5, 9).Round())
	compare("F.max_pool1d(x, 3, 2, 1, 2)", pool(T.MaxPool, W{Stride: n{2}, Padding: n{1}, Dilation: n{2}}, 3), r(2, 9, 3))
	compare("F.max_pool1d(x, 2)", pool(T.MaxPool, W{}, 2), tensor.Of([]float64{1, math.NaN(), math.NaN(), 2, math.Inf(-1), math.Inf(-1)}).As(tensor.Float32).Reshape(1, 6, 1))
	compare("F.avg_pool2d(x, 3, 2, 1)", pool(T.AvgPool, W{Stride: n{2}, Padding: n{1}}, 3), tensor.Randn(2, 6, 7, 9))
	compare("F.avg_pool1d(x, 2)", pool(T.AvgPool, W{}, 2), r(2, 7, 3))

	random := rand.New(rand.NewPCG(1, 2))
	two := func(least, most int) n { return n{least + random.IntN(most), least + random.IntN(most)} }
	for range 25 {
		w, size, channels := W{Stride: two(1, 3), Padding: two(0, 4), Dilation: two(1, 2), Groups: 1 + random.IntN(3)}, two(1, 3), two(1, 3)
		args := fmt.Sprintf("stride=%v, padding=%v, dilation=%v, groups=%d", w.Stride, w.Padding, w.Dilation, w.Groups)
		args = strings.ReplaceAll(strings.ReplaceAll(args, " ", ","), ",,", ",")
		in, out := channels[0]*w.Groups, channels[1]*w.Groups
		weight := r(out, size[0], size[1], channels[0])
		compare("F.conv2d(x, w, c, "+args+")", conv(w), r(2, 5, 7, in), weight, r(out))
		compare("F.conv_transpose2d(x, w, c, "+args+")", transposed(w), r(2, 7, 8, out), weight, r(in))
	}
}

func TestWindowsSumLongInputs(t *testing.T) {
	x := tensor.Full(0.1).BroadcastTo(1, 1<<21, 1)
	torchtest.Near(t, "the mean", x.AvgPool(tensor.Window{}, 1<<21), tensor.Full(0.1, 1, 1, 1), 1e-7)
	conv := func(w T) T { return x.Conv(w, nil, tensor.Window{}).Mean() }
	torchtest.Near(t, "the weight's gradient", gradients.Grad(conv)(tensor.Ones(1, 1, 1)).Mul(10), tensor.Ones(1, 1, 1), 3e-5)
}

func TestWindowMisuse(t *testing.T) {
	type W = tensor.Window
	x, weight := tensor.Ones(1, 4, 4, 3), tensor.Ones(2, 3, 3, 3)
	for want, misuse := range map[string]func(){
		"Conv: a tensor is nil":                     func() { x.Conv(nil, nil, W{}) },
		"Conv: the input must be [batch,":           func() { tensor.Ones(4, 4).Conv(weight, nil, W{}) },
		"Conv: the input has shape [4 4 3], so":     func() { x.At(0).Conv(weight, nil, W{}) },
		"Conv: the input has 4 channels":            func() { x.Transpose(1, 3).Conv(weight, nil, W{}) },
		"Conv: 2 channels cannot be split into 3":   func() { x.Conv(weight, nil, W{Groups: 3}) },
		"Conv: float32[3] and float32[2]":           func() { x.Conv(weight, tensor.Ones(3), W{}) },
		"Conv: a window that spans 5 does not fit":  func() { x.Conv(weight, nil, W{Dilation: []int{2}}) },
		"Conv: Stride [0] must be from 1":           func() { x.Conv(weight, nil, W{Stride: []int{0}}) },
		"Conv: Padding [1 1 1] does not suit":       func() { x.Conv(weight, nil, W{Padding: []int{1, 1, 1}}) },
		"Conv: shape [1 4294967296 4294967296 2]":   func() { x.Conv(weight, nil, W{Padding: []int{math.MaxInt32}}) },
		"ConvTranspose: the input has 3 channels":   func() { x.ConvTranspose(weight, nil, W{}) },
		"MaxPool: takes float values, not int64":    func() { x.As(tensor.Int64).MaxPool(W{}, 2) },
		"AvgPool: padding [2] is more than half":    func() { x.AvgPool(W{Padding: []int{2}}, 2) },
		"AvgPool: needs a size and no groups, but ": func() { x.AvgPool(W{}) },
	} {
		if err := tensor.Try(misuse); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
