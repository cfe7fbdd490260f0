package firstnan

import (
	"fmt"
	"math"
	"strings"

	"github.com/gonabla/gonabla/internal/base/lists"
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/tensor"
)

const (
	mostInputs = 6
	// A tensor of up to fewValues elements is described by its values.
	fewValues = 6
)

// A report is a headline over a table of facts.
type report struct {
	op, headline string
	position     scope.Position
	rows         [][2]string
}

func (r *report) add(name, fact string) { r.rows = append(r.rows, [2]string{name, fact}) }

func (r *report) addInputs(inputs []*tensor.Tensor) {
	for i, x := range inputs[:min(len(inputs), mostInputs)] {
		r.add(inputName(i, len(inputs)), describe(x))
	}
}

func inputName(i, count int) string {
	if count == 1 {
		return "input"
	}
	return fmt.Sprint("input ", i+1)
}

// failure returns the report as an error. The op has a row too, since a composite
// op, such as a layer, puts its own name on the errors of its parts.
func (r *report) failure(cure string) error {
	text := r.headline
	if where := r.position.String(); where != "" {
		text += " at " + where
	}
	rows, width := append([][2]string{{"op", r.op}}, r.rows...), 0
	for _, row := range rows {
		width = max(width, len(row[0]))
	}
	for _, row := range rows {
		text += fmt.Sprintf("\n  %-*s  %s", width, row[0], row[1])
	}
	return status.Errorf(status.OutOfRange, r.op, "%s\nLikely cure: %s", text, cure)
}

// describe returns a tensor in one line, with the counts that explain most faults.
func describe(x *tensor.Tensor) string {
	spec := raw.Inner(x).Spec().String()
	if raw.Inner(x).Device().IsParallel() {
		return strings.Join(lists.Map(raw.Leaves(x), describe), "; ")
	}
	if x.Size() <= fewValues {
		return spec + "  " + listed(x)
	}
	if x.DType().Is(backend.Complexes) {
		x, spec = x.Abs(), spec+"  magnitudes"
	} else if x.DType() == tensor.String {
		return spec
	}
	var (
		low, high, sum          = math.Inf(1), math.Inf(-1), 0.0
		negative, zero, numbers int
		nan, above, below       int
	)
	for _, v := range x.Float64s() {
		switch {
		case math.IsNaN(v):
			nan++
		case math.IsInf(v, 1):
			above++
		case math.IsInf(v, -1):
			below++
		default:
			low, high, sum, numbers = min(low, v), max(high, v), sum+v, numbers+1
			if v < 0 {
				negative++
			} else if v == 0 {
				zero++
			}
		}
	}
	if numbers > 0 {
		spec += fmt.Sprintf("  from %.4g to %.4g, mean %.4g", low, high, sum/float64(numbers))
	}
	var counts []string
	for i, n := range []int{negative, zero, nan, above, below} {
		if n > 0 {
			counts = append(counts, fmt.Sprint(n, []string{" negative", " zero", " NaN", " +Inf", " -Inf"}[i]))
		}
	}
	return strings.TrimSpace(spec + "  " + strings.Join(counts, ", "))
}

func listed(x *tensor.Tensor) string { return strings.Join(strings.Fields(x.String()), " ") }

// example returns one element of an elementwise op, as "Sqrt(-1) = NaN, at index [0]".
func example(op string, operands []*tensor.Tensor, result *tensor.Tensor, index []int) string {
	return fmt.Sprintf("%s(%s) = %s, at index %v", op, strings.Join(lists.Map(operands, listed), ", "), listed(result), index)
}
