package lower

import (
	"go/types"
	"reflect"
	"slices"
	"strings"
	"unsafe"

	"golang.org/x/tools/go/ssa"

	"github.com/gonabla/gonabla/gradients/nn"
	"github.com/gonabla/gonabla/internal/version"
	"github.com/gonabla/gonabla/kernel/interp/internal/rtype"
	"github.com/gonabla/gonabla/kernel/interp/internal/typemap"
)

// A borrower is a compiled function that counts every reference that it keeps to its
// arguments, and whose result, if that is a tensor, is a new one or else an argument.

const (
	tensorPackage = version.Module + "/runtime/tensor"
	nnPackage     = version.Module + "/gradients/nn"
)

// borrowingLayers are the layers whose Forward is a borrower, by their descriptors.
var borrowingLayers = func() map[unsafe.Pointer]bool {
	layers := map[unsafe.Pointer]bool{}
	for _, layer := range []nn.Layer{
		(*nn.LinearLayer)(nil), (*nn.ConvLayer)(nil), (*nn.MaxPoolLayer)(nil), (*nn.AvgPoolLayer)(nil), (*nn.NormLayer)(nil),
		(*nn.BatchNormLayer)(nil), (*nn.DropoutLayer)(nil), (*nn.EmbeddingLayer)(nil), (*nn.AttentionLayer)(nil), (*nn.SequentialLayer)(nil),
	} {
		layers[rtype.Word(reflect.TypeOf(layer))] = true
	}
	return layers
}()

var borrowingFunctions = strings.Fields("Attention CrossEntropy BinaryCrossEntropy MSE MAE Huber")

// overwriters are the borrowers that are one elementwise op, whose result may take an operand's memory.
var overwriters = strings.Fields("Add Sub Mul Div Neg Abs Square Sqrt Rsqrt Exp Log Sin Cos Tanh Sigmoid ReLU GELU SiLU Maximum Minimum")

func isTensor(t types.Type) bool {
	pointer, ok := types.Unalias(t).(*types.Pointer)
	if !ok {
		return false
	}
	named, ok := types.Unalias(pointer.Elem()).(*types.Named)
	return ok && named.Obj().Name() == "Tensor" && named.Obj().Pkg().Path() == tensorPackage
}

func isTensorList(t types.Type) bool {
	list, ok := t.Underlying().(*types.Slice)
	return ok && isTensor(list.Elem())
}

// isBorrower accepts a few functions of package nn, and those of package tensor whose
// other arguments and results could hold no tensor.
func isBorrower(c *ssa.CallCommon) bool {
	fn, ok := c.Value.(*ssa.Function)
	if !ok || fn.Object() == nil || fn.Object().Pkg() == nil || fn.Blocks != nil {
		return false
	}
	switch receiver := fn.Signature.Recv(); fn.Object().Pkg().Path() {
	case nnPackage:
		if receiver == nil {
			return slices.Contains(borrowingFunctions, fn.Name())
		}
		pointer, _ := receiver.Type().(*types.Pointer)
		return fn.Name() == "Forward" && pointer != nil && typemap.Linked(pointer.Elem()) != nil &&
			borrowingLayers[rtype.Word(reflect.PointerTo(typemap.Linked(pointer.Elem())))]
	case tensorPackage:
		results := fn.Signature.Results()
		return (results.Len() == 1 && isTensor(results.At(0).Type()) || isPlain(results)) && !slices.ContainsFunc(c.Args, func(v ssa.Value) bool {
			if boxing, ok := v.(*ssa.MakeInterface); ok {
				v = boxing.X
			}
			_, isNil := v.(*ssa.Const)
			return !isTensor(v.Type()) && !isPlain(v.Type()) && !isNil && !isTensorList(v.Type())
		})
	}
	return false
}

// isPlain reports whether a type is made only of numbers and text.
func isPlain(t types.Type) bool { return isPlainWithin(t, 4) }

func isPlainWithin(t types.Type, depth int) bool {
	parts := slices.Collect(typemap.Parts(t.Underlying()))
	switch u := t.Underlying().(type) {
	case *types.Basic:
		return u.Kind() != types.UnsafePointer
	case *types.Tuple:
		for v := range u.Variables() {
			parts = append(parts, v.Type())
		}
	case *types.Slice, *types.Array, *types.Struct:
	default:
		return false
	}
	return depth > 0 && !slices.ContainsFunc(parts, func(part types.Type) bool { return !isPlainWithin(part, depth-1) })
}
