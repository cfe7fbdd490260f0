package opsample

import "github.com/gonabla/gonabla/runtime/backend"

// Every elementwise op gets samples here. One that is not smooth from -3 to 3 needs a domain.
var domains = map[string][2]float64{
	"Sqrt": {0.2, 3}, "Rsqrt": {0.2, 3}, "Log": {0.2, 3}, "Log1p": {-0.5, 3}, "Pow": {0.3, 3}, "Tan": {-1.2, 1.2},
	"Asin": {-0.9, 0.9}, "Acos": {-0.9, 0.9}, "Atanh": {-0.9, 0.9}, "Acosh": {1.2, 4},
	"ErfInv": {-0.9, 0.9}, "LogGamma": {0.3, 5}, "Polygamma": {2, 4}, "XLogY": {0.2, 3},
	"Div": {1, 9}, "DivNoNaN": {1, 9}, "FloorDiv": {1, 9}, "Mod": {1, 9},
}

func init() {
	for _, def := range backend.Defs() {
		if def.Elementwise() == 0 {
			continue
		}
		domain, ok := domains[def.Name]
		if !ok {
			domain = [2]float64{-3, 3}
		}
		for _, shapes := range [][3]backend.Shape{{{19}, {19}, {19}}, {{2, 1, 3}, {2, 1}, {}}, {{}, {}, {}}, {{0, 2}, {2}, {1}}} {
			var args []any
			for i, shape := range shapes[:def.Inputs] {
				in := between(domain[0], domain[1], shape...)
				if def.Name == "Where" && i == 0 {
					in = in.as(backend.Bool)
				}
				args = append(args, in)
			}
			add(def.Name, args...)
		}
	}
	add("Fused", values(40, 30), values(30), backend.Program{Inputs: 2, Steps: []backend.Step{
		{DType: backend.Float32, Value: 0.5},
		{Op: "Mul", DType: backend.Float32, Args: []int{0, 2}},
		{Op: "LogAddExp", DType: backend.Float32, Args: []int{3, 1}},
	}})
}
