package summary

import (
	"cmp"
	"fmt"
	"html"
	"reflect"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/gonabla/gonabla/gradients"
	"github.com/gonabla/gonabla/gradients/nn"
	"github.com/gonabla/gonabla/gradients/optim"
	"github.com/gonabla/gonabla/internal/display"
	"github.com/gonabla/gonabla/internal/model/walk"
	"github.com/gonabla/gonabla/internal/system/maplock"
	"github.com/gonabla/gonabla/runtime/tensor"
	"github.com/gonabla/gonabla/viz/internal/shade"
)

// A tree shows up to mostChildren of each node, and about mostLines in all.
const (
	mostChildren = 50
	mostLines    = 300
)

// A node is a tensor, a plain value, or something that holds them.
type node struct {
	name, kind string
	tensor     *tensor.Tensor
	children   []*node
	// params counts the elements of the trainable variables that are first met here.
	params int
	// relevant is set if the node is or holds a tensor or a layer.
	relevant bool
}

// Tree returns the forms of a model, or of any struct, map or slice that holds
// tensors, as a tree. It returns nil for other values.
func Tree(value any) display.Bundle {
	b := treeBuilder{skip: map[walk.Reference]bool{}, counted: map[*tensor.Tensor]bool{}}
	root := b.build(walk.Node{Value: reflect.ValueOf(value)})
	if root == nil || !root.relevant {
		return nil
	}
	if b.nodes > mostNodes {
		root.kind += " (too large to count in full)"
	}
	var p treePrinter
	p.print(root, "", "", 0)
	return display.Bundle{display.Text: strings.TrimSuffix(p.text.String(), "\n"), display.HTML: Block(p.html.String())}
}

type treeBuilder struct {
	// skip has the references that enclose the present node, and the pointers that led to no tensor.
	skip    map[walk.Reference]bool
	counted map[*tensor.Tensor]bool
	nodes   int
}

// mostNodes ends the walk of a value that is too tangled to be a model.
const mostNodes = 200_000

var layerType = reflect.TypeFor[nn.Layer]()

// opaque reports whether a type's insides are no part of a model.
func opaque(t reflect.Type) bool {
	root, _, _ := strings.Cut(t.PkgPath(), "/")
	if reflect.PointerTo(t).Implements(layerType) {
		return false
	}
	for field := range t.Fields() {
		if field.Type == reflect.TypeFor[sync.Mutex]() || field.Type == reflect.TypeFor[sync.RWMutex]() {
			return true // another goroutine may be changing it
		}
	}
	standard := root != "" && root != "main" && !strings.Contains(root, ".")
	return standard || t == reflect.TypeFor[optim.Optimizer]() || t == reflect.TypeFor[gradients.Tape]()
}

// bare reports whether a type is a scalar, or lists of scalars.
func bare(t reflect.Type) bool {
	for t.Kind() == reflect.Slice && t.Name() == "" || t.Kind() == reflect.Array {
		t = t.Elem()
	}
	return walk.IsScalar(t)
}

func (b *treeBuilder) build(v walk.Node) (n *node) {
	if b.nodes++; !v.IsValid() || b.nodes > mostNodes {
		return nil
	}
	t, kind := v.Type(), v.Kind()
	if t == walk.TensorType {
		return b.leaf(v.Tensor())
	}
	if kind == reflect.Pointer || kind == reflect.Map || kind == reflect.Slice {
		ref, ok := v.Reference()
		if !ok || b.skip[ref] {
			return nil
		}
		b.skip[ref] = true
		defer func() { b.skip[ref] = kind == reflect.Pointer && (n == nil || !n.relevant) }()
	}
	n = &node{kind: strings.TrimSuffix(t.Name(), "Layer")}
	switch kind {
	case reflect.Interface, reflect.Pointer:
		for held := range v.Parts() {
			return b.build(held)
		}
		return nil
	case reflect.Struct:
		if opaque(t) {
			return &node{kind: t.String()}
		}
		b.fields(n, v)
	case reflect.Slice, reflect.Array:
		n.kind = cmp.Or(n.kind, fmt.Sprintf("slice of %d", v.Len()))
		b.elements(n, v)
	case reflect.Map:
		n.kind = cmp.Or(n.kind, fmt.Sprintf("map of %d", maplock.Len(v.Value)))
		b.elements(n, v)
	case reflect.String:
		n.kind = fmt.Sprintf("%.60q", v)
	default:
		if !walk.IsScalar(t) {
			return nil
		}
		n.kind = v.String()
	}
	return n
}

func (b *treeBuilder) leaf(x *tensor.Tensor) *node {
	if x == nil {
		return &node{kind: "nil"}
	}
	n := &node{tensor: x, relevant: true}
	if x.Trainable() && !b.counted[x] {
		b.counted[x], n.params = true, x.Size()
	}
	return n
}

func (b *treeBuilder) fields(n *node, v walk.Node) {
	t := v.Type()
	n.kind, n.relevant = cmp.Or(n.kind, "struct"), reflect.PointerTo(t).Implements(layerType)
	for part := range v.Parts() {
		field, child := part.Field(), b.build(part)
		switch {
		case t == reflect.TypeFor[nn.FuncLayer]() && field.Type.Kind() == reflect.Func:
			n.kind = functionName(part.Value)
		case child == nil:
		case t == reflect.TypeFor[nn.SequentialLayer]() && child.relevant:
			n.children, n.params = child.children, child.params
		case child.relevant || field.IsExported() && t.PkgPath() != layerType.PkgPath(): // a user's own settings
			n.adopt(field.Name, child)
		}
	}
	if t.PkgPath() != layerType.PkgPath() {
		return
	}
	// One type of layer serves several constructors, and notes which one made it.
	if op := v.FieldByName("op"); op.Kind() == reflect.String {
		n.kind = cmp.Or(op.String(), n.kind)
	}
}

// functionName names the layer that nn.Func made of a tensor method by that method.
func functionName(f reflect.Value) string {
	if _, method, ok := strings.Cut(runtime.FuncForPC(f.Pointer()).Name(), "/tensor.(*Tensor)."); ok {
		return method
	}
	return "Func"
}

func (b *treeBuilder) elements(n *node, v walk.Node) {
	if bare(v.Type().Elem()) {
		return
	}
	for element := range v.Parts() {
		name, _ := element.Name()
		n.adopt(name, b.build(element))
	}
	slices.SortFunc(n.children, func(a, b *node) int { // so that the key "2" comes before "10"
		i, _ := strconv.Atoi(a.name)
		j, _ := strconv.Atoi(b.name)
		return cmp.Or(cmp.Compare(i, j), cmp.Compare(a.name, b.name))
	})
}

func (n *node) adopt(name string, child *node) {
	if child != nil {
		child.name = shade.Printable(name)
		n.children, n.params, n.relevant = append(n.children, child), n.params+child.params, n.relevant || child.relevant
	}
}

type treePrinter struct {
	text, html strings.Builder
	lines      int
}

// print writes a node after first, and its children after rest.
func (p *treePrinter) print(n *node, first, rest string, depth int) {
	p.lines++
	name, count := "", ""
	if depth > 0 {
		name = n.name + ":"
	}
	if n.params > 0 && n.tensor == nil {
		count = Commas(n.params) + " parameters"
	}
	text, markup := joinWords(n.kind, count), joinWords("<b>"+html.EscapeString(n.kind)+"</b>", tinted(shade.Ink, count))
	if n.tensor != nil {
		h := Describe(n.tensor)
		h.Place = strings.TrimSuffix(h.Place, " variable")
		text, markup = h.String(), h.html()
	}
	p.text.WriteString(first + strings.TrimSpace(name+" "+text) + "\n")
	markup = strings.TrimSpace(html.EscapeString(name) + " " + markup)
	if len(n.children) == 0 {
		p.html.WriteString(`<div style="margin-left:14px">` + markup + "</div>")
		return
	}
	state := ""
	if depth == 0 || depth == 1 && p.lines < 30 {
		state = " open"
	}
	fmt.Fprintf(&p.html, `<details%s><summary>%s</summary><div style="margin-left:18px">`, state, markup)
	for i, child := range n.children {
		if i == mostChildren || p.lines >= mostLines {
			more := &node{name: "…", kind: Commas(len(n.children)-i) + " more"}
			p.print(more, rest+"└─ ", "", depth+1)
			break
		}
		if i == len(n.children)-1 {
			p.print(child, rest+"└─ ", rest+"   ", depth+1)
		} else {
			p.print(child, rest+"├─ ", rest+"│  ", depth+1)
		}
	}
	p.html.WriteString("</div></details>")
}
