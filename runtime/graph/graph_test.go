package graph_test

import (
	"fmt"
	"testing"

	"github.com/gonabla/gonabla/runtime/graph"
	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/tensor"
)

type (
	outputs = []graph.Output
	feeds   = map[graph.Output]T
	attrs   = map[string]any
)

func must[V any](value V, err error) V {
	if err != nil {
		panic(err)
	}
	return value
}

func errorOf[V any](_ V, err error) error { return err }

func spec(shape ...int) graph.Spec { return graph.Spec{DType: tensor.Float32, Shape: shape} }

func input(g *graph.Graph, name string, s graph.Spec) graph.Output {
	return must(g.Add(graph.NodeDef{Name: name, Op: "Input", Attrs: attrs{"spec": s}})).Output(0)
}

func apply(g *graph.Graph, op string, inputs ...graph.Output) graph.Output {
	return must(g.Add(graph.NodeDef{Op: op, Inputs: inputs})).Output(0)
}

func prints(t *testing.T, got any, want string) {
	t.Helper()
	if text := fmt.Sprint(got); text != want {
		t.Errorf("got\n%s\nwant\n%s", text, want)
	}
}

func TestAddingNodes(t *testing.T) {
	g := new(graph.Graph)
	a, b := input(g, "a", spec(2)), input(g, "b", spec(3))
	for _, c := range []struct {
		def  graph.NodeDef
		code status.Code
		text string
	}{
		{graph.NodeDef{Name: "a", Op: "Neg", Inputs: outputs{a}}, status.InvalidArgument, "already"},
		{graph.NodeDef{Op: "Add", Inputs: outputs{a, b}}, status.InvalidArgument, "broadcast"},
		{graph.NodeDef{Op: "Nothing"}, status.NotFound, "Nothing"},
		{graph.NodeDef{Op: "Input"}, status.InvalidArgument, "spec"},
		{graph.NodeDef{Op: "Sum", Inputs: outputs{a}, Attrs: attrs{"axes": "0"}}, status.InvalidArgument, "type []int"},
		{graph.NodeDef{Op: "Neg", Inputs: outputs{a}, Attrs: attrs{"axis": 0}}, status.InvalidArgument, "no attribute"},
		{graph.NodeDef{Op: "Neg", Inputs: outputs{a.Node.Output(1)}}, status.OutOfRange, "index 1"},
		{graph.NodeDef{Op: "Neg", Inputs: outputs{input(new(graph.Graph), "c", spec())}}, status.InvalidArgument, "another graph"},
	} {
		isError(t, errorOf(g.Add(c.def)), c.code, c.text)
	}
	prints(t, g, "a = Input() float32[2]\nb = Input() float32[3]")
}

func TestPartlyKnownShapes(t *testing.T) {
	anyRank := graph.Spec{DType: tensor.Float32, AnyRank: true}
	for _, c := range []struct {
		op    string
		attrs attrs
		in    []graph.Spec
		want  string
	}{
		{"MatMul", nil, []graph.Spec{spec(3, 2), spec(2, 4)}, "[3 4]"},
		{"MatMul", nil, []graph.Spec{spec(3, 2), spec(-1, -1)}, "[3 -1]"},
		{"MatMul", nil, []graph.Spec{spec(-1, 7), spec(-1, 4)}, "[-1 4]"},
		{"MatMul", nil, []graph.Spec{spec(3, 2), anyRank}, "[...]"},
		{"Add", nil, []graph.Spec{spec(-1, -1, 1), spec(5, -1)}, "[-1 5 -1]"},
		{"Reshape", attrs{"shape": []int{1, 6}}, []graph.Spec{anyRank}, "[1 6]"},
		{"Reshape", attrs{"shape": []int{-1, 6}}, []graph.Spec{spec(-1, 2, 3)}, "[-1 6]"},
		{"Sum", attrs{"axes": []int{1}}, []graph.Spec{spec(-1, -1, 3)}, "[-1 3]"},
		{"Conv", nil, []graph.Spec{spec(-1, 8, 8, 3), spec(4, 3, 3, 3)}, "[-1 6 6 4]"},
	} {
		g, def := new(graph.Graph), graph.NodeDef{Op: c.op, Attrs: c.attrs}
		for _, s := range c.in {
			def.Inputs = append(def.Inputs, input(g, "", s))
		}
		prints(t, must(g.Add(def)).Output(0).Spec(), "float32"+c.want)
	}
	g := new(graph.Graph)
	x := input(g, "x", anyRank)
	for _, s := range []graph.Spec{spec(2, -1), spec(-1, 3), anyRank} {
		must(0, g.Refine(x, s))
	}
	isError(t, g.Refine(x, spec(-1, 5)), status.InvalidArgument, "float32[2 3]")
	isError(t, errorOf(g.Add(graph.NodeDef{Op: "Add", Inputs: outputs{x, input(g, "y", spec(-1, 4))}})), status.InvalidArgument, "Add")
}

func TestRunWithFeedsControlAndDevices(t *testing.T) {
	g, v := new(graph.Graph), tensor.Variable(floats(0))
	x := input(g, "x", spec(-1))
	held := must(g.Add(graph.NodeDef{Op: "Constant", Attrs: attrs{"value": v}})).Output(0)
	count := must(g.Add(graph.NodeDef{Op: "AssignAdd", Inputs: outputs{held, x}}))
	far := must(g.Add(graph.NodeDef{Op: "Neg", Inputs: outputs{x}, Device: "CPU:1"}))
	y := must(g.Add(graph.NodeDef{Op: "Square", Inputs: outputs{held}, After: []*graph.Node{count}, ColocateWith: far})).Output(0)
	z := apply(g, "Neg", y)

	same(t, "after the update", must(g.Run(feeds{x: floats(3)}, outputs{z}))[0], floats(-9).To("CPU:1"), 0)
	same(t, "fed in the middle", must(g.Run(feeds{y: floats(1)}, outputs{z}))[0], floats(-1), 0)
	must(g.Run(feeds{x: floats(1)}, outputs{far.Output(0)}))
	must(g.Run(feeds{x: floats(10)}, nil, count))
	same(t, "the variable", v, floats(13), 0)
	isError(t, errorOf(g.Run(nil, outputs{z})), status.InvalidArgument, `"x" is needed`)
	isError(t, errorOf(g.Run(feeds{x: tensor.Ones(1, 1)}, outputs{z})), status.InvalidArgument, "float32[-1]")
}

func TestAddGradients(t *testing.T) {
	g := new(graph.Graph)
	x, y := input(g, "x", spec(-1)), input(g, "y", spec(-1))
	product := apply(g, "Mul", x, y)
	z := apply(g, "Mul", product, x)
	first := must(g.AddGradients("", outputs{product}, outputs{x, y}))
	through := must(g.AddGradients("", outputs{z}, outputs{x, product}))
	second := must(g.AddGradients("gradients/sub", through[:1], outputs{x}))
	all := append(append(first, through...), second...)
	prints(t, all, "[gradients/Gradient gradients/Gradient_1 gradients_1/Gradient gradients_1/Gradient_1 gradients/sub/Gradient]")
	prints(t, must(g.Run(feeds{x: floats(3), y: floats(7)}, all)), "[[7] [3] [42] [3] [14]]")
	must(g.AddGradients("p/sub", outputs{z}, outputs{x}))
	for _, prefix := range []string{"p", "x", "p/sub"} {
		isError(t, errorOf(g.AddGradients(prefix, outputs{z}, outputs{x})), status.InvalidArgument, prefix)
	}
}

func TestFunctionsAndImport(t *testing.T) {
	g := new(graph.Graph)
	a, b, c := input(g, "a", spec()), input(g, "b", spec()), input(g, "c", spec())
	ab := apply(g, "Add", a, b)
	abc := apply(g, "Add", ab, c)
	f := must(g.Function("sums", outputs{a, b, c}, outputs{ab, abc}))
	prints(t, f, "func sums(a float32[], b float32[], c float32[]) {\n\tAdd = Add(a, b) float32[]\n\tAdd_1 = Add(Add, c) float32[]\n\treturn Add, Add_1\n}")
	two, ten, three := tensor.Full(2.0), tensor.Full(10.0), tensor.Full(3.0)
	prints(t, graph.Compile(f.Call)(two, ten, three), "[12 15]")
	prints(t, must(g.Function("tail", outputs{ab, c}, outputs{abc, abc})).Call(two, three), "[5 5]")
	isError(t, errorOf(g.Function("f", outputs{a}, outputs{ab})), status.InvalidArgument, `"b"`)
	isError(t, errorOf(g.Function("f", outputs{a, a}, nil)), status.InvalidArgument, "twice")

	must(0, g.AddFunction(f))
	must(0, g.AddFunction(f))
	isError(t, g.AddFunction(must(g.Function("sums", nil, nil))), status.InvalidArgument, "already")
	called := apply(g, "sums", a, a, abc).Node.Output(1)
	isError(t, g.RemoveFunction("sums"), status.InvalidArgument, "calls")

	host := new(graph.Graph)
	x := input(host, "x", spec())
	imported := must(host.Import(g, "in", map[graph.Output]graph.Output{a: x, b: x}))
	prints(t, outputs{imported[a], imported[called]}, "[x in/sums:1]")
	before := host.String()
	isError(t, errorOf(host.Import(g, "in", nil)), status.InvalidArgument, "in/a")
	prints(t, host, before)
	prints(t, must(host.Run(feeds{x: two, imported[c]: three}, outputs{imported[called]})), "[11]")
}

func TestNodesThatTakeFunctions(t *testing.T) {
	one, g := tensor.Of(1), new(graph.Graph)
	function := func(f func(a, b T) T) *graph.Function { return must(graph.Trace(f, one, tensor.Of(2))) }
	less, grow := function(func(a, b T) T { return a.Less(b) }), function(func(a, b T) T { return a.Add(b).Add(1) })
	add := func(op string, attrs map[string]any, inputs ...graph.Output) (*graph.Node, error) {
		return g.Add(graph.NodeDef{Op: op, Attrs: attrs, Inputs: inputs})
	}
	a := must(add("Constant", map[string]any{"value": tensor.Of(-9)})).Output(0)
	b := must(add("Constant", map[string]any{"value": tensor.Of(2)})).Output(0)
	loop := must(add("While", map[string]any{"condition": less, "body": grow}, a, b)).Output(0)
	test := must(add("Call", map[string]any{"function": less}, loop, b)).Output(0)
	branch := must(add("Cond", map[string]any{"then": function(func(a, _ T) T { return a }), "otherwise": grow}, test, loop, b)).Output(0)
	prints(t, must(g.Run(nil, []graph.Output{loop, test, branch})), "[3 false 6]")

	isError(t, errorOf(add("While", map[string]any{"condition": grow, "body": grow}, a, b)), status.InvalidArgument, "one bool")
	isError(t, errorOf(add("While", map[string]any{"condition": less, "body": less}, a, b)), status.InvalidArgument, "the body returns")
	isError(t, errorOf(add("Cond", map[string]any{"then": less, "otherwise": grow}, test, a, b)), status.InvalidArgument, "the other")
	isError(t, errorOf(add("Call", map[string]any{"function": 3}, a)), status.InvalidArgument, "must be a *graph.Function")
	isError(t, errorOf(add("Call", map[string]any{"function": less}, a)), status.InvalidArgument, "takes 2 inputs")
}
