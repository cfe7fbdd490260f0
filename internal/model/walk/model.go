package walk

import (
	"reflect"
	"strings"

	"github.com/gonabla/gonabla/internal/version"
	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// A Place is a node in a model. Its Value is addressable, but is a copy if it came from a map or an interface.
type Place struct {
	Node
	// Parent holds the place. It is nil at the root.
	Parent *Place
	// First is set if the place is a pointer, a map or a slice that the walk has entered already, at First.
	First *Place
	// Path has the names on the way from the root, such as "Blocks.0.Weight". It leaves
	// out fields with the tag `walk:"inline"`, so a Sequential's paths are as in PyTorch.
	Path string
}

func (p *Place) pathTo(part Node) string {
	switch name, ok := part.Name(); {
	case !ok || part.Field().Tag.Get("walk") == "inline":
		return p.Path
	case p.Path == "":
		return name
	default:
		return p.Path + "." + name
	}
}

// Home returns the nearest pointer, slice or map that holds the place. If there
// is none, the model was passed by value, and Store would change only a copy.
func (p *Place) Home() *Place {
	for p = p.Parent; p != nil; p = p.Parent {
		if _, ok := p.Reference(); ok {
			break
		}
	}
	return p
}

// Store sets the place, and writes any copies back to the interfaces and the map that they came from.
func (p *Place) Store(v reflect.Value) {
	p.Set(v)
	for home := p.Home(); p.Parent != nil && p != home; p = p.Parent {
		switch p.Parent.Kind() {
		case reflect.Interface:
			p.Parent.Set(p.Value)
		case reflect.Map:
			p.Parent.SetMapIndex(p.Key, p.Value)
		}
	}
}

// Model calls visit for each place in a model, depth first, and enters those for which it returns true.
// It enters what is shared only once. It skips lists of scalars, and the insides of tapes, optimisers
// and displays: a struct may keep those beside its layers, but what they refer to is not the model's.
func Model(root Node, visit func(*Place) bool) {
	entered := map[Reference]*Place{}
	var walk func(n Node, parent *Place)
	walk = func(n Node, parent *Place) {
		n.Value = Addressable(n.Value)
		at := &Place{Node: n, Parent: parent}
		if parent != nil {
			at.Path = parent.pathTo(n)
		}
		ref, isReference := n.Reference()
		if at.First = entered[ref]; !visit(at) || at.First != nil || isLeaf(n.Type()) {
			return
		}
		if isReference {
			entered[ref] = at
		}
		for part := range withWeightsOnly(n).Parts() {
			walk(part, at)
		}
	}
	walk(root, nil)
}

// withWeightsOnly returns in place of a graph.Function that has weights of its own, the map of them.
func withWeightsOnly(n Node) Node {
	if n.Type().PkgPath() != version.Module+"/runtime/graph" {
		return n
	}
	if f, ok := n.Addr().Interface().(interface {
		Weights() map[string]*tensor.Tensor
	}); ok {
		if weights := f.Weights(); len(weights) > 0 {
			return Node{Value: reflect.ValueOf(weights)}
		}
	}
	return n
}

func isLeaf(t reflect.Type) bool {
	if kind := t.Kind(); kind == reflect.Slice || kind == reflect.Array || kind == reflect.Map {
		return IsScalar(t.Elem())
	}
	pkg, ours := strings.CutPrefix(t.PkgPath(), version.Module+"/")
	return ours && (pkg == "gradients" || pkg == "gradients/optim" || pkg == "viz")
}

// Pointers calls visit with each variable of a model, and with a pointer to each of its structs,
// once each, under its first path. If the value cannot be a model, it panics in the name of op.
// It returns the path of a place that may hide more of the model, or "" if there is none.
func Pointers(op string, model any, visit func(path string, pointer any)) (opaque string) {
	v := reflect.ValueOf(model)
	if !v.IsValid() || v.Kind() == reflect.Pointer && v.IsNil() {
		panic(status.Errorf(status.InvalidArgument, op, "the model is nil"))
	}
	if IsScalar(v.Type()) || v.Kind() == reflect.Func {
		panic(status.Errorf(status.InvalidArgument, op, "a %T is not a model; pass a layer, or a struct, slice or map that holds layers and variables", model))
	}
	Model(Node{Value: v}, func(at *Place) bool {
		if at.Kind() == reflect.Struct {
			visit(at.Path, at.Addr().Interface())
		} else if x := at.Tensor(); x != nil && at.First == nil && x.IsVariable() {
			visit(at.Path, x)
		} else if opaque == "" && at.isOpaque() {
			opaque = at.Path
		}
		return true
	})
	return opaque
}

// isOpaque reports whether reflection cannot see what a place holds: it is a function, a channel, or the
// inside of a sync.Map or an atomic.Pointer. Those in gonabla's own structs do not count.
func (p *Place) isOpaque() bool {
	if kind := p.Kind(); kind != reflect.Func && kind != reflect.Chan && kind != reflect.UnsafePointer || p.IsNil() {
		return false
	}
	for p = p.Parent; p != nil; p = p.Parent {
		// A standard struct, such as a sync.Map, belongs to the struct around it.
		if pkg := p.Type().PkgPath(); p.Kind() == reflect.Struct && (pkg == "main" || strings.Contains(pkg, ".")) {
			return !strings.HasPrefix(pkg, version.Module+"/") || strings.HasSuffix(pkg, "_test")
		}
	}
	return true
}
