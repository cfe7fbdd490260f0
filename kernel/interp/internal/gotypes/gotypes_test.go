package gotypes

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"testing"
)

func TestVerify(t *testing.T) {
	if err := Verify(); err != nil {
		t.Error(err)
	}
}

func TestBindLeavesTheObjectAsItWas(t *testing.T) {
	scope, v := types.NewScope(nil, 0, 0, ""), types.NewVar(5, nil, "x·1", types.Typ[types.Int])
	Bind(scope, "x", v)
	if scope.Lookup("x") != v || v.String() != "var x·1 int" || v.Pos() != 5 || v.Parent() != nil {
		t.Errorf("%v is in %v", v, scope)
	}
}

func TestLimitInstancesStopsEndlessWork(t *testing.T) {
	files, context := token.NewFileSet(), types.NewContext()
	file, _ := parser.ParseFile(files, "", "package p; type box[T any] struct{}", 0)
	pkg, _ := new(types.Config).Check("p", files, []*ast.File{file}, nil)
	instantiate := func(n int64) {
		_, _ = types.Instantiate(context, pkg.Scope().Lookup("box").Type(), []types.Type{types.NewArray(types.Typ[types.Int], n)}, false)
	}
	if !LimitInstances(context, 10, 1<<20, func() { instantiate(0) }) {
		t.Error("one instance is too many")
	}
	if LimitInstances(context, 10, 1<<20, func() {
		for n := int64(0); ; n++ {
			instantiate(n)
		}
	}) {
		t.Error("endless instances are within the limit")
	}
}
