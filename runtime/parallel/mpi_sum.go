package parallel

import (
	"fmt"
	"slices"
	"sync"
	"unsafe"

	"github.com/gonabla/gonabla/internal/mpi"
	"github.com/gonabla/gonabla/internal/raw"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// bucketBytes is about how much is summed in one exchange. Small tensors share the cost of
// a message, and no more than this of a GPU's are in host memory at once.
const bucketBytes = 4 << 20

// rankSumOp adds up tensors over the ranks. Its last inputs are witnesses, which have no
// outputs and must be equal on all. Having a Go kernel, it works on host memory, and
// a graph runs it exactly once and in order.
const rankSumOp = "RankSum"

var defineRankSum = sync.OnceValue(func() error {
	return backend.Register(backend.Def{
		Name: rankSumOp, Inputs: backend.Variadic,
		Attrs: []backend.Attr{{Name: "activity", Default: ""}, {Name: "witnesses", Default: 0}},
		Rule: func(s *backend.Signature) {
			count := len(s.In) - s.Op.Int("witnesses")
			if count < 1 || count > len(s.In) {
				s.Failf("needs a tensor to add up")
			}
			for _, spec := range s.In[:count] {
				if spec.DType != s.In[0].DType || !spec.DType.Is(backend.Inexact) || spec.DType != spec.DType.Widened() {
					s.Failf("takes floats of one dtype and 32 bits or more, not %v", spec)
				}
				s.Output(spec.DType, spec.Shape)
			}
		},
		Kernel: runRankSum,
	})
})

// sumOverRanks returns the sum of each tensor, none of which is parallel, over the ranks.
func sumOverRanks(activity string, xs, witnesses []*tensor.Tensor) (sums []*tensor.Tensor) {
	for len(xs) > 0 {
		var bucket []*tensor.Tensor
		first, size := xs[0], 0
		for _, x := range xs {
			size += x.Size() * x.DType().Size()
			if bucket != nil && (size > bucketBytes || x.DType() != first.DType() || x.Device() != first.Device()) {
				break
			}
			bucket = append(bucket, x.As(x.DType().Widened()))
		}
		xs = xs[len(bucket):]
		for _, witness := range witnesses {
			bucket = append(bucket, witness.To(first.Device()))
		}
		for _, sum := range raw.ApplyAll(backend.NewOp(rankSumOp, activity, len(witnesses)), bucket...) {
			sums = append(sums, sum.As(first.DType()))
		}
		witnesses = nil
	}
	return sums
}

func runRankSum(s *backend.Signature, in, out []any) (err error) {
	defer status.Catch(&err)
	agenda := mpi.Agenda{Activity: s.Op.Attr("activity").(string), Facts: fmt.Append(nil, s.In), Fault: differentBatches}
	for _, witness := range in[len(out):] {
		if texts, ok := witness.([]string); ok {
			agenda.Facts = fmt.Append(agenda.Facts, texts)
		} else {
			agenda.Facts = append(agenda.Facts, mpi.Bytes(witness)...)
		}
	}
	world().Meet(meanOp, agenda, func(m mpi.Meeting) {
		if dtype := s.In[0].DType; dtype == tensor.Float32 || dtype == tensor.Complex64 {
			sumTogether[float32](m, in[:len(out)])
		} else {
			sumTogether[float64](m, in[:len(out)])
		}
	})
	copy(out, in)
	return nil
}

// sumTogether adds up slices of floats or of complex numbers in place, in one message.
func sumTogether[F float32 | float64](m mpi.Meeting, data []any) {
	parts := make([][]F, len(data))
	for i := range data {
		bytes := mpi.Bytes(data[i])
		parts[i] = unsafe.Slice((*F)(unsafe.Pointer(unsafe.SliceData(bytes))), len(bytes)/int(unsafe.Sizeof(F(0))))
	}
	if len(parts) == 1 {
		mpi.Sum(m, parts[0])
		return
	}
	all := slices.Concat(parts...)
	mpi.Sum(m, all)
	for _, part := range parts {
		all = all[copy(part, all):]
	}
}
