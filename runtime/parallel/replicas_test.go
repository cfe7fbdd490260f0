package parallel_test

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/gonabla/gonabla/gradients"
	"github.com/gonabla/gonabla/gradients/nn"
	"github.com/gonabla/gonabla/gradients/optim"
	"github.com/gonabla/gonabla/runtime/dataio"
	"github.com/gonabla/gonabla/runtime/graph"
	"github.com/gonabla/gonabla/runtime/parallel"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// The tests named TestReplicas run in this process, and TestRanks runs them again under mpirun.
// Each compares replicas with a twin of their model that takes whole batches.

type (
	batchLoss = func(batch []*tensor.Tensor) *tensor.Tensor
	// A meanOf is Replicas.Mean, or whole.
	meanOf = func(batchLoss, ...*tensor.Tensor) *tensor.Tensor
)

func whole(f batchLoss, batch ...*tensor.Tensor) *tensor.Tensor { return f(batch) }

// onEachDevice calls f for an ordinary device, a parallel one and a nested one.
func onEachDevice(t *testing.T, f func(t *testing.T, device tensor.Device)) {
	pair := parallel.Device("CPU:0", "CPU:1")
	for _, device := range []tensor.Device{"CPU:0", pair, parallel.Device(pair, "CPU:2")} {
		t.Run(string(device), func(t *testing.T) { f(t, device) })
	}
}

func needNear(t *testing.T, what string, got, want *tensor.Tensor) {
	t.Helper()
	if got == nil || want == nil {
		if got != want {
			t.Fatalf("%s is %v, want %v", what, got, want)
		}
		return
	}
	near := func(a, b float64) bool { return math.Abs(a-b) <= 2e-5*(1+math.Abs(b)) }
	if got.DType() != want.DType() || !got.Shape().Equal(want.Shape()) || !slices.EqualFunc(got.Float64s(), want.Float64s(), near) {
		t.Fatalf("%s is\n%+v\nwant\n%+v", what, got, want)
	}
}

func needRefusal(t *testing.T, text string, f func()) {
	t.Helper()
	if err := tensor.Try(f); err == nil || !strings.Contains(err.Error(), text) {
		t.Fatalf("the error is %v, want one with %q", err, text)
	}
}

func classifier() nn.Layer { return nn.Sequential(nn.Linear(5, 8), nn.Tanh(), nn.Linear(8, 3)) }

func crossEntropy(model nn.Layer, options ...nn.Option) batchLoss {
	return func(b []*tensor.Tensor) *tensor.Tensor { return nn.CrossEntropy(model.Forward(b[0]), b[1], options...) }
}

type trainingStep = func(x, y *tensor.Tensor) *tensor.Tensor

var trainingSteps = map[string]func(nn.Layer, *optim.Optimizer, meanOf) trainingStep{
	"Minimize": func(model nn.Layer, opt *optim.Optimizer, mean meanOf) trainingStep {
		return func(x, y *tensor.Tensor) *tensor.Tensor {
			return opt.Minimize(func() *tensor.Tensor { return mean(crossEntropy(model), x, y) })
		}
	},
	"Accumulate": func(model nn.Layer, opt *optim.Optimizer, mean meanOf) trainingStep {
		return func(x, y *tensor.Tensor) *tensor.Tensor {
			return opt.Accumulate(2, func(part int) *tensor.Tensor { return mean(crossEntropy(model), x.Add(part), y) })
		}
	},
	"a penalty outside": func(model nn.Layer, opt *optim.Optimizer, mean meanOf) trainingStep {
		return func(x, y *tensor.Tensor) *tensor.Tensor {
			return opt.Minimize(func() *tensor.Tensor {
				return mean(crossEntropy(model), x, y).Square().Add(opt.Params()[0].Square().Mean())
			})
		}
	},
	// Some replicas have only ignored labels, and the last row never is one.
	"weighted labels": func(model nn.Layer, opt *optim.Optimizer, mean meanOf) trainingStep {
		weights := tensor.Of([]float32{1, 5, 0.25})
		return func(x, y *tensor.Tensor) *tensor.Tensor {
			y = tensor.Where(tensor.Arange(y.Dim(0)).Less(y.Dim(0)/2), -1, y)
			loss := gradients.RecomputeN(func(b ...*tensor.Tensor) []*tensor.Tensor {
				return []*tensor.Tensor{crossEntropy(model, nn.ClassWeights(weights), nn.IgnoreLabel(-1))(b)}
			})
			return opt.Minimize(func() *tensor.Tensor {
				return mean(func(b []*tensor.Tensor) *tensor.Tensor { return loss(b...)[0] }, x, y)
			})
		}
	},
}

func TestReplicasReachTheWeightsOfOneModel(t *testing.T) {
	for _, name := range []string{"Minimize", "Accumulate", "a penalty outside", "weighted labels"} {
		for _, compiled := range []bool{false, true} {
			t.Run(name+map[bool]string{true: ", compiled"}[compiled], func(t *testing.T) {
				onEachDevice(t, func(t *testing.T, device tensor.Device) {
					train := func(replicated bool) (values []*tensor.Tensor) {
						tensor.Seed(1)
						x, y := tensor.Randn(25, 5), tensor.RandInt(3, 25)
						if replicated && parallel.Rank() > 0 {
							tensor.Seed(uint64(100 + parallel.Rank())) // which NewReplicas must make up for
						}
						model, mean := classifier(), whole
						opt := optim.SGD(nn.Params(model), 0.3, optim.Momentum(0.5), optim.ClipNorm(0.4))
						opt.Minimize(func() *tensor.Tensor { return model.Forward(tensor.Randn(2, 5)).Mean() })
						if replicated {
							nn.To(model, device)
							mean = parallel.NewReplicas(model, opt).Mean
						}
						step := trainingSteps[name](model, opt, mean)
						if compiled && replicated {
							step = graph.Compile(step)
						}
						for _, size := range []int{12, 11, 9} { // the last batches have 1, 3 and 7 rows
							for batch := range dataio.Batches(size, x, y) {
								values = append(values, step(batch[0], batch[1]))
							}
						}
						return append(values, opt.Params()...)
					}
					want := train(false)
					for i, got := range train(true) {
						needNear(t, "a loss or a parameter", got, want[i])
					}
				})
			})
		}
	}
}

func TestReplicasEachTakeTheirShare(t *testing.T) {
	onEachDevice(t, func(t *testing.T, device tensor.Device) {
		v := tensor.Variable(tensor.Zeros().To(device))
		replicas, count := parallel.NewReplicas(v), parallel.Size()*parallel.Gather(v, 0).Size()
		got := replicas.Mean(func(b []*tensor.Tensor) *tensor.Tensor {
			if b[0].Dim(0) != 24/count {
				t.Errorf("one of %d replicas has %d rows of 24", count, b[0].Dim(0))
			}
			return b[0].Mean()
		}, tensor.Arange(24))
		needNear(t, "the mean", got, tensor.Full(11.5))
	})
}

func TestReplicasWithAParameterThatSomeDoNotUse(t *testing.T) {
	for _, compiled := range []bool{false, true} {
		last, unused := tensor.Variable(tensor.Full(1.0)), tensor.Variable(tensor.Full(1.0))
		opt := optim.SGD([]*tensor.Tensor{last, unused}, 1, optim.WeightDecay(0.5))
		replicas := parallel.NewReplicas(opt)
		step := func(x *tensor.Tensor) *tensor.Tensor {
			return opt.Minimize(func() *tensor.Tensor {
				return replicas.Mean(func(b []*tensor.Tensor) *tensor.Tensor {
					if parallel.Rank() < parallel.Size()-1 {
						return b[0].Mean()
					}
					return b[0].Mul(last).Mean()
				}, x)
			})
		}
		if compiled {
			step = graph.Compile(step)
		}
		want := 1.0
		for range 2 {
			step(tensor.Ones(4))
			want -= 1/float64(parallel.Size()) + want/2
		}
		needNear(t, "the parameter of the last rank", last, tensor.Full(want))
		needNear(t, "the parameter of no rank", unused, tensor.Full(1.0))
	}
}

func TestReplicasDifferentiateLikeAnyFunction(t *testing.T) {
	onEachDevice(t, func(t *testing.T, device tensor.Device) {
		derivatives := func(replicated bool) []*tensor.Tensor {
			tensor.Seed(2)
			x, mean := tensor.Randn(7, 3).As(tensor.Float64), whole
			w, scale := tensor.Variable(tensor.Randn(3)), tensor.Variable(tensor.Randn().As(tensor.Float64))
			if replicated {
				x = x.To(device)
				nn.To([]*tensor.Tensor{w, scale}, device)
				mean = parallel.NewReplicas(w, scale).Mean
			}
			f := func(x *tensor.Tensor) *tensor.Tensor {
				captured := scale.Exp()
				return mean(func(b []*tensor.Tensor) *tensor.Tensor { return b[0].Mul(w).Mul(captured).Sin().Mean() }, x).Square()
			}
			_, first := gradients.ValueAndGrad(func() *tensor.Tensor { return f(x) }, w, scale)
			_, second := gradients.ValueAndGrad(func() *tensor.Tensor { return gradients.Grad(f)(x).Square().Sum() }, w, scale)
			_, forward := gradients.JVP(f, x, x)
			return slices.Concat(first, second, []*tensor.Tensor{gradients.Grad(f)(x), forward})
		}
		want := derivatives(false)
		for i, got := range derivatives(true) {
			needNear(t, "a derivative", got, want[i])
		}
	})
}

func TestReplicasAverageLargeGradientsOfEveryDType(t *testing.T) {
	var params []*tensor.Tensor
	for _, size := range []int{3, 1 << 19, 1<<19 + 1, 1<<20 + 5, 0, 2} {
		params = append(params, tensor.Variable(tensor.Zeros(size)))
	}
	for _, dtype := range []tensor.DType{tensor.Float64, tensor.BFloat16, tensor.Float16, tensor.Complex64, tensor.Complex128} {
		params = append(params, tensor.Variable(tensor.Zeros(3).As(dtype)))
	}
	replicas := parallel.NewReplicas(params)
	_, grads := gradients.ValueAndGrad(func() *tensor.Tensor {
		return replicas.Mean(func(b []*tensor.Tensor) *tensor.Tensor {
			total := tensor.Zeros()
			for i, param := range params {
				total = total.Add(param.Sum().Real().As(tensor.Float32).Mul(i + 1))
			}
			return total.Mul(b[0].Mean())
		}, tensor.Of([]float32{0, 1, 2, 5}))
	}, params...)
	for i, grad := range grads {
		if grad.DType() != params[i].DType() || grad.NotEqual(2*(i+1)).Sum().Item() != 0 {
			t.Errorf("gradient %d is %+v, want all %d", i, grad, 2*(i+1))
		}
	}
}

func TestReplicasDropDifferentValuesAndShuffleAlike(t *testing.T) {
	onEachDevice(t, func(t *testing.T, device tensor.Device) {
		const width = 512
		w, dropout := tensor.Variable(tensor.Ones(width).To(device)), nn.Dropout(0.5)
		replicas, count := parallel.NewReplicas(w), parallel.Size()*parallel.Gather(w, 0).Size()/width
		// The loss is linear in w, so its gradient is the mean of the masks if that is the forward pass's.
		step := func(x *tensor.Tensor) (loss, masks *tensor.Tensor) {
			loss, grads := gradients.ValueAndGrad(func() *tensor.Tensor {
				return replicas.Mean(func(b []*tensor.Tensor) *tensor.Tensor {
					return gradients.Recompute(func(x *tensor.Tensor) *tensor.Tensor { return dropout.Forward(x.Mul(w)) })(b[0]).Sum(1).Mean()
				}, x)
			}, w)
			return loss, grads[0]
		}
		var runs [][]float32
		for _, step := range []func(*tensor.Tensor) (_, _ *tensor.Tensor){step, graph.Compile(step)} {
			tensor.Seed(3)
			for range 2 {
				loss, masks := step(tensor.Ones(count, width))
				needNear(t, "the sum of the masks", masks.Sum(), loss)
				if levels := slices.Compact(slices.Sorted(slices.Values(masks.Mul(count).Round().Ints()))); len(levels) <= min(count, 4) {
					t.Errorf("the masks of %d replicas add up to only %v", count, levels)
				}
				runs = append(runs, masks.Float32s())
				order := tensor.Perm(1000).As(tensor.Float32).Reshape(1, -1)
				replicas.Mean(func(b []*tensor.Tensor) *tensor.Tensor { return b[0].Mean() }, order) // refused if the ranks' differ
			}
		}
		if slices.Equal(runs[0], runs[1]) || !slices.Equal(runs[0], runs[2]) || !slices.Equal(runs[1], runs[3]) {
			t.Error("the masks must change with each step, and follow from the seed")
		}
	})
}

func TestReplicasNormaliseByTheWholeBatch(t *testing.T) {
	for _, way := range []string{"eager", "compiled", "recomputed"} {
		t.Run(way, func(t *testing.T) {
			onEachDevice(t, func(t *testing.T, device tensor.Device) {
				train := func(replicated bool) (values []*tensor.Tensor) {
					tensor.Seed(4)
					norm, mean := nn.BatchNorm(4), whole
					model := nn.Sequential(nn.Linear(5, 4), norm, nn.Tanh(), nn.Linear(4, 3))
					opt := optim.SGD(nn.Params(model), 0.1)
					if replicated {
						nn.To(model, device)
						mean = parallel.NewReplicas(model, opt).Mean
					}
					forward := model.Forward
					if way == "recomputed" {
						forward = gradients.Recompute(forward)
					}
					step := func(x, y *tensor.Tensor) *tensor.Tensor {
						return opt.Minimize(func() *tensor.Tensor {
							return mean(func(b []*tensor.Tensor) *tensor.Tensor { return nn.CrossEntropy(forward(b[0]), b[1]) }, x, y)
						})
					}
					if way == "compiled" {
						step = graph.Compile(step)
					}
					for _, rows := range []int{24, 24, 7, 4, 3} { // which leaves some replicas with one row, and some with none
						values = append(values, step(tensor.Randn(rows, 5).Add(1), tensor.RandInt(3, rows)))
					}
					return slices.Concat(values, opt.Params(), []*tensor.Tensor{norm.RunningMean, norm.RunningVar})
				}
				want := train(false)
				for i, got := range train(true) {
					needNear(t, "a loss, a parameter or a running statistic", got, want[i])
				}
			})
		})
	}
}

func TestReplicasRefuseMisuse(t *testing.T) {
	v, stranger := tensor.Variable(tensor.Ones().To(parallel.Device("CPU:0", "CPU:1"))), tensor.Variable(tensor.Ones())
	replicas, x := parallel.NewReplicas(v), tensor.Ones(8)
	first := func(b []*tensor.Tensor) *tensor.Tensor { return b[0] }
	needRefusal(t, "no variables", func() { parallel.NewReplicas(nn.ReLU()) })
	needRefusal(t, "not a variable", func() { parallel.NewReplicas(x) })
	needRefusal(t, "not a model", func() { parallel.NewReplicas(3) })
	needRefusal(t, "needs a function", func() { replicas.Mean(nil, x) })
	needRefusal(t, "no batch", func() { replicas.Mean(first) })
	needRefusal(t, "no rows", func() { replicas.Mean(first, tensor.Ones(0, 2)) })
	needRefusal(t, "number of rows", func() { replicas.Mean(first, x, tensor.Ones(7)) })
	needRefusal(t, "one float", func() { replicas.Mean(first, tensor.Ones(8, 2)) })
	needRefusal(t, "shared already", func() {
		replicas.Mean(func(b []*tensor.Tensor) *tensor.Tensor { return replicas.Mean(first, b...) }, x)
	})
	needRefusal(t, "trains a variable", func() {
		gradients.ValueAndGrad(func() *tensor.Tensor {
			return replicas.Mean(func(b []*tensor.Tensor) *tensor.Tensor { return b[0].Mul(stranger).Mean() }, x)
		}, stranger)
	})
	needRefusal(t, "changes a variable", func() {
		replicas.Mean(func(b []*tensor.Tensor) *tensor.Tensor { stranger.AssignAdd(1); return b[0].Mean() }, x)
	})
	if parallel.Size() == 1 {
		return
	}
	mean := func(b []*tensor.Tensor) *tensor.Tensor { return b[0].Mean() }
	needRefusal(t, "different batches", func() { replicas.Mean(mean, x.Add(parallel.Rank())) })
	needRefusal(t, "different lengths", func() { replicas.Mean(mean, tensor.Ones(8+parallel.Rank())) })
	needRefusal(t, "rank 0 is averaging the results of Replicas.Mean, but rank 1 is at its end", func() {
		if parallel.Rank() == 0 {
			replicas.Mean(mean, x)
		}
		parallel.Finish()
	})
	needRefusal(t, "models or optimisers differ", func() { parallel.NewReplicas(nn.Linear(2, 2+parallel.Rank())) })
	needNear(t, "the mean after these errors", replicas.Mean(mean, x), tensor.Ones())
}
