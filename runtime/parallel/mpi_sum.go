package parallel

import (
	"fmt"
	"reflect"
	"sync"
	"unsafe"

	"github.com/gonabla/gonabla/internal/base/lists"
	"github.com/gonabla/gonabla/internal/core/devices"
	"github.com/gonabla/gonabla/internal/core/eager"
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/internal/system/mpi"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// bucketBytes is about how much is summed in one exchange. Small tensors share the cost of
// a message, and no more than this of a GPU's are in host memory at once.
const bucketBytes = 4 << 20

// rankSumOp adds up tensors over the ranks. Its last inputs are witnesses, which have no
// outputs and must be equal on all. It works in host memory, and a graph
// runs it exactly once and in order.
const rankSumOp = "RankSum"

var defineRankSum = sync.OnceValue(func() error {
	return eager.RegisterHostOp(backend.Def{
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
	}, runRankSum)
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
		for _, sum := range raw.ApplyAll(backend.NewOp(rankSumOp, activity, len(witnesses)), append(bucket, witnesses...)...) {
			sums = append(sums, sum.As(first.DType()))
		}
		witnesses = nil
	}
	return sums
}

// staging is the host memory that a bucket is summed in. Fresh memory would cost more than the exchange.
var staging struct {
	sync.Mutex
	words []float64
}

func runRankSum(s *backend.Signature, device *devices.Device, inputs []*eager.Tensor) (sums []*eager.Tensor) {
	collective := mpi.Collective{Activity: s.Op.Attr("activity").(string), Signature: fmt.Append(nil, s.In), Mismatch: differentBatches}
	for _, witness := range inputs[len(s.Out):] {
		if data := witness.Read(meanOp, nil); witness.Spec().DType == tensor.String {
			collective.Signature = fmt.Append(collective.Signature, data)
		} else {
			collective.Signature = append(collective.Signature, lists.Bytes(data)...)
		}
	}
	dtype, count := s.In[0].DType, 0
	for _, spec := range s.Out {
		count += spec.Shape.Size()
	}
	size := count * dtype.Size()
	staging.Lock()
	defer staging.Unlock()
	if words := size/8 + 1; words > len(staging.words) {
		staging.words = make([]float64, words)
	}
	start := unsafe.Pointer(&staging.words[0])
	rest, parts := reflect.SliceAt(reflect.TypeOf(dtype.MakeSlice(0)).Elem(), start, count), make([]any, len(s.Out))
	for i, spec := range s.Out {
		n := spec.Shape.Size()
		parts[i], rest = rest.Slice(0, n).Interface(), rest.Slice(n, rest.Len())
		readInto(parts[i], inputs[i].Value(meanOp))
	}
	world().Rendezvous(meanOp, collective, func(m mpi.Comm) {
		if dtype.Real() == tensor.Float32 { // a complex number is two floats
			mpi.Sum(m, unsafe.Slice((*float32)(start), size/4))
		} else {
			mpi.Sum(m, staging.words[:size/8])
		}
	})
	for i, spec := range s.Out {
		sums = append(sums, eager.FromHost(meanOp, device, spec, parts[i]))
	}
	return sums
}

// readInto copies a tensor's elements into a slice.
func readInto(data any, t *eager.Tensor) {
	t.Borrow(func(view backend.View) {
		device := t.Device()
		if devices.IsLiteral(view.Buffer) {
			device = devices.Host
		}
		devices.Check(meanOp, device.Read(data, view, scope.Current().Task))
	})
}
