package nn

import (
	"github.com/gonabla/gonabla/gradients/internal/option"
	"github.com/gonabla/gonabla/internal/raw"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// CrossEntropy returns the mean negative log-probability of the labels. The
// logits are unnormalised scores with the classes on the last axis, and labels
// holds one integer for each row of them.
func CrossEntropy(logits, labels *tensor.Tensor, options ...Option) *tensor.Tensor {
	option.Apply("CrossEntropy", &settings{}, options)
	return raw.Scratch(func() *tensor.Tensor {
		return raw.ApplyAll(backend.NewOp("CrossEntropy"), logits, labels)[0].Mean()
	})
}
