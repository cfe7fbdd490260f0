package tensor_test

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/tensor"
)

type (
	dims   = []int
	dtypes = []tensor.DType
)

var (
	wideFloats = dtypes{tensor.Float32, tensor.Float64}
	allFloats  = slices.Concat(wideFloats, dtypes{tensor.Float16, tensor.BFloat16})
	integers   = dtypes{tensor.Uint8, tensor.Int16, tensor.Int64}
	reals      = slices.Concat(allFloats, integers)
	inexact    = slices.Concat(wideFloats, dtypes{tensor.Complex64, tensor.Complex128})
	numbers    = slices.Concat(reals, inexact[2:])
	everything = slices.Concat(numbers, dtypes{tensor.Bool})

	// anyShape is for ops that take a scalar and an empty tensor too.
	anyShape = []dims{{4, 5}, {}, {0, 2}}
	matrices = []dims{{2, 4, 5}, {5, 3}, {1, 1}, {0, 3}, {3, 0}}
)

// sample returns values from about -3 to 3, as a view that is neither dense nor forward.
func sample(dtype tensor.DType, shape dims) T {
	backwards := slices.Clone(shape)
	slices.Reverse(backwards)
	x := tensor.Complex(randn(backwards...), randn(backwards...)).As(tensor.Complex128)
	switch {
	case dtype == tensor.Bool:
		x = x.Real().Greater(0)
	case dtype.Is(backend.Integers):
		x = x.Mul(2)
	}
	order := tensor.Arange(len(shape)).Flip().Ints()
	return x.As(dtype).Permute(order...).Flip()
}

// sweep compares f with PyTorch in each dtype and shape, which all its inputs share.
func sweep(t *testing.T, code string, f any, in dtypes, shapes ...dims) {
	t.Helper()
	for _, dtype := range in {
		for _, shape := range shapes {
			inputs := make([]T, reflect.TypeOf(f).NumIn())
			for i := range inputs {
				inputs[i] = sample(dtype, shape)
			}
			compare(t, fmt.Sprintf("%s # %v%v", code, dtype, shape), f, inputs...)
		}
	}
}

func parseFunctions(t *testing.T, tests bool) (functions []*ast.FuncDecl) {
	paths, _ := filepath.Glob("*.go")
	for _, path := range paths {
		if strings.HasSuffix(path, "_test.go") != tests {
			continue
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, 0)
		if err != nil {
			t.Fatal(err)
		}
		for _, decl := range file.Decls {
			if f, ok := decl.(*ast.FuncDecl); ok && f.Name.IsExported() {
				functions = append(functions, f)
			}
		}
	}
	return functions
}

// exportedOps returns the functions and methods that return tensors.
func exportedOps(t *testing.T) (ops []*ast.FuncDecl) {
	for _, f := range parseFunctions(t, false) {
		if f.Type.Results == nil {
			continue
		}
		for node := range ast.Preorder(f.Type.Results) {
			if name, ok := node.(*ast.Ident); ok && name.Name == "Tensor" {
				ops = append(ops, f)
				break
			}
		}
	}
	return ops
}

// An op has a case if a test named ...WithPyTorch uses it as a function value or
// in a function literal. Using it to make an input does not count.
func TestEveryOpHasACase(t *testing.T) {
	covered := map[string]bool{}
	// PyTorch draws other numbers, and has none of our variables, devices or Go memory.
	for _, name := range strings.Fields("Rand Randn RandLike RandnLike RandInt Perm Categorical Variable To Wrap") {
		covered[name] = true
	}
	for _, f := range parseFunctions(t, true) {
		if !strings.HasSuffix(f.Name.Name, "WithPyTorch") {
			continue
		}
		ast.PreorderStack(f, nil, func(node ast.Node, stack []ast.Node) bool {
			if selector, ok := node.(*ast.SelectorExpr); ok {
				call, _ := stack[len(stack)-1].(*ast.CallExpr)
				inLiteral := slices.ContainsFunc(stack, func(n ast.Node) bool { _, ok := n.(*ast.FuncLit); return ok })
				covered[selector.Sel.Name] = covered[selector.Sel.Name] || inLiteral || call == nil || call.Fun != node
			}
			return true
		})
	}
	ops := exportedOps(t)
	if len(ops) == 0 {
		t.Fatal("found no ops")
	}
	for _, op := range ops {
		if !covered[op.Name.Name] {
			t.Errorf("%s is not compared with PyTorch", op.Name.Name)
		}
	}
}
