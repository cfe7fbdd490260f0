package nn

import (
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// Accuracy returns the share of rows whose greatest logit is at their label. The arguments
// are as for [CrossEntropy]. A row with a NaN is wrong. It takes the option [IgnoreLabel].
func Accuracy(logits, labels *tensor.Tensor, options ...Option) *tensor.Tensor {
	const op = "Accuracy"
	s := settingsOf(op, options, "IgnoreLabel")
	return compose(op, func() *tensor.Tensor {
		labels, counted := s.countedLabels(op, logits, labels)
		right := logits.ArgMax(-1).Equal(labels).And(counted).And(logits.IsNaN().Any(-1).Not())
		return right.Sum().Div(counted.Sum())
	})
}

// ConfusionMatrix counts the rows by their label, down, and by their greatest logit, across.
// The result is Int64, so those of several batches add up. It takes the option [IgnoreLabel].
func ConfusionMatrix(logits, labels *tensor.Tensor, options ...Option) *tensor.Tensor {
	const op = "ConfusionMatrix"
	s := settingsOf(op, options, "IgnoreLabel")
	return compose(op, func() *tensor.Tensor {
		labels, counted := s.countedLabels(op, logits, labels)
		classes := logits.Dim(-1)
		cells := tensor.Where(counted, labels.Mul(classes).Add(logits.ArgMax(-1)), classes*classes)
		return cells.BinCount(classes*classes+1).Slice(0, 0, classes*classes).Reshape(classes, classes)
	})
}

// countedLabels checks the labels, and returns them as Int64, and where they are not ignored.
func (s *settings) countedLabels(op string, logits, labels *tensor.Tensor) (checked, counted *tensor.Tensor) {
	needLogits(op, logits)
	needKind(op, "the labels", labels, backend.Integers)
	classes := logits.Dim(-1)
	if rows := raw.Shape(logits)[:logits.Rank()-1]; !raw.Shape(labels).Equal(rows) || classes < 2 {
		raw.Failf(op, "logits of shape %v need 2 or more classes on their last axis, and labels of shape %v, not %v", raw.Shape(logits), rows, raw.Shape(labels))
	}
	wide := labels.As(tensor.Int64)
	counted = wide.Equal(wide)
	if s.ignored != nil {
		counted = wide.NotEqual(*s.ignored)
		wide = tensor.Where(counted, wide, 0)
	}
	return takeRows(tensor.Arange(classes).To(labels.Device()), wide, "a label"), counted
}
