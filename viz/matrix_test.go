package viz

import (
	"strings"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/gonabla/gonabla/internal/display"
)

func TestAMatrixShowsItsValues(t *testing.T) {
	bundle := display.Render(mat.NewDense(2, 2, []float64{1.5, 2, 3, 47}).T())
	for _, form := range []string{display.Text, display.HTML} {
		if text := bundle[form]; !strings.Contains(text, "mat.Transpose") || !strings.Contains(text, "47") {
			t.Errorf("%s: %s", form, text)
		}
	}
	for _, m := range []mat.Matrix{(*mat.Dense)(nil), new(mat.Dense), new(mat.Cholesky), mat.NewDiagDense(100_000, nil)} {
		if display.Render(m)[display.Text] == "" {
			t.Errorf("a %T shows nothing", m)
		}
	}
}
