//go:build linux && !nogpu

package gpu_test

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/gonabla/gonabla/gpu"
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/internal/testkit/opsample"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/tensor"
)

type T = *tensor.Tensor

// The op table's samples are tiny. These calls are large or odd enough to need
// several blocks, passes, tiles and turns of a kernel's loop. Each is made on the
// CPU and on the GPU, by a maker that gives both the same values.
type maker struct {
	device  tensor.Device
	dtype   tensor.DType
	random  *rand.Rand
	results []T
	calls   []string
}

func (m *maker) from(dtype tensor.DType, shape []int, random func() float64) T {
	values := make([]float64, tensor.Shape(shape).Size())
	for i := range values {
		values[i] = random()
	}
	return tensor.Of(values).As(dtype).Reshape(shape...).To(m.device)
}

func (m *maker) values(shape ...int) T {
	return m.from(m.dtype, shape, func() float64 { return 2*m.random.Float64() - 1 })
}

// shifted returns a dense view that starts one element into its buffer, and so is not aligned.
func (m *maker) shifted(shape ...int) T {
	n := tensor.Shape(shape).Size()
	return m.values(n+1).Slice(0, 1, n+1).Reshape(shape...)
}

func (m *maker) among(choices []float64, shape ...int) T {
	return m.from(m.dtype, shape, func() float64 { return choices[m.random.IntN(len(choices))] })
}

func (m *maker) integers(low, high int, shape ...int) T {
	return m.from(tensor.Int64, shape, func() float64 { return float64(low + m.random.IntN(high-low)) })
}

// call takes an op's inputs and attributes, each in their order.
func (m *maker) call(name string, args ...any) []T {
	var inputs []T
	var attrs []any
	for _, arg := range args {
		if x, ok := arg.(T); ok {
			inputs = append(inputs, x)
		} else {
			attrs = append(attrs, arg)
		}
	}
	op := backend.NewOp(name, attrs...)
	outputs := raw.ApplyAll(op, inputs...)
	m.keep(fmt.Sprint(op, " of ", inputs[0].Shape()), outputs...)
	return outputs
}

func (m *maker) keep(call string, results ...T) {
	for _, x := range results {
		m.results, m.calls = append(m.results, x), append(m.calls, call)
	}
}

var (
	inf      = math.Inf(1)
	extremes = []float64{0, math.Copysign(0, -1), 1, -1, 2, -2.5, 0.5, 1e-40, -1e30, 65520, 3e-6, inf, -inf, math.NaN()}
)

var families = map[string]func(*maker){
	"elementwise": func(m *maker) {
		x := m.values(300, 256)
		m.keep("packed", x.Add(m.values(256)), x.Mul(2), x.Slice(1, 4, 132).Neg(), x.Less(m.values(300, 256)))
		m.keep("unaligned", x.Slice(1, 1, 129).Neg(), x.Add(m.values(300, 1)), x.Transpose(0, 1).Neg())
		flat := m.values(5003)
		m.keep("with a tail", flat.Neg(), flat.Mul(m.values()), flat.Slice(0, 8, 5003).Add(flat.Slice(0, 0, 4995)), flat.As(tensor.Float16), flat.Less(0).Not())
		m.keep("off a pack", flat.Slice(0, 1, 5003).Neg(), flat.Slice(0, 2, 5002).Add(flat.Slice(0, 0, 5000)), m.values(700, 8).Sub(m.values(700, 1)))
		m.keep("many packed axes", m.values(2, 2, 2, 2, 2, 2, 2, 32).Permute(6, 5, 4, 3, 2, 1, 0, 7).Neg())
		m.keep("many axes", m.values(2, 3, 2, 3, 2, 2, 3, 2, 2).Permute(8, 7, 6, 5, 4, 3, 2, 1, 0).Neg())
		m.call("Concat", x, m.values(128, 300).Transpose(0, 1), x, 1)
		turned := func() T { return m.values(3, 1, 50, 32).Permute(2, 1, 0, 3) }
		m.call("Concat", turned(), turned(), turned(), m.values(50, 2, 3, 32), m.shifted(50, 2, 3, 32), 1)
		m.call("Concat", flat, flat, m.values(1).BroadcastTo(4096), m.values(1).BroadcastTo(4096), m.values(0), m.values(0), 0)
		m.keep("more parts than a launch takes", tensor.Stack(1, m.values(70, 3).Unstack(0)...))
		m.call("Unslice", x, 0, 700, -2, 701)
		m.call("Unslice", m.values(5, 3, 16), 1, 2, 1, 7)
		m.call("Unslice", m.shifted(3, 16), 0, 4, 1, 7)
	},
	"extremes": func(m *maker) {
		x := tensor.Of(extremes).As(m.dtype).To(m.device)
		for _, def := range backend.Defs() {
			// The library's functions are compared on ordinary values only.
			if slices.Contains([]string{"Sign", "Abs", "Round", "Sqrt", "Exp", "Log", "Tanh", "Sigmoid", "GELU", "ReLU", "IsNaN", "IsInf"}, def.Name) {
				m.call(def.Name, x, m.dtype)
			} else if slices.Contains([]string{"Maximum", "Minimum", "Div", "Mod", "FloorDiv", "LessEqual", "LogAddExp", "Sub"}, def.Name) {
				m.call(def.Name, x.Reshape(-1, 1), x, m.dtype)
			}
		}
		m.keep("casts", x.As(tensor.Float16), x.As(tensor.BFloat16), x.As(tensor.Bool))
		whole := tensor.Of([]int64{math.MinInt64, -7, -1, 1, 2, math.MaxInt64}).To(m.device)
		for _, name := range []string{"FloorDiv", "Mod", "Pow", "Mul", "Sub"} {
			m.call(name, whole.Reshape(-1, 1), whole, tensor.Int64)
		}
		for _, name := range []string{"ArgMax", "ArgMin", "Softmax", "CumSum"} {
			m.call(name, m.among(extremes[2:], 40, 5))
		}
		m.call("Max", m.among(extremes, 40, 5), []int{1})
		m.call("MaxPool", m.among(extremes, 2, 6, 6, 3), []int{1, 1}, []int{2, 0, 0, 2}, []int{1, 1}, []int{2, 2})
		m.call("ArgSort", m.among(extremes, 3, 70), true, 70)
		for _, size := range []float64{1e30, 3e38, 1e-30} {
			m.call("Normalize", m.values(3, 50).Mul(size), m.values(50), 1e-5, true)
			m.call("Normalize", m.values(3, 48).Mul(size), m.values(48), 0.0, false)
			m.call("Normalize", m.among([]float64{size}, 3, 48), m.values(48), 1e-5, true)
			m.call("NormalizeGrad", m.among([]float64{size}, 3, 48), m.values(48), m.values(3, 48).Mul(1e-2), 1e-5, true)
		}
		m.call("Normalize", m.values(3, 48).Add(1e6), m.values(48), 1e-5, true)
		m.call("Normalize", m.among(extremes[6:], 20, 8), m.values(8), 1e-5, true)
		// Whole chunks of these rows are masked.
		masked := tensor.Concat(1, m.among([]float64{-inf}, 2, 9000), m.values(2, 3), m.among([]float64{-inf}, 2, 4000))
		m.call("Softmax", masked)
		m.call("LogSoftmax", masked)
		m.call("ArgSort", m.among(extremes, 2, 3000), false, 9)
		m.call("ArgSort", m.among([]float64{math.NaN()}, 2, 3001), false, 9)
	},
	"reductions": func(m *maker) {
		for _, name := range []string{"Mean", "Max"} {
			m.call(name, m.values(70001), []int{0})
			m.call(name, m.values(2, 9000, 3), []int{1})
			m.call(name, m.values(700, 70), []int{0})
			m.call(name, m.values(5, 6, 7, 8), []int{0, 2})
			m.call(name, m.values(9000, 3), []int{1})
			m.call(name, m.values(2, 1100, 72), []int{1})
			m.call(name, m.shifted(90, 16), []int{0})
			m.call(name, m.shifted(3, 1001), []int{1})
			m.call(name, m.values(3, 1001), []int{1})
		}
		m.call("Sum", m.integers(-9, 9, 3, 20000), []int{1})
		m.call("Sum", m.values(3, 0, 2), []int{1})
		for _, shape := range [][]int{{35, 1030}, {300, 9}, {9, 72}, {60, 384}, {3, 4096}, {2, 12301}} {
			m.call("ArgMin", m.among([]float64{1, 2, 3}, shape...))
			for _, name := range []string{"CumSum", "Softmax", "LogSoftmax"} {
				m.call(name, m.values(shape...))
			}
			m.call("CrossEntropy", m.values(shape...), m.integers(0, shape[1], shape[0]))
			m.call("Normalize", m.values(shape...).Add(100), m.values(shape[1]), m.values(shape[1]))
			m.call("NormalizeGrad", m.values(shape...), m.values(shape[1]), m.values(shape...))
		}
		m.call("ArgMax", m.values(3, 9001))
		m.call("ArgMin", m.shifted(5, 24))
		m.call("Softmax", m.shifted(5, 24))
		m.call("CrossEntropy", m.shifted(5, 24), m.integers(0, 24, 5))
		for odd := range 3 {
			in := []any{m.values(5, 24), m.values(24), m.values(24), m.values(5, 24)}
			in[odd], in[odd+odd/2] = m.shifted(in[odd].(T).Shape()...), m.shifted(in[odd+odd/2].(T).Shape()...)
			m.call("Normalize", in[:3]...)
			m.call("NormalizeGrad", in[0], in[1], in[3])
		}
	},
	"indices": func(m *maker) {
		m.call("Take", m.values(3, 50, 40), m.integers(-50, 50, 9, 11), 1)
		m.call("Take", m.shifted(50, 40), m.integers(-50, 50, 9), 0)
		cache := tensor.Variable(m.values(3, 50, 40))
		m.call("AssignAt", cache, tensor.Of([]int{7, -1, 0}).To(m.device), m.values(3, 3, 40), 1)
		m.keep("AssignAt", cache)
		m.call("Untake", m.values(2, 1100, 7), m.integers(-40, 40, 1100), 1, 700)
		m.call("ArgSort", m.values(2, 2500), false, 2500)
		m.call("ArgSort", m.integers(-5, 5, 700, 20), true, 3)
		m.call("ArgSort", m.values(3, 1), false, 1)
		m.call("ArgSort", m.integers(-900, 900, 2, 5001), true, 16) // in two rounds and a final
		m.call("ArgSort", m.values(17000), true, 300)               // in groups longer than a tile
	},
	"products": func(m *maker) {
		a, b := m.values(2, 3, 9, 7), m.values(7, 5)
		m.call("MatMul", a, b)
		m.call("MatMul", a.Transpose(2, 3), a)
		m.call("MatMul", a.Transpose(0, 1), m.values(3, 1, 5, 7).Transpose(2, 3))
		m.call("MatMul", a.Slice(2, 1, 6).Slice(3, 2, 5), b.Slice(0, 1, 4))
		m.call("MatMul", m.values(1, 7).BroadcastTo(4, 7), m.values(7, 1))
		m.call("MatMul", m.values(4, 1), m.values(6, 1).Transpose(0, 1))
		m.call("MatMul", m.integers(-9, 9, 2, 30, 70).Transpose(1, 2), m.integers(-9, 9, 30, 80))
	},
	"windows": func(m *maker) {
		stride, padding, dilation := []int{2, 1}, []int{1, 2, 0, 3}, []int{1, 2}
		x, weight := m.values(3, 11, 9, 6), m.values(4, 3, 2, 3)
		y := m.values(m.call("Conv", x, weight, m.values(4), stride, padding, dilation, 2)[0].Shape()...)
		m.call("ConvTranspose", y, weight, stride, padding, dilation, 2, []int{11, 9})
		m.call("ConvWeightGrad", x, y, stride, padding, dilation, 2, []int{3, 2})
		for _, x := range []T{m.values(5, 3, 2, 16), m.shifted(5, 3, 2, 16)} { // in packs, with whole images in a tile
			weight := m.values(4, 3, 2, 8)
			y := m.values(m.call("Conv", x, weight, stride, padding, dilation, 2)[0].Shape()...)
			m.call("ConvTranspose", y, weight, stride, padding, dilation, 2, []int{3, 2})
		}
		for _, c := range []struct{ stride, padding []int }{{[]int{1, 1}, []int{0, 0, 0, 0}}, {[]int{2, 1}, []int{0, 0, 0, 0}}, {[]int{2, 1}, []int{5, 5, 0, 0}}} {
			weight := m.values(4, 1, 1, 3)
			y := m.values(m.call("Conv", x, weight, m.values(4), c.stride, c.padding, dilation, 2)[0].Shape()...)
			m.call("ConvTranspose", y, weight, c.stride, c.padding, dilation, 2, []int{11, 9})
			m.call("ConvWeightGrad", x, y, c.stride, c.padding, dilation, 2, []int{1, 1})
		}
		pooled := m.call("MaxPool", x, stride, padding, dilation, []int{3, 2})
		m.call("MaxPoolGrad", pooled[0], pooled[1], stride, padding, dilation, []int{3, 2}, []int{11, 9})
		m.call("AvgPoolGrad", m.call("AvgPool", x, stride, padding, dilation, []int{3, 2})[0], stride, padding, dilation, []int{3, 2}, []int{11, 9})
	},
	"attention": func(m *maker) {
		for _, c := range []struct {
			heads, queries, keys, width, values int
			causal, masked                      bool
		}{
			{6, 35, 35, 8, 8, true, false}, {1, 18, 50, 130, 140, true, true}, {2, 40, 19, 5, 3, true, false}, {2, 17, 33, 17, 4, false, true},
			{3, 45, 30, 4, 4, false, true}, {1, 2, 3100, 2, 2, true, false}, {1, 2, 4200, 2, 2, true, true},
			{2, 3, 0, 2, 2, false, false}, {2, 0, 3, 2, 2, false, false}, {2, 3, 3, 0, 2, true, false}, {2, 3, 3, 2, 0, true, false},
		} {
			rows := func(n, width int) T { return m.values(2, n, c.heads, width).Transpose(1, 2) }
			in, rest := []any{rows(c.queries, c.width), rows(c.keys, c.width), rows(c.keys, c.values)}, []any{0.3, c.causal}
			if c.masked {
				rest = append(rest, m.integers(0, 2, c.queries, c.keys).As(tensor.Bool).BroadcastTo(2, c.heads, c.queries, c.keys))
			}
			logSums := m.call("Attention", append(in, rest...)...)[1]
			m.call("AttentionGrad", append(append(in, rows(c.queries, c.values), logSums, m.values(2, c.heads, c.queries).As(tensor.Float64)), rest...)...)
		}
		qkv := m.values(2, 21, 3, 2, 8).Permute(2, 0, 3, 1, 4)
		for _, order := range [][3]int{{0, 1, 2}, {2, 1, 0}, {1, 1, 1}, {0, 2, 1}} {
			m.call("Attention", qkv.At(order[0]), qkv.At(order[1]), qkv.At(order[2]), 0.3, true)
		}
		columns := func() T { return m.values(2, 2, 5, 43).Transpose(2, 3) } // which cuBLAS reads in place
		q, k, v := columns(), columns(), m.values(1, 1, 43, 5).BroadcastTo(2, 2, 43, 5)
		m.call("AttentionGrad", q, k, v, columns(), m.call("Attention", q, k, v, 0.3, true)[1], m.values(2, 2, 43).As(tensor.Float64), 0.3, true)
	},
	"random": func(m *maker) {
		state := tensor.Variable(tensor.Of([]uint64{7, 1<<32 - 100}).To(m.device))
		m.call("RandomUniform", state, []int{40001}, m.dtype)
		m.call("RandomNormal", state, []int{1001}, m.dtype)
		m.call("RandomInt", state, []int{1001}, 1<<40)
		m.keep("the state", state.Add(0))
	},
	"optimiser": func(m *maker) {
		var written, grads []T
		for i := range 70 {
			n := map[int]int{3: 9000, 4: 0}[i] + i%2
			slot := func() T { return tensor.Variable(m.values(n).Abs().As(m.dtype.Widened())) }
			written = append(written, tensor.Variable(m.values(n)), slot(), slot(), tensor.Variable(m.integers(0, 9)))
			grads = append(grads, m.values(n))
		}
		for _, decoupled := range []bool{true, false} {
			raw.ApplyAll(backend.NewOp("AdamUpdate", 0.8, 0.9, 1e-3, 0.1, decoupled), slices.Concat(written, grads, []T{tensor.Of([]float64{0.1}).Reshape()})...)
		}
		m.keep("AdamUpdate", written...)
	},
}

func dtypesToTry() []tensor.DType {
	if testing.Short() {
		return []tensor.DType{tensor.Float32}
	}
	return []tensor.DType{tensor.Float32, tensor.Float64, tensor.BFloat16}
}

func callFamily(name string, device tensor.Device, dtype tensor.DType) *maker {
	m := &maker{device: device, dtype: dtype, random: rand.New(rand.NewPCG(1, 2))}
	families[name](m)
	return m
}

func dryRunFamilies(t *testing.T) {
	gpu.DryRun(t, func() {
		for _, name := range slices.Sorted(maps.Keys(families)) {
			for _, dtype := range dtypesToTry() {
				callFamily(name, "GPU:0", dtype)
			}
		}
	})
}

func compareFamily(t *testing.T, name string, device tensor.Device, dtype tensor.DType) {
	got, want := callFamily(name, device, dtype), callFamily(name, "CPU:0", dtype)
	for i, x := range got.results {
		tolerance := max(opsample.Tolerance(x.DType()), opsample.Tolerance(dtype.Widened()))
		data := func(x T) any { return raw.Inner(x.As(x.DType()).To("CPU:0")).Read("test", nil) }
		if diff := opsample.Diff(x.DType(), data(x), data(want.results[i]), tolerance); diff != "" || x.Device() != device {
			t.Errorf("%s in %v, on %s: %s", got.calls[i], dtype, x.Device(), diff)
		}
	}
}

func TestLargeAndOddShapes(t *testing.T) {
	gpu.Slow(t)
	gpu.Open(t, "GPU:0")
	gpu.UseSmallBlocks(t)
	dryRunFamilies(t)
	for name := range families {
		t.Run(name, func(t *testing.T) {
			for _, dtype := range dtypesToTry() {
				compareFamily(t, name, "GPU:0", dtype)
			}
		})
	}
}

func TestWindowsWithWideIndices(t *testing.T) {
	gpu.Slow(t)
	gpu.Open(t, "GPU:0")
	gpu.UseSmallBlocks(t)
	gpu.UseWideIndices(t)
	compareFamily(t, "windows", "GPU:0", tensor.Float32)
}

// The stand-in's second device cannot multiply bfloat16.
func TestProductsOnAnOlderDevice(t *testing.T) {
	gpu.Slow(t)
	gpu.Open(t, "GPU:1")
	compareFamily(t, "products", "GPU:1", tensor.BFloat16)
	compareFamily(t, "windows", "GPU:1", tensor.BFloat16)
	compareFamily(t, "attention", "GPU:1", tensor.BFloat16)
}

func TestNVRTCCompilesEveryKernel(t *testing.T) {
	gpu.StandIn(t)
	gpu.Sampled(t)
	dryRunFamilies(t)
	gpu.UseWideIndices(t)
	gpu.DryRun(t, func() { callFamily("windows", "GPU:0", tensor.Float32) })
	gpu.CompileLoaded(t)
}
