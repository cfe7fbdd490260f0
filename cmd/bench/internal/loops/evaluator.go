package loops

type expression interface {
	evaluate(variables map[string]float64) float64
}

type (
	number   float64
	variable string
	binary   struct {
		operator    byte
		left, right expression
	}
)

func (n number) evaluate(map[string]float64) float64             { return float64(n) }
func (v variable) evaluate(variables map[string]float64) float64 { return variables[string(v)] }

func (b *binary) evaluate(variables map[string]float64) float64 {
	x, y := b.left.evaluate(variables), b.right.evaluate(variables)
	switch b.operator {
	case '+':
		return x + y
	case '-':
		return x - y
	}
	return x * y
}

func randomExpression(g *generator, depth int) expression {
	switch {
	case depth > 0:
		return &binary{"+-*"[g.below(3)], randomExpression(g, depth-1), randomExpression(g, depth-1)}
	case g.below(2) == 0:
		return number(float64(g.below(10)) / 10)
	}
	return variable([]string{"x", "y"}[g.below(2)])
}

func countVariables(e expression) int {
	switch e := e.(type) {
	case variable:
		return 1
	case *binary:
		return countVariables(e.left) + countVariables(e.right)
	}
	return 0
}

// Evaluator walks a tree of expressions through an interface, and by a type switch.
func Evaluator() int {
	e, total := randomExpression(&generator{3}, 8), 0
	for i := range 800 {
		if e.evaluate(map[string]float64{"x": float64(i) / 800, "y": 0.5}) > 0 {
			total++
		}
		total += countVariables(e)
	}
	return total
}
