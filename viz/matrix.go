package viz

import (
	"fmt"
	"html"
	"reflect"

	"gonum.org/v1/gonum/mat"

	"github.com/gonabla/gonabla/internal/display"
	"github.com/gonabla/gonabla/runtime/tensormat"
	"github.com/gonabla/gonabla/viz/internal/summary"
)

// matrixBundle shows one of gonum's matrices as it would the tensor of its values. It
// returns nil for one that has no values to give, such as a factorisation that has not been made.
func matrixBundle(m mat.Matrix) (bundle display.Bundle) {
	if v := reflect.ValueOf(m); v.Kind() == reflect.Pointer && v.IsNil() {
		return display.Bundle{display.Text: "<nil>"}
	}
	// A band or a diagonal may stand for far more elements than it holds.
	const mostElements = 1 << 26
	_ = mat.Maybe(func() { // the error is the nil result
		if rows, columns := m.Dims(); rows*columns <= mostElements {
			bundle = summary.Tensor(tensormat.Tensor(m))
		}
	})
	if name := fmt.Sprintf("%T", m); bundle != nil {
		bundle[display.Text] = name + "\n" + bundle[display.Text]
		if page := bundle[display.HTML]; page != "" {
			bundle[display.HTML] = "<div><code>" + html.EscapeString(name) + "</code></div>" + page
		}
	}
	return bundle
}
