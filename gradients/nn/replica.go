package nn

import (
	"github.com/gonabla/gonabla/internal/model/replica"
	"github.com/gonabla/gonabla/runtime/tensor"
)

func init() {
	replica.OfModel = func(op string, model any) (contents replica.Contents) {
		walker{variable: func(_ string, v *tensor.Tensor) { contents.Variables = append(contents.Variables, v) }}.walkModel(op, model)
		return contents
	}
}
