package checkpoint

import (
	"github.com/gonabla/gonabla/gradients/internal/named"
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/internal/format/safetensors"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// convert gives the variables PyTorch's tensors, in our layouts. To hold those beside the model would double
// its memory. So it first checks the header and reads the data through, which is all that can be refused or
// interrupted, and then reads it again, a piece at a time, into the variables.
func convert(file *safetensors.File, entries map[string]safetensors.Entry, variables named.Variables, structs []named.Struct, s *settings) error {
	filters := filtersOf(structs)
	channelsLast := func(x, variable *tensor.Tensor) *tensor.Tensor {
		if filters[variable] && (x.Rank() == 3 || x.Rank() == 4) {
			return x.MoveAxis(1, -1)
		}
		return x
	}
	outlines := map[string]*tensor.Tensor{} // of one element each
	for path, e := range entries {
		outlines[path] = channelsLast(tensor.Zeros().As(e.DType).BroadcastTo(e.Shape...), variables[path])
	}
	if faults := variables.Mismatches(outlines); len(faults) > 0 {
		return named.MismatchError("", faults)
	}
	orders := ordersOf(variables, structs, s)
	assign := func(variable *tensor.Tensor, e safetensors.Entry) error {
		for from, rows := range e.Pieces() {
			piece, err := file.Read(rows)
			if err != nil {
				return status.Errorf(status.DataLoss, "", "the file has changed while it was being loaded, so the model has only some of its weights; load it again: %w", err)
			}
			raw.Scratch(func() *tensor.Tensor {
				order := orders[variable]
				x := order.columns(channelsLast(piece, variable)).As(variable.DType()).To(variable.Device())
				if order.first <= 1 && rows.Shape.Equal(e.Shape) {
					variable.Assign(x)
				} else {
					raw.ApplyAll(backend.NewOp("AssignAt", 0), variable, order.rows(from, x.Dim(0), variable.Dim(0)).To(variable.Device()), x)
				}
				return nil
			})
			raw.Release(piece)
		}
		return nil
	}
	return safetensors.Prefetch(entries, func(entries map[string]safetensors.Entry) (err error) {
		variables.BetweenSteps(func() {
			scope.Atomically(func() {
				for path, e := range entries {
					if err = assign(variables[path], e); err != nil {
						return
					}
				}
			})
		})
		return err
	})
}
