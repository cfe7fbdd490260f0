package interp

import (
	"strings"
	"testing"

	"github.com/gonabla/gonabla/gradients"
)

func TestFindNaNOutlastsTheCellThatItStops(t *testing.T) {
	defer gradients.FindNaN(false)
	n := newNotebook(t)
	n.run("func root(x *tensor.Tensor) *tensor.Tensor {\n\treturn x.Sqrt()\n}")
	for _, cell := range []string{"gradients.FindNaN(true)\nroot(tensor.Full(-1.0))", "gradients.Grad(root)(tensor.Zeros(2))"} {
		if err := n.try(cell).err; err == nil || !strings.Contains(err.Message, "at cell 1, line 2") {
			t.Errorf("%s\ngot %v", cell, err)
		}
	}
	n.run("gradients.FindNaN(false)")
	n.expect("root(tensor.Full(-1.0)).Item()", "NaN")
}
