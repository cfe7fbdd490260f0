package summary

import (
	"fmt"
	"strings"

	"github.com/gonabla/gonabla/internal/core/devices"
	"github.com/gonabla/gonabla/internal/core/paralleldevice"
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/internal/display"
	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/tensor"
	"github.com/gonabla/gonabla/viz/internal/shade"
)

// mostComponents of a parallel tensor are displayed.
const mostComponents = 8

func isParallel(x *tensor.Tensor) bool { return paralleldevice.HasComponents(raw.Inner(x)) }

// pooled returns the elements of all a parallel tensor's components as one vector.
// It is for use under [Quietly].
func pooled(x *tensor.Tensor) (all *tensor.Tensor) {
	leaves := raw.Leaves(x)
	devices.On(raw.Inner(leaves[0]).Device(), func() {
		for i, leaf := range leaves {
			leaves[i] = leaf.Flatten().To(leaves[0].Device())
		}
		all = tensor.Concat(0, leaves...)
	})
	return all
}

// describeParallel is Describe with the figures of all the components together.
func describeParallel(x *tensor.Tensor) (h Headline) {
	Quietly(func() {
		all := pooled(x)
		if h = Describe(all); all.Size() <= tiny {
			h.Figures = strings.Join(strings.Fields(x.String()), " ")
		}
	})
	h.Spec, h.Place, h.Flags = specOf(x), placeOf(x), joinWords(h.Flags, drift(x))
	return h
}

// drift warns of a variable that is no longer mirrored, as weights are once their gradients were not averaged.
func drift(x *tensor.Tensor) string {
	if x.IsVariable() && status.CodeOf(tensor.Try(func() { raw.Inner(x).Read("Show", nil) })) == status.FailedPrecondition {
		return "components differ"
	}
	return ""
}

func specOf(x *tensor.Tensor) string {
	if tensor.Try(func() { x.Rank() }) != nil {
		return x.DType().String() + " of mixed ranks"
	}
	return raw.Inner(x).Spec().String()
}

func placeOf(x *tensor.Tensor) string {
	if x.IsVariable() {
		return string(x.Device()) + " variable"
	}
	return string(x.Device())
}

// components returns the forms of a parallel tensor: each component's, under a heading.
func components(x *tensor.Tensor) display.Bundle {
	parts := raw.Publics(paralleldevice.Components("Show", raw.Inner(x)))
	defer raw.Release(parts...)
	heading := Headline{Spec: specOf(x), Place: placeOf(x), Flags: drift(x)}
	text, cards := heading.String(), ""
	for i, part := range parts[:min(len(parts), mostComponents)] {
		own, label := Tensor(part), fmt.Sprint(i, ": ")
		text += "\n" + label + strings.ReplaceAll(own[display.Text], "\n", "\n"+strings.Repeat(" ", len(label)))
		cards += `<div style="border-left:2px solid ` + shade.Hex(shade.Blue) + `;padding-left:8px;max-width:100%;overflow-x:auto">` +
			tinted(shade.Ink, fmt.Sprint("component ", i)) + own[display.HTML] + "</div>"
	}
	if more := len(parts) - mostComponents; more > 0 {
		note := "… and " + Commas(more) + " more"
		text, cards = text+"\n"+note, cards+tinted(shade.Ink, note)
	}
	return display.Bundle{
		display.Text: text,
		display.HTML: Block(heading.html() + `<div style="display:flex;flex-wrap:wrap;align-items:flex-start;gap:8px 24px;margin-top:4px">` + cards + "</div>"),
	}
}
