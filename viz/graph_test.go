package viz_test

import (
	"encoding/xml"
	"strings"
	"testing"

	"github.com/gonabla/gonabla/internal/display"
	"github.com/gonabla/gonabla/runtime/graph"
	"github.com/gonabla/gonabla/runtime/tensor"
	_ "github.com/gonabla/gonabla/viz"
)

func TestGraphsAreDrawn(t *testing.T) {
	chain := func(length int) *graph.Function {
		f, err := graph.Trace(func(x *tensor.Tensor) *tensor.Tensor {
			for range length {
				x = x.Sin()
			}
			return x.Sum(0)
		}, tensor.Ones(64, 64))
		if err != nil {
			t.Fatal(err)
		}
		return f
	}
	fused, _ := chain(2).Optimized()
	named := new(graph.Graph)
	_, _ = named.Add(graph.NodeDef{Name: "<b>&", Op: "Constant", Attrs: map[string]any{"value": tensor.Of(7)}})
	for value, wanted := range map[any][]string{
		fused: {"program=Sin,Sin", "float32[64 64]", "result"}, named: {"&lt;b&gt;&amp;", "value=7"},
		chain(298): {"Sin_297"}, new(graph.Graph): {"0 nodes"},
	} {
		svg := display.Render(value)[display.SVG]
		if err := xml.Unmarshal([]byte(svg), new(struct{})); err != nil {
			t.Errorf("%v: %v", wanted, err)
		}
		for _, want := range wanted {
			if !strings.Contains(svg, want) {
				t.Errorf("a picture lacks %q", want)
			}
		}
	}
	if long := display.Render(chain(299)); len(long) != 1 || !strings.Contains(long[display.Text], "301 nodes in all") {
		t.Errorf("a long function has %d forms, and the text %.100s", len(long), long[display.Text])
	}
}
