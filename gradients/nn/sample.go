package nn

import (
	"math"

	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// TopK keeps the k greatest logits on the last axis, and any that tie with them, and sets
// the others to -Inf. To sample the next token at a temperature:
//
//	tensor.Categorical(nn.TopP(nn.TopK(logits.Div(temperature), 50), 0.9))
func TopK(logits *tensor.Tensor, k int) *tensor.Tensor {
	const op = "TopK"
	needLogits(op, logits)
	needPositive(op, k)
	return compose(op, func() *tensor.Tensor {
		k := min(k, logits.Dim(-1))
		greatest, _ := logits.TopK(-1, k)
		return tensor.Where(logits.Less(greatest.Slice(-1, k-1, k)), math.Inf(-1), logits)
	})
}

// TopP is nucleus sampling. It keeps the fewest of the greatest logits whose probabilities add up
// to p, at least one, and any that tie with them, and sets the others to -Inf.
func TopP(logits *tensor.Tensor, p float64) *tensor.Tensor {
	const op = "TopP"
	needLogits(op, logits)
	needShare(op, "p", p)
	return compose(op, func() *tensor.Tensor {
		rising := logits.Sort(-1)
		tails := rising.As(tensor.Float64).Softmax(-1).CumSum(-1)
		dropped := tails.LessEqual(1 - p).SumKeep(-1).Minimum(logits.Dim(-1) - 1)
		return tensor.Where(logits.Less(rising.Gather(-1, dropped)), math.Inf(-1), logits)
	})
}

func needLogits(op string, logits *tensor.Tensor) {
	if needKind(op, "the logits", logits, backend.Floats); logits.Rank() == 0 || logits.Dim(-1) == 0 {
		raw.Failf(op, "the logits have shape %v, but need the classes on a last axis", logits.Shape())
	}
}
