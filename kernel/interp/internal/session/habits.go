package session

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"regexp"
	"strings"

	"github.com/gonabla/gonabla/kernel/interp/internal/bindings/catalog"
)

// This file turns the habits of people who come from Python into advice.

var operatorMethods = map[token.Token]string{
	token.ADD: "Add", token.SUB: "Sub", token.MUL: "Mul", token.QUO: "Div", token.REM: "Mod", token.XOR: "Pow",
	token.EQL: "Equal", token.NEQ: "NotEqual", token.LSS: "Less", token.LEQ: "LessEqual", token.GTR: "Greater", token.GEQ: "GreaterEqual",
	token.LAND: "And", token.LOR: "Or", token.AND: "And", token.OR: "Or",
}

// spellings has ours for other libraries' names, which are in lower case. A key starts
// with a package's name, x for a tensor, model for a layer, or opt for an optimiser.
var spellings = map[string]string{
	"x.view": "x.Reshape(-1)", "x.clamp": "x.Clip(0, 1)", "x.detach": "gradients.Stop(x)", "x.len": "x.Dim(0)", "x.numel": "x.Size()",
	"x.astype": "x.As(tensor.Float32)", "x.float": "x.As(tensor.Float32)", "x.long": "x.As(tensor.Int64)", "x.cuda": `x.To("GPU:0")`,
	"x.numpy": "x.Float32s()", "x.tolist": "x.Float32s()", "x.backward": "opt.Minimize(loss)", "x.grad": "gradients.Grad(f)(x)",

	"model.parameters": "nn.Params(model)", "model.params": "nn.Params(model)", "model.statedict": "nn.State(model)",
	"model.eval": "nn.SetTraining(model, false)", "model.train": "nn.SetTraining(model, true)", "model.to": `nn.To(model, "GPU:0")`,
	"opt.step": "opt.Minimize(loss)", "opt.zerograd": "opt.Minimize(loss)",

	"tensor.cat": "tensor.Concat(0, x, x)", "tensor.new": "tensor.Of([]float32{1, 2})", "tensor.fromslice": "tensor.Of([]float32{1, 2})",
	"tensor.multinomial": "tensor.Categorical(x)", "x.multinomial": "tensor.Categorical(x)",
	"nn.dense": "nn.Linear(3, 4)", "nn.parameter": "tensor.Variable(x)", "nn.softmax": "x.Softmax(-1)", "nn.upsample": "nn.Upsample2D(2)",
	"nn.mseloss": "nn.MSE(x, x)", "nn.l1loss": "nn.MAE(x, x)", "nn.l1": "nn.MAE(x, x)",
	"nn.crossentropyloss": "nn.CrossEntropy(x, labels)", "nn.bcewithlogitsloss": "nn.BinaryCrossEntropy(x, labels)",
	"nn.batchnorm1d": "nn.BatchNorm(3)", "nn.batchnorm2d": "nn.BatchNorm(3)",
	"dataio.readcsv": `dataio.LoadTable("a.csv")`, "dataio.loadcsv": `dataio.LoadTable("a.csv")`, "viz.plot": "viz.Line(x, x)",
}

// adviceByMessage is for errors whose text tells enough.
var adviceByMessage = [][2]string{
	{`^undefined: (torch|np|tf)$`, "tensors are made by package tensor, as in tensor.Randn(2, 3)"},
	{`^undefined: help$`, "type %help"},
	{`as \[\]\*tensor\.Tensor value in argument to optim\.`, "nn.Params(model) lists a model's variables"},
	{`as func\(\) \*tensor\.Tensor value in argument to \S+\.Minimize`, "compute the loss inside a function, as in func() *tensor.Tensor { return ... }"},
	{`(of type (\[\])*(float\d+|int\d*)|untyped (int|float) constant)\) as \*tensor\.Tensor value`, "tensor.Of makes a tensor of Go values"},
	{`of type \*tensor\.Tensor\) as float64 value`, "Item() gives a tensor's one number"},
	{`of type \*tensor\.Tensor\) as color\.Color value`, "viz.ColorBy colours points by their classes"},
}

// habitHint returns advice on an error, or "".
func (c *Checked) habitHint(err types.Error) (hint string) {
	for _, pair := range adviceByMessage {
		if regexp.MustCompile(pair[0]).MatchString(err.Msg) {
			return "; " + pair[1]
		}
	}
	for _, file := range []*ast.File{c.Cell.Statements, c.Cell.Declarations} {
		for node := range ast.Preorder(file) {
			if advice := c.adviseOn(node, err); advice != "" {
				hint = "; " + advice // the innermost node comes last
			}
		}
	}
	return hint
}

func (c *Checked) adviseOn(node ast.Node, err types.Error) string {
	says := func(words string) bool { return strings.Contains(err.Msg, words) }
	operator := func(op token.Token, at token.Pos, x, y ast.Expr) string {
		isHere := err.Pos == at || err.Pos == x.Pos() || err.Pos == y.Pos()
		if !isHere || !says("invalid operation") || operatorMethods[op] == "" || c.roleOf(x) != "x" && c.roleOf(y) != "x" {
			return ""
		}
		return fmt.Sprintf("tensors have methods in place of operators, as in x.%s(y)", operatorMethods[op])
	}
	switch node := node.(type) {
	case *ast.BinaryExpr:
		return operator(node.Op, node.OpPos, node.X, node.Y)
	case *ast.AssignStmt:
		if token.ADD_ASSIGN <= node.Tok && node.Tok <= token.REM_ASSIGN {
			return operator(node.Tok-token.ADD_ASSIGN+token.ADD, node.TokPos, node.Lhs[0], node.Rhs[0])
		}
	case *ast.UnaryExpr:
		if node.Op == token.SUB && says("operator - not defined") && c.roleAt(node.X, err) == "x" {
			return "tensors have methods in place of operators, as in x.Neg()"
		}
	case *ast.IndexExpr:
		if says("cannot index") && c.roleAt(node.X, err) == "x" {
			return "use x.At(i), or x.Take(axis, indices)"
		}
	case *ast.SliceExpr:
		if says("cannot slice") && c.roleAt(node.X, err) == "x" {
			return "use x.Slice(axis, from, to)"
		}
	case *ast.CallExpr:
		if says("cannot call") && c.roleAt(node.Fun, err) == "model" {
			return "call its method Forward"
		}
	case *ast.SelectorExpr:
		if err.Pos != node.Sel.Pos() || !says("undefined") {
			break
		}
		if ours := spellings[c.roleOf(node.X)+"."+strings.ToLower(strings.ReplaceAll(node.Sel.Name, "_", ""))]; ours != "" {
			return "here that is written like " + ours
		}
	}
	return ""
}

// roleAt is roleOf for an expression that the error lies in.
func (c *Checked) roleAt(e ast.Expr, err types.Error) string {
	if err.Pos < e.Pos() || err.Pos > e.End() {
		return ""
	}
	return c.roleOf(e)
}

// roleOf returns how the keys of spellings start for an expression, or "".
func (c *Checked) roleOf(e ast.Expr) string {
	if name, ok := e.(*ast.Ident); ok {
		if pkg, ok := c.Info.Uses[name].(*types.PkgName); ok && InProject(pkg.Imported()) {
			return pkg.Imported().Name()
		}
	}
	t := c.Info.TypeOf(e)
	if t == nil {
		return ""
	}
	switch types.TypeString(types.Unalias(t), nil) {
	case "*" + catalog.Module + "/runtime/tensor.Tensor":
		return "x"
	case "*" + catalog.Module + "/gradients/optim.Optimizer":
		return "opt"
	}
	if forward, _, _ := types.LookupFieldOrMethod(t, true, nil, "Forward"); forward != nil {
		return "model"
	}
	return ""
}

// InProject reports whether a package, which may be nil, is one of gonabla's.
func InProject(pkg *types.Package) bool {
	return pkg != nil && strings.HasPrefix(pkg.Path(), catalog.Module+"/")
}
