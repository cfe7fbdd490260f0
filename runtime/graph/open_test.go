package graph_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"sync"
	"testing"

	"github.com/gonabla/gonabla/gradients"
	"github.com/gonabla/gonabla/gradients/nn"
	"github.com/gonabla/gonabla/gradients/optim"
	"github.com/gonabla/gonabla/internal/core/devices"
	"github.com/gonabla/gonabla/internal/core/dims"
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/internal/testkit/opsample"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/graph"
	"github.com/gonabla/gonabla/runtime/ops"
	"github.com/gonabla/gonabla/runtime/parallel"
	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// An openCase is a function of a tensor whose first axes are open, with inputs of several lengths.
type openCase struct {
	name   string
	f      func(T) T
	axes   []string
	inputs []T
}

func (c openCase) trace(t *testing.T, f func(T) T) *graph.Function {
	t.Helper()
	fn, err := graph.Trace(f, graph.Open(c.inputs[0], c.axes...))
	if err != nil {
		t.Fatalf("%s: %v", c.name, err)
	}
	return fn
}

// evaluated returns a layer's Forward, in evaluation and with weights that are not all 0 or 1.
func evaluated(layers ...nn.Layer) func(T) T {
	model := nn.Sequential(layers...)
	for _, p := range nn.Params(model) {
		p.AssignAdd(tensor.RandnLike(p).Mul(0.1))
	}
	nn.SetTraining(model, false)
	return model.Forward
}

// gpt is the model of the tutorial.
func gpt(vocabulary, window, width, heads int) func(T) T {
	linear := func() func(T) T { return evaluated(nn.Linear(width, width)) }
	block := func() nn.Layer {
		query, key, value, out, norm := linear(), linear(), linear(), linear(), evaluated(nn.LayerNorm(width))
		mlp := evaluated(nn.LayerNorm(width), nn.Linear(width, 4*width), nn.GELU(), nn.Linear(4*width, width))
		split := func(x T) T { return x.ReshapeTo(x.Len(0), x.Len(1), heads, -1).Transpose(1, 2) }
		return nn.Func(func(x T) T {
			n := norm(x)
			x = x.Add(out(nn.Attention(split(query(n)), split(key(n)), split(value(n)), nn.Causal()).Transpose(1, 2).ReshapeLike(x)))
			return x.Add(mlp(x))
		})
	}
	character, position := nn.Embedding(vocabulary, width), nn.Embedding(window, width)
	rest := evaluated(block(), block(), nn.LayerNorm(width), nn.Linear(width, vocabulary))
	return func(ids T) T { return rest(character.Forward(ids).Add(position.Forward(ids.Len(1).Arange()))) }
}

// openCases has every built-in layer, the tutorials' models, and the ways to use a length.
func openCases() (cases []openCase) {
	tensor.Seed(1)
	add := func(functions map[string]func(T) T, axes []string, inputs ...T) {
		for name, f := range functions {
			cases = append(cases, openCase{name, f, axes, inputs})
		}
	}
	heads := func(x T, count int) T { return x.ReshapeTo(x.Len(0), x.Len(1), count, -1).Transpose(1, 2) }
	padding := func(x T) T { return x.Sum(-1).Greater(0) }
	attention, lstm, weight := nn.MultiHeadAttention(8, 2), nn.LSTM(8, 3), tensor.Randn(8, 8).Mul(0.3)
	adapted := nn.Sequential(nn.Linear(8, 4))
	nn.AddLoRA(adapted, 2, 4, "0")
	narrowed := func(dtype tensor.DType) func(T) T {
		model := nn.Sequential(nn.Linear(8, 4))
		nn.As(model, dtype)
		return model.Forward
	}
	add(map[string]func(T) T{
		"Int8 weights":     narrowed(tensor.Int8),
		"BFloat16 weights": narrowed(tensor.BFloat16),
		"Linear":           evaluated(nn.Linear(8, 5), nn.Tanh(), nn.Dropout(0.5), nn.Linear(5, 6, nn.NoBias()), nn.Unflatten(2, 3)),
		"LoRA":             evaluated(adapted),
		"activations":      evaluated(nn.GELU(), nn.SiLU(), nn.LeakyReLU(0.1), nn.ExactGELU(), nn.ReLU(), nn.Sigmoid(), nn.Flatten()),
		"norms":            evaluated(nn.LayerNorm(8), nn.RMSNorm(8), nn.BatchNorm(8), nn.LayerNorm(8, nn.NoBias())),
		"LSTM":             evaluated(nn.LSTM(8, 5), nn.LSTM(5, 4, nn.NoBias())),
		"GRU":              evaluated(nn.GRU(8, 5)),
		"LSTM's state": func(x T) T {
			_, h, c := lstm.Run(x, nil, nil)
			y, _, c := lstm.Run(x.Flip(1), h, c)
			return y.Narrow(1, -1, 1).Squeeze(1).Add(c)
		},
		"MultiHeadAttention": evaluated(nn.MultiHeadAttention(8, 2), nn.MultiHeadAttention(8, 4, nn.Causal())),
		"KeyMask":            func(x T) T { return attention.Attend(x, x, nn.KeyMask(padding(x)), nn.Causal()) },
		"cross-attention":    func(x T) T { return attention.Attend(x.Repeat(1, 2), x, nn.Causal()) },
		"Mask": func(x T) T {
			return attention.Attend(x, x, nn.Mask(tensor.Full(true).Expand(x.Len(1), x.Len(1)).Triu(-1).Unsqueeze(0).Unsqueeze(0)))
		},
		"Rotary, grouped queries": func(x T) T {
			rotate, k := nn.Rotary(x.Len(1).Arange(), nn.RotaryFrequencies(2, 100)), heads(x.Slice(2, 0, 4), 2)
			return nn.Attention(rotate(heads(x, 4)), rotate(k), k, nn.KeyMask(padding(x)))
		},
		"Conv1D": evaluated(nn.Conv1D(8, 4, 3, nn.Stride(2)), nn.ConvTranspose1D(4, 2, 3, nn.Stride(4)), nn.MaxPool1D(2), nn.AvgPool1D(2)),
		"losses": func(x T) T {
			return nn.CrossEntropy(x, x.ArgMin(-1), nn.LabelSmoothing(0.1)).Add(nn.MSE(x, x.Sin())).Add(nn.BinaryCrossEntropy(x, x.Sigmoid()))
		},
		"lengths": func(x T) T {
			return x.Narrow(1, x.Len(1).Div(2), x.Len(1).Add(1).Div(2).Min(3)).Div(x.Len(0).Mul(x.Len(1))).Reshape(-1, 4)
		},
		"views": func(x T) T {
			return tensor.Concat(1, x.SliceStep(1, 0, -1, -2), x.Pad(1, 2, 0, 1), x.Tile(2, 1), x.PadReplicate(1, 1, 2), x.Diff(1)).At(-1)
		},
		"statistics": func(x T) T { return x.Std(0, 1).Add(x.LogSumExp(1)).Add(x.Sort(1).CumSum(1).Mean(1)) },
		"Einsum":     func(x T) T { return tensor.Einsum("bti,ij,bsj->bts", x, weight, x) },
		"Vmap":       gradients.Vmap(func(x T) T { return x.MatMul(weight).Sort(0).Softmax(0).Div(x.Len(0)) }),
		"Recompute":  gradients.Recompute(evaluated(nn.MultiHeadAttention(8, 2), nn.GRU(8, 3))),
		"Scan": func(x T) T {
			all, last := graph.Scan(func(now T, s ...T) []T {
				return []T{now.Add(s[0].MatMul(weight)).Tanh(), s[1].Add(now.Sum().Div(x.Len(1)))}
			}, x, tensor.Zeros().Expand(x.Len(0), 8), tensor.Zeros())
			return all.Mul(last[1])
		},
		"Cond in While": func(x T) T {
			return graph.While(func(s ...T) T { return s[0].Less(x.Len(1)) }, func(s ...T) []T {
				row := x.Take(1, s[0])
				return []T{s[0].Add(1), graph.Cond(row.Sum().Greater(0), func() T { return s[1].Add(row.Div(x.Len(1))) }, s[1].Neg)}
			}, tensor.Full(0), x.Sum(1))[1]
		},
	}, []string{"batch", "time"}, tensor.Randn(2, 5, 8), tensor.Randn(1, 1, 8), tensor.Randn(3, 8, 8))
	add(map[string]func(T) T{
		"Conv2D":          evaluated(nn.Conv2D(4, 6, 3, nn.Stride(2)), nn.BatchNorm(6), nn.Conv2D(6, 4, 2, nn.Groups(2), nn.Dilation(2), nn.NoBias())),
		"ConvTranspose2D": evaluated(nn.ConvTranspose2D(4, 6, 3, nn.Stride(2), nn.Groups(2)), nn.GroupNorm(3, 6)),
		"pools":           evaluated(nn.MaxPool2D(3, nn.Stride(2), nn.Padding(1)), nn.AvgPool2D(2, nn.Padding(1)), nn.Flatten()),
		"Upsample2D":      evaluated(nn.Upsample2D(2), nn.Bilinear2D(2)),
		"AdaptiveAvgPool": evaluated(nn.AdaptiveAvgPool(3, 2), nn.AdaptiveAvgPool(1)),
		"AdaptiveMaxPool": evaluated(nn.AdaptiveMaxPool(3, 2)),
		"augmentations":   evaluated(nn.RandomFlip(), nn.RandomCrop(5, 4, nn.Padding(1))),
	}, []string{"batch", "height", "width"}, tensor.Randn(2, 6, 6, 4), tensor.Randn(1, 3, 4, 4), tensor.Randn(3, 9, 7, 4))
	add(map[string]func(T) T{"GPT": gpt(11, 16, 8, 2)},
		[]string{"batch", "time"}, tensor.RandInt(11, 2, 5), tensor.RandInt(11, 1, 1), tensor.RandInt(11, 3, 16))
	add(map[string]func(T) T{"CNN": evaluated(nn.Conv2D(1, 16, 3), nn.MaxPool2D(2), nn.ReLU(), nn.Conv2D(16, 32, 3), nn.MaxPool2D(2), nn.ReLU(),
		nn.Flatten(), nn.Linear(7*7*32, 128), nn.ReLU(), nn.Dropout(0.1), nn.Linear(128, 10))},
		[]string{"batch"}, tensor.Randn(2, 28, 28, 1), tensor.Randn(1, 28, 28, 1), tensor.Randn(3, 28, 28, 1))
	return cases
}

func TestOpenLengthsAreCarried(t *testing.T) {
	for _, c := range openCases() {
		if testing.Short() && c.name != "GPT" && c.name != "Scan" {
			continue
		}
		fn := reloaded(t, c.trace(t, c.f))
		compiled := graph.Compile(fn.Call)
		for _, x := range c.inputs {
			same(t, c.name, fn.Call(x)[0], c.f(x), 1e-5)
			same(t, c.name+", compiled", compiled(x)[0], c.f(x), 1e-5)
		}
		if !c.inputs[0].DType().Is(backend.Floats) {
			continue
		}
		slope := func(f func(T) T) func(T) T { return gradients.Grad(func(x T) T { return f(x).Sin().Sum() }) }
		first, second := slope(c.f), slope(slope(c.f))
		tracedFirst, tracedSecond := reloaded(t, c.trace(t, first)), c.trace(t, second)
		for _, x := range c.inputs[1:] {
			same(t, c.name+", traced gradient", graph.Compile(tracedFirst.Call)(x)[0], first(x), 1e-4)
			same(t, c.name+", gradient of a call", slope(func(x T) T { return fn.Call(x)[0] })(x), first(x), 1e-4)
		}
		same(t, c.name+", second derivative", tracedSecond.Call(c.inputs[1])[0], second(c.inputs[1]), 1e-2)
	}
}

// A sampleCall is one of an op's samples, as a function.
type sampleCall struct {
	opsample.Call
	inputs []T
}

func (c sampleCall) run(xs ...T) []T { return raw.ApplyAll(c.Op, xs...) }

// sampleCalls returns the samples of the ops that write no variable, and work in the dtype.
func sampleCalls(dtype tensor.DType) (calls []sampleCall) {
	for _, def := range backend.Defs() {
		for _, sample := range opsample.For(def) {
			call, ok := sample.With(dtype)
			c := sampleCall{Call: call}
			for i := 0; ok && i < len(call.In); i++ {
				c.inputs = append(c.inputs, raw.FromHost("test", devices.Host, call.In[i], call.Data[i]))
			}
			if ok && def.Writes == nil && tensor.Try(func() { c.run(c.inputs...) }) == nil {
				calls = append(calls, c)
			}
		}
	}
	return calls
}

// opened returns the inputs with each axis of the given length left open, and with each such axis one shorter.
func (c sampleCall) opened(length int) (open []any, shorter []T) {
	for _, x := range c.inputs {
		names := make([]string, x.Rank())
		for axis, n := range x.Shape() {
			if n == length {
				names[axis], x = "n", x.Slice(axis, 0, n-1)
			}
		}
		open, shorter = append(open, graph.Open(x, names...)), append(shorter, x)
	}
	return open, shorter
}

// Each op's shape rule must give the shapes that the op gives at other lengths, or else refuse in the op's name.
func TestEveryOpCarriesOpenLengthsOrRefuses(t *testing.T) {
	carried := map[string]bool{}
	for _, c := range sampleCalls(tensor.Float32) {
		var lengths []int
		for _, in := range c.In {
			lengths = append(lengths, in.Shape...)
		}
		for _, length := range slices.Compact(slices.Sorted(slices.Values(lengths))) {
			if length < 2 || length > fewer(1000, 3) {
				continue
			}
			open, shorter := c.opened(length)
			fn, err := graph.Trace(c.run, open...)
			if err != nil {
				isError(t, err, status.InvalidArgument, c.Op.Name()+": ")
				continue
			}
			carried[c.Op.Name()] = true
			for _, inputs := range [][]T{c.inputs, shorter} {
				var want []T
				if tensor.Try(func() { want = c.run(inputs...) }) != nil {
					continue
				}
				for i, got := range fn.Call(inputs...) { // which compares the shapes with the rule's
					same(t, fmt.Sprint(c.Op, c.In), got, want[i], 0)
				}
			}
		}
	}
	for _, op := range []string{"Add", "MatMul", "Conv", "Attention", "Concat"} {
		if !carried[op] {
			t.Errorf("%s takes no open length", op)
		}
	}
}

// Whatever a method of Tensor does with an open length, it must refuse or be right.
func TestNoMethodMistakesAnOpenLength(t *testing.T) {
	random, accepted := rand.New(rand.NewPCG(1, 2)), 0
	for method := range reflect.TypeFor[T]().Methods() {
		if method.Type.NumOut() == 0 || method.Type.Out(0) != reflect.TypeFor[T]() {
			continue
		}
		for range fewer(12, 1) {
			seed := random.Uint64()
			f := func(x T) T {
				draw, args := rand.New(rand.NewPCG(seed, 0)), []reflect.Value{reflect.ValueOf(x)}
				for i := 1; i < method.Type.NumIn(); i++ {
					typ, count := method.Type.In(i), 1
					if method.Type.IsVariadic() && i == method.Type.NumIn()-1 {
						typ, count = typ.Elem(), draw.IntN(3)
					}
					for range count {
						choices := []any{draw.IntN(5) - 2, 0.5, x.Cos(), x.Greater(0), x.ArgSort(0), x.Len(0)}
						choices = slices.DeleteFunc(choices, func(v any) bool { return !reflect.TypeOf(v).AssignableTo(typ) })
						if args = append(args, reflect.Zero(typ)); len(choices) > 0 {
							args[len(args)-1] = reflect.ValueOf(choices[draw.IntN(len(choices))])
						}
					}
				}
				return method.Func.Call(args)[0].Interface().(T)
			}
			names := [][]string{{"a"}, {"a", "b"}, {"", "b", "c"}, {"a", "b", "b"}}[seed%4]
			fn, err := graph.Trace(f, graph.Open(tensor.Zeros(3, 3, 3), names...))
			if err != nil {
				continue
			}
			for _, n := range []int{1, 2, 5} {
				shape := tensor.Shape{3, 3, 3}
				for axis, name := range names {
					shape[axis] = map[string]int{"": 3, "a": n, "b": 6 - n, "c": n}[name]
				}
				var got, want T
				x := tensor.Randn(shape...)
				eagerErr, err := tensor.Try(func() { want = f(x) }), tensor.Try(func() { got = fn.Call(x)[0] })
				if err == nil && eagerErr != nil && got.Size() == 0 {
					continue // nothing checks where an empty slice lies
				}
				if (err == nil) != (eagerErr == nil) {
					t.Errorf("%s of %v, open as %q: %v, but eagerly %v", method.Name, shape, names, err, eagerErr)
				} else if err == nil {
					accepted++
					same(t, fmt.Sprint(method.Name, shape, names), got, want, 1e-4)
				}
			}
		}
	}
	if accepted < fewer(2000, 150) {
		t.Errorf("only %d calls took open lengths", accepted)
	}
}

func TestGoCodeCannotSeeAnOpenLength(t *testing.T) {
	x := graph.Open(tensor.Zeros(4, 5, 6), "batch", "time")
	for _, f := range []func(T) T{
		func(x T) T { return x.Reshape(x.Dim(0), -1) },
		func(x T) T { return x.Reshape(x.Shape()...) },
		func(x T) T { return x.Div(x.Size()) },
		func(x T) T { return x.Unstack(1)[0] },
		func(x T) T { return x.Squeeze() },
	} {
		for _, text := range []string{"float32[batch time 6]", "open_test.go, line", "x.Len(axis)"} {
			isError(t, errorOf(graph.Trace(f, x)), status.InvalidArgument, text)
		}
	}
	for text, f := range map[string]func(T) T{
		"shapes [batch time 6] and [5 6] do not broadcast": func(x T) T { return x.Add(tensor.Ones(5, 6)) },
		"has 6*batch*time elements, but shape [4 30]":      func(x T) T { return x.Reshape(4, 30) },
		"time columns against batch rows":                  func(x T) T { return x.Sum(2).MatMul(x.Sum(2)) },
	} {
		isError(t, errorOf(graph.Trace(f, x)), status.InvalidArgument, text)
	}
	var leaked tensor.Length
	fn := must(graph.Trace(func(x T) T {
		leaked = x.Len(1)
		return x.Reshape(-1, x.Dim(2)).Repeat(0, 2)
	}, x))
	prints(t, []any{fn.Outputs()[0].Lengths(), fn.Outputs()[0].Spec(), leaked}, "[[2*batch*time 6] float32[-1 6] time]")
	fails(t, status.InvalidArgument, "open length", func() { leaked.Arange() })
	fails(t, status.InvalidArgument, "Slice", func() { tensor.Ones(3).Slice(0, dims.Named("time"), 1) })
	fails(t, status.FailedPrecondition, "no value outside", func() { tensor.Ones(3).Mul(leaked) })
	fails(t, status.InvalidArgument, `"a b" cannot name`, func() { graph.Open(x, "a b") })
	fails(t, status.InvalidArgument, "too many", func() { graph.Open(floats(1), "a", "b") })
}

func TestCallsCheckOpenLengths(t *testing.T) {
	open := func() T { return graph.Open(tensor.Zeros(4), "n") }
	fn := must(graph.Trace(func(x, y T) T { return x.Add(y).Reshape(-1, 2).Narrow(0, -2, 2) }, open(), open()))
	prints(t, fn.Call(floats(1, 2, 3, 4, 5, 6), tensor.Ones(6)), "[[[4 5]\n [6 7]]]")
	fails(t, status.InvalidArgument, "its lengths are [n], here [4]", func() { fn.Call(tensor.Ones(4), tensor.Ones(1)) })
	fails(t, status.InvalidArgument, "Reshape", func() { fn.Call(tensor.Ones(5), tensor.Ones(5)) })
	fails(t, status.InvalidArgument, "Slice", func() { fn.Call(tensor.Ones(2), tensor.Ones(2)) })

	uneven := parallel.Pack(parallel.Device("CPU:0", "CPU:1"), floats(1), floats(1, 2))
	fails(t, status.InvalidArgument, "needs one length", func() { must(graph.Trace(func(x T) T { return x.Div(x.Len(0)) }, open())).Call(uneven) })

	// A function within another, or within a graph, takes its lengths from that one's.
	outer := must(graph.Trace(func(x T) T { return fn.Call(x.Repeat(0, 2), x.Tile(2))[0] }, open()))
	prints(t, outer.Call(floats(1, 2, 3)), "[[[5 3]\n [5 6]]]")
	g := new(graph.Graph)
	must(0, g.AddFunction(must(graph.Trace(func(x T) T { return x.Tile(2).Div(x.Len(0)) }, open()))))
	for want, length := range map[string]int{"float32[6]": 3, "float32[-1]": -1} {
		prints(t, must(g.Add(graph.NodeDef{Op: "traced", Inputs: outputs{input(g, want, spec(length))}})).Output(0).Spec(), want)
	}
	prints(t, must(outer.Rewrite(nil)).Call(floats(1, 2)), "[[[2 3]\n [3 4]]]")
}

var registerAtLeastTwo = sync.OnceValue(func() error {
	return backend.Register(backend.Def{
		Name: "AtLeastTwo", Inputs: 1,
		Rule:   func(s *backend.Signature) { s.Output(tensor.Float32, tensor.Shape{max(2, s.In[0].Shape[0])}) },
		Kernel: func(_ *backend.Signature, _, out []any) error { clear(out[0].([]float32)); return nil },
	})
})

func TestAUsersShapeRuleIsCheckedAtEachCall(t *testing.T) {
	must(0, registerAtLeastTwo())
	fn := must(graph.TraceBatched(func(x T) T { return ops.Run("AtLeastTwo", nil, x)[0] }, floats(1)))
	prints(t, fn.Call(floats(1)), "[[0 0]]")
	fails(t, status.InvalidArgument, "its shape rule gave float32[2]", func() { fn.Call(floats(1, 2, 3)) })
}

func TestForwardModeWithOpenLengths(t *testing.T) {
	tensor.Seed(1)
	f := evaluated(nn.MultiHeadAttention(4, 2), nn.LSTM(4, 3))
	tangent := func(x T) T {
		_, dy := gradients.JVP(f, x, x.Cos())
		return dy
	}
	fn, x := must(graph.Trace(tangent, graph.Open(tensor.Zeros(2, 2, 4), "batch", "time"))), tensor.Randn(3, 4, 4)
	same(t, "tangent", fn.Call(x)[0], tangent(x), 1e-4)
}

// The file was written when lengths got names, and must be readable for ever.
func TestSavedOpenLengthsAreStillRead(t *testing.T) {
	f := must(graph.Load("testdata/open_lengths.fn"))
	prints(t, []any{f.Outputs()[0].Lengths(), f.Call(floats(1, 2, 3, 4, 5).Unsqueeze(0))}, "[[batch min(4,time/2)] [[[0.2 0.6]]]]")
	good, path := must(os.ReadFile("testdata/open_lengths.fn")), filepath.Join(t.TempDir(), "model")
	for text, edit := range map[string][2]string{
		"is not an integer or an open length": {`"min"`, `"max"`},
		"cannot be divided by 0":              {`"time",2]`, `"time",0]`},
	} {
		contents := bytes.Replace(good, []byte(edit[0]), []byte(edit[1]), 1)
		binary.LittleEndian.PutUint32(contents[12:], crc32.ChecksumIEEE(contents[32:]))
		must(0, os.WriteFile(path, contents, 0o600))
		isError(t, errorOf(graph.Load(path)), status.InvalidArgument, text)
	}
}

func TestATrainingStepWithOpenLengths(t *testing.T) {
	tensor.Seed(1)
	lstm := nn.LSTM(4, 4)
	model := nn.Sequential(nn.Linear(3, 4), nn.BatchNorm(4), nn.Dropout(0.5), lstm, nn.Linear(4, 1))
	opt := optim.Adam(nn.Params(model), 0.01)
	step := func(x T) T { return opt.Minimize(func() T { return model.Forward(x).Square().Mean() }) }
	inputs := []T{tensor.Randn(2, 5, 3), tensor.Randn(1, 2, 3), tensor.Randn(4, 3, 3), tensor.Randn(2, 1, 3)}
	step(inputs[0])
	loaded := reloaded(t, must(graph.Trace(step, graph.Open(inputs[0], "batch", "time"))))
	for i, x := range inputs {
		run := []func(...T) []T{loaded.Call, graph.Compile(loaded.Call)}[i%2]
		same(t, fmt.Sprint("loss ", i), run(x)[0], step(x), 1e-4)
	}
	fails(t, status.InvalidArgument, "do not fit", func() { loaded.Call(tensor.Randn(1, 1, 3)) }) // one value has no variance
}
