package nn

import (
	"github.com/gonabla/gonabla/internal/core/autocast"
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/internal/model/replica"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// CrossEntropy returns the mean negative log-probability of the labels. The
// logits are unnormalised scores with the classes on the last axis, and labels
// holds one integer for each row of them. It takes the options [ClassWeights],
// [LabelSmoothing], [IgnoreLabel] and [Unreduced].
//
// The labels may instead be soft: floats in the shape of the logits, each row of which holds
// probabilities that add up to 1. The mean is then a plain one, even with [ClassWeights].
func CrossEntropy(logits, labels *tensor.Tensor, options ...Option) *tensor.Tensor {
	const op = "CrossEntropy"
	s := settingsOf(op, options, "ClassWeights", "LabelSmoothing", "IgnoreLabel", "Unreduced")
	if raw.Need(op, logits, labels); labels.DType() == tensor.String {
		raw.Failf(op, "the labels are text; number them with a table's Labels, or with labels.Unique().SearchSorted(labels)")
	}
	return compose(op, func() *tensor.Tensor {
		logits = precise(logits)
		if labels.DType().Is(backend.Floats) && logits.Rank() > 0 && raw.Shape(labels).Equal(raw.Shape(logits)) {
			return s.reduce(s.softLosses(logits, labels))
		}
		var kept *tensor.Tensor
		if s.ignored != nil && labels.DType().Is(backend.Integers) {
			kept = labels.As(tensor.Int64).NotEqual(*s.ignored)
			labels = tensor.Where(kept, labels, 0)
		}
		losses, weights := s.rowLosses(logits, labels)
		if kept != nil {
			losses = tensor.Where(kept, losses, 0)
			if weights == nil {
				weights = kept
			} else {
				weights = weights.Mul(kept)
			}
		}
		if weights == nil || s.unreduced {
			return s.reduce(losses)
		}
		// Sums in 16 bits could overflow.
		wide := logits.DType().Widened()
		return losses.As(wide).Sum().Div(replica.Divisor(weights.As(wide).Sum())).As(logits.DType())
	})
}

// rowLosses returns each row's cross-entropy, and its weight in the mean, or nil if all are 1.
func (s *settings) rowLosses(logits, labels *tensor.Tensor) (losses, weights *tensor.Tensor) {
	losses = raw.Apply(backend.NewOp("CrossEntropy"), logits, labels)
	byClass := s.weightsByClass(logits)
	if byClass != nil {
		weights = byClass.Take(0, labels)
		losses = losses.Mul(weights)
	}
	if s.smoothing > 0 {
		logs := logits.LogSoftmax(-1)
		if byClass != nil {
			logs = logs.Mul(byClass)
		}
		losses = losses.Mul(1 - s.smoothing).Sub(logs.Mean(-1).Mul(s.smoothing))
	}
	return losses, weights
}

// softLosses returns each row's cross-entropy with a row of probabilities.
func (s *settings) softLosses(logits, labels *tensor.Tensor) *tensor.Tensor {
	if needLogits("CrossEntropy", logits); s.ignored != nil {
		raw.Failf("CrossEntropy", "IgnoreLabel needs integer labels, and these are probabilities")
	}
	wide := logits.As(logits.DType().Widened())
	shares := labels.As(wide.DType())
	const slack = 0.02 // for probabilities that were rounded to 16 bits
	totals := shares.Sum(-1)
	bad := totals.Sub(1).Abs().Greater(slack).Or(shares.Less(0).Any(-1))
	one := takeValid(tensor.Ones(1).To(bad.Device()), tensor.Full(0).To(bad.Device()), bad, totals, func() string {
		return "the sum of a row of probabilities, which soft labels must be; for independent classes use BinaryCrossEntropy"
	})
	if s.smoothing > 0 {
		shares = shares.Mul(1 - s.smoothing).Add(s.smoothing / float64(logits.Dim(-1)))
	}
	if byClass := s.weightsByClass(wide); byClass != nil {
		shares = shares.Mul(byClass)
	}
	logs := wide.LogSoftmax(-1)
	logs = tensor.Where(shares.Equal(0).And(logs.IsInf()), 0, logs) // a class that both rule out costs nothing
	return logs.Mul(shares).Sum(-1).Mul(one).Neg().As(logits.DType())
}

// weightsByClass returns the option ClassWeights in the dtype of the logits, or nil.
func (s *settings) weightsByClass(logits *tensor.Tensor) *tensor.Tensor {
	if s.classWeights == nil {
		return nil
	}
	if classes := logits.Dim(-1); !s.classWeights.Shape().Equal(tensor.Shape{classes}) {
		raw.Failf("CrossEntropy", "the class weights have shape %v, but there are %d classes", s.classWeights.Shape(), classes)
	}
	return s.classWeights.As(logits.DType())
}

// MSE returns the mean squared difference of two tensors of one shape. It takes the option [Unreduced].
func MSE(predictions, targets *tensor.Tensor, options ...Option) *tensor.Tensor {
	s := settingsOf("MSE", options, "Unreduced")
	return s.compare("MSE", predictions, targets, func() *tensor.Tensor { return precise(predictions).Sub(targets).Square() })
}

// MAE returns the mean absolute difference of two tensors of one shape. It takes the option [Unreduced].
func MAE(predictions, targets *tensor.Tensor, options ...Option) *tensor.Tensor {
	s := settingsOf("MAE", options, "Unreduced")
	return s.compare("MAE", predictions, targets, func() *tensor.Tensor { return precise(predictions).Sub(targets).Abs() })
}

// Huber is half of [MSE] for small differences, but grows only in proportion to large
// ones, so that outliers pull less. It takes the options [Delta] and [Unreduced].
func Huber(predictions, targets *tensor.Tensor, options ...Option) *tensor.Tensor {
	s := settingsOf("Huber", options, "Delta", "Unreduced")
	return s.compare("Huber", predictions, targets, func() *tensor.Tensor {
		difference := precise(predictions).Sub(targets)
		clipped := difference.Clip(-s.delta, s.delta)
		return clipped.Mul(difference.Sub(clipped.Mul(0.5)))
	})
}

// BinaryCrossEntropy returns the mean negative log-probability of targets from 0 to 1.
// It takes logits, to which no sigmoid has been applied, and the option [Unreduced].
func BinaryCrossEntropy(logits, targets *tensor.Tensor, options ...Option) *tensor.Tensor {
	const op = "BinaryCrossEntropy"
	s := settingsOf(op, options, "Unreduced")
	return s.compare(op, logits, targets, func() *tensor.Tensor {
		logits = precise(logits)
		yes := promoted(op, targets, logits)[0]
		bad, one := yes.Less(0).Or(yes.Greater(1)), tensor.Ones(1).As(yes.DType()).To(yes.Device())
		no := takeValid(one, tensor.Full(0).To(yes.Device()), bad, targets, func() string { return "a target from 0 to 1" }).Sub(yes)
		return yes.Mul(logits.LogSigmoid()).Add(no.Mul(logits.Neg().LogSigmoid())).Neg()
	})
}

// precise widens a loss's 16-bit input under mixed precision.
func precise(x *tensor.Tensor) *tensor.Tensor {
	if dtype := autocast.ReductionDType(x.DType()); dtype != x.DType() {
		return x.As(dtype)
	}
	return x
}

// compare returns a loss that has a term for each pair of elements.
func (s *settings) compare(op string, predictions, targets *tensor.Tensor, terms func() *tensor.Tensor) *tensor.Tensor {
	needKind(op, "the predictions", predictions, backend.Floats)
	needKind(op, "the targets", targets, backend.Bools|backend.Integers|backend.Floats)
	if !raw.Shape(predictions).Equal(raw.Shape(targets)) {
		raw.Failf(op, "the predictions have shape %v and the targets %v; Reshape one, since a loss does not broadcast", raw.Shape(predictions), raw.Shape(targets))
	}
	return compose(op, func() *tensor.Tensor { return s.reduce(terms()) })
}

func (s *settings) reduce(terms *tensor.Tensor) *tensor.Tensor {
	if s.unreduced {
		return terms
	}
	return terms.Mean()
}
