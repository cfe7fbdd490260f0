package backend

import (
	"slices"

	"github.com/gonabla/gonabla/internal/core/dims"
)

func init() {
	// MatMul multiplies the matrices in the last two axes. The other axes broadcast.
	// Beside Float32, the second operand may be of a dtype in which weights are stored: BFloat16, Float16 or Int8.
	define(Def{Name: "MatMul", Inputs: 2, Rule: matMulRule})
	// FusedMatMul is MatMul of its first two inputs, reshaped, and then a program whose inputs are
	// that product and the others. The result has the product's dtype and the given shape.
	define(Def{Name: "FusedMatMul", Inputs: Variadic, Attrs: []Attr{{"program", Program{}}, shapeAttr}, Rule: fusedMatMulRule})
}

func fusedMatMulRule(s *Signature) {
	if len(s.In) < 2 {
		s.Failf("takes at least 2 inputs, not %d", len(s.In))
	}
	product := Signature{Op: s.Op, In: s.In[:2], AllowOpen: s.AllowOpen}
	matMulRule(&product)
	s.Output(product.Out[0].DType, s.Op.Ints("shape"))
	result := s.Out[0]
	if result.DType != Float32 && result.DType != Float64 || result.Shape.Size() != product.Out[0].Shape.Size() {
		s.Failf("the product, %v, must be of float32 or float64, and as large as shape %v", product.Out[0], result.Shape)
	}
	epilogue := Signature{Op: s.Op, In: slices.Concat(s.Out, s.In[2:]), AllowOpen: s.AllowOpen}
	fusedRule(&epilogue)
	s.needSame(epilogue.Out[0], result)
}

func matMulRule(s *Signature) {
	a, b := s.In[0], s.In[1]
	s.needKind(a.DType, Numbers)
	narrow := a.DType == Float32 && (b.DType == BFloat16 || b.DType == Float16 || b.DType == Int8)
	if a.DType != b.DType && !narrow {
		s.Failf("%v and %v must have the same dtype", a, b)
	}
	s.needRank(a.Shape, 2)
	s.needRank(b.Shape, 2)
	i, j := len(a.Shape)-2, len(b.Shape)-2
	if a.Shape[i+1] != b.Shape[j] {
		s.Failf("shapes %v and %v do not match: %s columns against %s rows", a.Shape, b.Shape, dims.String(a.Shape[i+1]), dims.String(b.Shape[j]))
	}
	batch, ok := broadcast(a.Shape[:i], b.Shape[:j])
	if !ok {
		s.Failf("the leading axes of shapes %v and %v do not broadcast", a.Shape, b.Shape)
	}
	s.Output(a.DType, slices.Concat(batch, Shape{a.Shape[i], b.Shape[j+1]}))
}
