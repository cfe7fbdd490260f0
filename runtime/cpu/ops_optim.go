package cpu

import (
	"math"
	"slices"

	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/cpu/internal/simd"
)

func init() {
	register("AdamUpdate", optimizer(2, adam[float32], adam[float64]))
	register("SGDUpdate", optimizer(0, sgd[float32], sgd[float64]))
	register("MomentumUpdate", optimizer(1, momentum[float32], momentum[float64]))
	register("RMSPropUpdate", optimizer(2, rmsProp[float32], rmsProp[float64]))
}

// An update is one step of an optimiser on a part of one parameter.
type update[T float] struct {
	op          backend.Op
	rate        float64
	step        int // counted from 1
	param, grad []T
	slots       [3][]T
}

// optimizer returns the kernel of an optimiser's op, given its arithmetic.
func optimizer(slots int, single func(update[float32]), double func(update[float64])) kernel {
	return func(j *job) {
		written := slots + 2
		params := (len(j.In) - 1) / (written + 1)
		j.Launch = &backend.Launch{Op: j.Op, In: slices.Clone(j.In), Cancel: j.Cancel}
		for i := range j.In {
			j.In[i] = j.asReal(j.In[i])
		}
		// Whatever can fail is done before anything is written.
		runs := make([]func(), params)
		for i := range runs {
			if j.In[i*written].DType == backend.Float64 {
				runs[i] = prepareUpdate(j, i*written, slots, params*written+i, double)
			} else {
				runs[i] = prepareUpdate(j, i*written, slots, params*written+i, single)
			}
		}
		for _, run := range runs {
			run()
		}
	}
}

// asReal views complex numbers as pairs of real ones, which is how they are optimised.
func (j *job) asReal(v backend.View) backend.View {
	if !v.DType.Is(backend.Complexes) {
		return v
	}
	v = j.dense(v, v.DType)
	v.DType, v.Shape, v.Offset = v.DType.Real(), backend.Shape{2 * v.Shape.Size()}, 2*v.Offset
	return v
}

func prepareUpdate[T float](j *job, first, slots, grad int, apply func(update[T])) func() {
	whole := update[T]{op: j.Op, rate: input[float64](j, len(j.In)-1)[0], param: updated[T](j, first), grad: input[T](j, grad)}
	for i := range slots {
		whole.slots[i] = updated[T](j, first+1+i)
	}
	steps := updated[int64](j, first+1+slots)
	return func() {
		steps[0]++
		whole.step = int(steps[0])
		parallel(j.Cancel, len(whole.param), 1, func(from, to int) { apply(whole.between(from, to)) })
	}
}

func (u update[T]) between(from, to int) update[T] {
	u.param, u.grad = u.param[from:to], u.grad[from:to]
	for i, slot := range u.slots {
		if slot != nil {
			u.slots[i] = slot[from:to]
		}
	}
	return u
}

func adam[T float](u update[T]) {
	s := simd.AdamStep{
		LearningRate: u.rate, Beta1: u.op.Float("beta1"), Beta2: u.op.Float("beta2"), Epsilon: u.op.Float("epsilon"),
		WeightDecay: u.op.Float("decay"), Decoupled: u.op.Bool("decoupled"), Step: u.step,
	}
	if u, ok := any(&u).(*update[float32]); ok {
		simd.Adam(u.param, u.param, u.grad, u.slots[0], u.slots[1], s)
		return
	}
	m, v := u.slots[0], u.slots[1]
	size := u.rate / (1 - math.Pow(s.Beta1, float64(u.step)))
	correction := math.Sqrt(1 - math.Pow(s.Beta2, float64(u.step)))
	for i, g := range u.grad {
		if s.Decoupled {
			u.param[i] *= T(1 - u.rate*s.WeightDecay)
		} else {
			g = decayed(g, u.param[i], T(s.WeightDecay))
		}
		m[i] += T(1-s.Beta1) * (g - m[i])
		v[i] = T(s.Beta2)*v[i] + T(1-s.Beta2)*g*g
		u.param[i] -= T(size * float64(m[i]) / (math.Sqrt(float64(v[i]))/correction + s.Epsilon))
	}
}

// decayed adds weight decay to a gradient. No decay means none, even of an infinite weight.
func decayed[T float](grad, param, decay T) T {
	if decay == 0 {
		return grad
	}
	return grad + decay*param
}

// eachTile calls f with a tile of the update at a time, whose gradient includes the weight decay.
func (u update[T]) eachTile(f func(part update[T], spare []T)) {
	w, decay, n := newWorkspace(), u.op.Float("decay"), min(tile, len(u.param))
	defer w.release()
	grad, spare := room[T](w, n), room[T](w, n)
	for from := 0; from < len(u.param); from += tile {
		part := u.between(from, min(from+tile, len(u.param)))
		if decay != 0 {
			part.grad = grad[:copy(grad, part.grad)]
			addScaled(part.grad, decay, part.param)
		}
		f(part, spare[:len(part.param)])
	}
}

func sgd[T float](u update[T]) {
	u.eachTile(func(u update[T], _ []T) { addScaled(u.param, -u.rate, u.grad) })
}

func momentum[T float](u update[T]) {
	kept, nesterov := u.op.Float("momentum"), u.op.Bool("nesterov")
	if isSingle[T]() {
		simd.Momentum(singles(u.param), singles(u.grad), singles(u.slots[0]), u.rate, u.op.Float("decay"), kept, nesterov)
		return
	}
	u.eachTile(func(u update[T], step []T) {
		velocity := u.slots[0]
		scale(velocity, kept)
		if addTo(velocity, u.grad); nesterov {
			copy(step, u.grad)
			addScaled(step, kept, velocity)
			velocity = step
		}
		addScaled(u.param, -u.rate, velocity)
	})
}

func rmsProp[T float](u update[T]) {
	kept, alpha, epsilon := u.op.Float("momentum"), u.op.Float("alpha"), u.op.Float("epsilon")
	sqrt, div := loopOf("Sqrt", dtypeOf[T]()), loopOf("Div", dtypeOf[T]())
	u.eachTile(func(u update[T], step []T) {
		square, velocity := u.slots[0], u.slots[1]
		copy(step, u.grad)
		scale(step, 1-alpha)
		scale(square, alpha)
		setMulAdd(square, step, u.grad, square)
		sqrt(pointer(step), pointer(square), nil, nil, len(step))
		setShifted(step, step, -epsilon)
		if div(pointer(step), pointer(u.grad), pointer(step), nil, len(step)); kept != 0 {
			addScaled(step, kept, velocity)
			copy(velocity, step)
		}
		addScaled(u.param, -u.rate, step)
	})
}
