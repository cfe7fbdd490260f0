package session

import (
	"strings"
	"testing"

	"github.com/gonabla/gonabla/kernel/interp/internal/syntax"
)

func problemsOf(text string) (messages string) {
	const names = "type T = *tensor.Tensor\nvar x, labels T\nvar f func(T) T\nvar loss func() T\nvar opt *optim.Optimizer\nmodel := nn.Linear(1, 1)\n"
	for _, problem := range New().Check(&syntax.Source{Text: names + text}).Problems {
		messages += problem.Message + "\n"
	}
	return messages
}

func TestHabitsGetAdvice(t *testing.T) {
	for text, want := range map[string]string{
		"x * 2":                           "as in x.Mul(y)",
		"1 - x":                           "as in x.Sub(y)",
		"x + x.Sin()/x":                   "as in x.Div(y)",
		"x > 0.5":                         "as in x.Greater(y)",
		"x += x":                          "as in x.Add(y)",
		"func g(y T) T { return -y }":     "as in x.Neg()",
		"x.Sin()[0]":                      "use x.At(i), or x.Take(axis, indices)",
		"x[1:]":                           "use x.Slice(axis, from, to)",
		"model(x)":                        "call its method Forward",
		"model.Parameters()":              "like nn.Params(model)",
		"x.Sin().Detach()":                "like gradients.Stop(x)",
		"opt.zero_grad()":                 "like opt.Minimize(loss)",
		"tensor.Cat(0, x)":                "like tensor.Concat(0, x, x)",
		"torch.randn(1)":                  "as in tensor.Randn(2, 3)",
		"optim.Adam(model, 1)":            "lists a model's variables",
		"opt.Minimize(x)":                 "{ return ... }",
		"viz.Images([]float64{1})":        "tensor.Of makes a tensor of Go values",
		"math.Sqrt(x.Sum())":              "Item() gives a tensor's one number",
		"viz.Color(x.Sum())":              "by their classes",
		`1 + "a"`:                         "untyped string)",
		"x.Nonsense()":                    "no field or method Nonsense)",
		"var n strings.Builder; n.View()": "no field or method View)",
	} {
		if got := problemsOf(text); !strings.HasSuffix(got, want+"\n") {
			t.Errorf("%s: got %q, want it to end with %q", text, got, want)
		}
	}
}

func TestAdvisedCodeCompiles(t *testing.T) {
	var code []string
	for _, ours := range spellings {
		code = append(code, ours)
	}
	for _, method := range operatorMethods {
		code = append(code, "x."+method+"(x)")
	}
	if problems := problemsOf(strings.Join(code, "\n")); problems != "" {
		t.Error(problems)
	}
}
