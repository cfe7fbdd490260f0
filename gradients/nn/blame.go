package nn

import (
	"errors"
	"fmt"
	"reflect"
	"strconv"
	"strings"

	"github.com/gonabla/gonabla/runtime/status"
)

// maxBlamed bounds the nested calls that pass on a panic, since each walks the whole stack again.
const maxBlamed = 200

// A layerPlace is the end of an error's message, which says where in a model it arose.
type layerPlace struct {
	path, kind string // as in "2.0" and "Linear"
	failure    *status.Error
}

func (p *layerPlace) Error() string {
	return fmt.Sprintf("(in layer %s of the Sequential, %s)", p.path, p.kind)
}

func (p *layerPlace) Unwrap() error { return p.failure }

// blame is deferred. If the layer at *index is panicking over its arguments, it adds that layer to the message.
func (s *SequentialLayer) blame(index *int) {
	if *index >= len(s.Layers) {
		return
	}
	cause := recover()
	if cause == nil { // the goroutine was interrupted
		return
	}
	failure, ok := cause.(*status.Error)
	if !ok || failure.Code != status.InvalidArgument {
		panic(cause)
	}
	layer := s.Layers[*index]
	place := &layerPlace{strconv.Itoa(*index), kindOf(layer), failure}
	if inner, ok := errors.AsType[*layerPlace](failure); ok {
		if _, nested := layer.(*SequentialLayer); !nested {
			panic(cause)
		}
		place = &layerPlace{place.path + "." + inner.path, inner.kind, inner.failure}
	}
	panic(status.Errorf(failure.Code, failure.Op, "%s %w", place.failure.Message, place))
}

func kindOf(layer Layer) string {
	if f, ok := layer.(*FuncLayer); ok && f != nil && f.op != "" {
		return f.op
	}
	t := reflect.TypeOf(layer)
	if t == nil {
		return "nil"
	}
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if t.PkgPath() == reflect.TypeFor[FuncLayer]().PkgPath() {
		return strings.TrimSuffix(t.Name(), "Layer")
	}
	return t.Name()
}
