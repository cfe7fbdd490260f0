package viz

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"weak"

	"github.com/gonabla/gonabla/internal/core/paralleldevice"
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/internal/display/board"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/tensor"
	"github.com/gonabla/gonabla/viz/internal/summary"
)

const (
	listedTensors = 1000
	// A view has up to viewSide elements along each of two axes, or viewLength along one.
	viewSide    = 200
	viewLength  = 4000
	longestText = 20_000
)

// publishTensors adds the list of tensors to the dashboard, at its first call.
var publishTensors = sync.OnceFunc(func() { board.Add(board.Tensors, 1, func() board.Reader { return readTensors }) })

type watchedModel struct {
	title  string
	params []weak.Pointer[tensor.Tensor]
}

var latestModel atomic.Pointer[watchedModel]

// publishParams lists a run's parameters among the dashboard's tensors, in place of the last run's.
func publishParams(title string, params []*tensor.Tensor) {
	model := &watchedModel{title: title}
	for _, param := range params {
		model.params = append(model.params, weak.Make(param))
	}
	latestModel.Store(model)
	publishTensors()
	board.Changed(board.Tensors)
}

// readTensors lists the tensors and answers the query, for a browser that is showing them.
func readTensors(query board.Query) []board.Message {
	if !query.Open {
		return nil
	}
	list, byName := []board.Listed{}, map[string]*tensor.Tensor{}
	var add func(group, name string, x *tensor.Tensor)
	add = func(group, name string, x *tensor.Tensor) {
		if x == nil || len(list) == listedTensors {
			return
		}
		if paralleldevice.HasComponents(raw.Inner(x)) {
			_ = tensor.Try(func() { // one that has no value is left out
				for i, part := range paralleldevice.Components("Show", raw.Inner(x)) {
					add(group, fmt.Sprintf("%s, component %d", name, i), raw.Public(part))
				}
			})
			return
		}
		if name = clip(name); byName[name] != nil {
			name = fmt.Sprintf("%s (%d)", name, len(list))
		}
		byName[name] = x
		list = append(list, board.Listed{
			Name: name, Group: group, DType: x.DType().String(), Device: string(x.Device()), Shape: append([]int{}, x.Shape()...),
		})
	}
	for _, variable := range board.Variables() {
		add("Variables", variable.Name, variable.Tensor)
	}
	if model := latestModel.Load(); model != nil {
		for i, pointer := range model.params {
			if param := pointer.Value(); param != nil {
				add("Parameters of "+model.title, paramName(param, i), param)
			}
		}
	}
	messages := []board.Message{{Tensors: list}}
	if query.Name == "" {
		return messages
	}
	view := &board.View{Name: query.Name, Slice: query.Slice}
	if x := byName[query.Name]; x == nil {
		view.Error = "there is no such tensor now"
	} else if err := fillView(view, x); err != nil {
		view.Error = err.Error()
	}
	return append(messages, board.Message{View: view})
}

// A span is what a slice takes of one axis.
type span struct {
	from, to, step int
	// single is set for a plain index, which drops its axis.
	single bool
}

// parseSlice reads NumPy's notation, with positive steps, and returns a span for every axis.
func parseSlice(text string, shape []int) ([]span, error) {
	var parts []string
	if text = strings.Trim(text, "[], \t"); text != "" {
		parts = strings.Split(text, ",")
	}
	if i := slices.IndexFunc(parts, func(part string) bool { return strings.TrimSpace(part) == "..." }); i >= 0 {
		parts = slices.Replace(parts, i, i+1, slices.Repeat([]string{":"}, max(len(shape)-len(parts)+1, 0))...)
	}
	if len(parts) > len(shape) {
		return nil, fmt.Errorf("there are %d indices for %d axes", len(parts), len(shape))
	}
	spans := make([]span, len(shape))
	for axis, n := range shape {
		part := ":"
		if axis < len(parts) {
			part = strings.TrimSpace(parts[axis])
		}
		var err error
		if spans[axis], err = parseSpan(part, n); err != nil {
			return nil, fmt.Errorf("axis %d: %w", axis, err)
		}
	}
	return spans, nil
}

func parseSpan(text string, n int) (span, error) {
	malformed := fmt.Errorf("%q is not an index such as 3, -1, 2:10 or ::2", text)
	fields, numbers := strings.Split(text, ":"), []int{0, n, 1}
	if text == "" || len(fields) > len(numbers) {
		return span{}, malformed
	}
	for i, field := range fields {
		if field = strings.TrimSpace(field); field != "" {
			var err error
			if numbers[i], err = strconv.Atoi(field); err != nil {
				return span{}, malformed
			}
		}
	}
	place := func(i int) int {
		if i < 0 {
			i += n
		}
		return min(max(i, 0), n)
	}
	from := place(numbers[0])
	switch {
	case len(fields) == 1 && (numbers[0] < -n || numbers[0] >= n):
		return span{}, fmt.Errorf("index %d is outside its length of %d", numbers[0], n)
	case len(fields) == 1:
		return span{from, from + 1, 1, true}, nil
	case numbers[2] < 1:
		return span{}, errors.New("the step must be positive")
	}
	return span{from: from, to: max(place(numbers[1]), from), step: min(numbers[2], max(n, 1))}, nil
}

// fillView describes the slice of x that the view names, and reads its first matrix.
func fillView(view *board.View, x *tensor.Tensor) error {
	spans, err := parseSlice(view.Slice, x.Shape())
	if err != nil {
		return err
	}
	return tensor.Try(func() {
		summary.Quietly(func() {
			var axes []board.Axis
			for axis, s := range spans {
				x = x.SliceStep(axis, s.from, s.to, s.step)
				view.Origin = append(view.Origin, s.from)
				if !s.single {
					axes = append(axes, board.Axis{Of: axis, Step: s.step})
				}
			}
			for axis, s := range slices.Backward(spans) {
				if s.single {
					x = x.Squeeze(axis)
				}
			}
			view.Summary = clip(Summary(x))
			switch {
			case x.Size() == 0:
			case x.DType() == tensor.String:
				view.Text = fmt.Sprintf("%.*s", longestText, x.String())
			default:
				readMatrix(view, x, axes)
			}
		})
	})
}

// readMatrix reads x's last two axes, thinned to fit a view, and notes what it leaves out.
func readMatrix(view *board.View, x *tensor.Tensor, axes []board.Axis) {
	var notes []string
	if leading := x.Rank() - 2; leading > 0 {
		if matrices := x.Shape()[:leading].Size(); matrices > 1 {
			notes = append(notes, "the first of "+summary.Commas(matrices)+" matrices")
		}
		x, axes = x.At(make([]int, leading)...), axes[leading:]
	}
	limit := viewSide
	if x.Rank() == 1 {
		limit = viewLength
	}
	for i, axis := range axes {
		step := (x.Dim(i)-1)/limit + 1
		if step > 1 {
			notes = append(notes, fmt.Sprintf("1 in %s along axis %d", summary.Commas(step), axis.Of))
		}
		x = x.SliceStep(i, 0, x.Dim(i), step)
		view.Axes = append(view.Axes, board.Axis{Of: axis.Of, Count: x.Dim(i), Step: axis.Step * step})
	}
	if x.DType().Is(backend.Complexes) {
		notes = append(notes, "magnitudes")
	}
	if view.Values = summary.Real(x).Float64s(); notes != nil {
		view.Note = "Showing " + strings.Join(notes, ", ") + "."
	}
	if x.DType().Is(backend.Integers) && slices.ContainsFunc(view.Values, func(v float64) bool { return math.Abs(v) >= 1<<53 }) {
		for _, n := range x.As(tensor.Int64).Ints() {
			digits := strconv.Itoa(n)
			if x.DType() == tensor.Uint64 {
				digits = strconv.FormatUint(uint64(n), 10)
			}
			view.Integers = append(view.Integers, digits)
		}
	}
}
