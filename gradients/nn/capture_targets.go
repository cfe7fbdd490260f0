package nn

// This file finds the layers that Capture is asked for, and arranges for each to show its calls.

import (
	"cmp"
	"errors"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"sync"
	"unsafe"

	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/internal/model/intercept"
	"github.com/gonabla/gonabla/internal/model/walk"
	"github.com/gonabla/gonabla/internal/version"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// A target is a layer whose calls a capture records. One that is shared goes by its first path.
type target struct {
	path string
	// value is the layer itself and not a pointer to it. It is addressable.
	value reflect.Value
	// visible is set if its calls are certain to be seen. Any other is seen only if it calls Observe.
	visible, called bool
	// inline is set if no pointer leads to it, so that a loop or an assignment copies it.
	// copied is set once an equal value outside the model has been called.
	inline, copied bool
	// twins has the paths of two equal layers, once there has been a call that may be either's.
	twins []string
}

// A standIn takes the place of a compiled layer or a twin in an interface, for the time of a capture.
type standIn struct {
	layer Layer `walk:"inline"`
}

func (s *standIn) Forward(x *tensor.Tensor) *tensor.Tensor {
	return record(func(c *capture) *target { return c.standIns[s] }, x, s.layer.Forward(x))
}

// standIns is held while a capture searches a model, and for as long as it has stand-ins there.
var standIns sync.Mutex

// attach finds the layers that each path names. Whether or not it returns, detach must follow.
func (c *capture) attach(op string, model any, paths []string) [][]*target {
	guarded := false
	eachCapture(func(outer *capture) { guarded = guarded || len(outer.wrapped) > 0 })
	if !guarded {
		standIns.Lock()
		defer func() {
			if len(c.wrapped) == 0 {
				standIns.Unlock()
			} else {
				c.undo = slices.Insert(c.undo, 0, standIns.Unlock)
			}
		}()
	}
	needModel(op, model)
	c.census = census{}
	c.census.add(reflect.ValueOf(model), "")
	var toWrap []*walk.Place
	wrappedFor, twinIn := map[*walk.Place]*target{}, map[unsafe.Pointer]*target{}
	var holder *walk.Place // the latest interface, which the walk visits just before what is in it
	shows, matched := map[reflect.Type]bool{}, make([][]*target, len(paths))
	selectPlaces(op, model, paths, false, func(at *walk.Place) {
		if at.Kind() == reflect.Interface {
			holder = at
		}
		t := at.Type()
		if at.Kind() != reflect.Struct && !hasForward(t) || t == reflect.TypeFor[standIn]() {
			return
		}
		if _, known := shows[t]; !known {
			shows[t] = isBuiltIn(t) || c.intercept(t)
		}
		held := holder != nil && holder.Path == at.Path && holds(holder, t)
		wraps := held && holder.Home() != nil && holder.NumMethod() == 1 && reflect.TypeFor[*standIn]().Implements(holder.Type())
		var layer *target
		if wraps && c.census.isTwin(at) {
			slot := holder.Addr().UnsafePointer() // which may have several paths
			layer = cmp.Or(twinIn[slot], &target{path: at.Path, value: at.Value})
			twinIn[slot] = layer
		} else if layer = c.target(at); shows[t] || held && inSequential(holder) {
			layer.visible, wraps = true, false
		}
		if wraps {
			layer.visible, toWrap, wrappedFor[holder] = true, append(toWrap, holder), layer
		}
		for i, path := range paths {
			if matches(patternOf(path), namesOf(at.Path)) {
				matched[i] = append(matched[i], layer)
			}
		}
	})
	// The deepest come first, since a layer that is held by value is copied into its stand-in.
	slices.SortStableFunc(toWrap, func(a, b *walk.Place) int { return len(b.Path) - len(a.Path) })
	for _, at := range toWrap {
		c.wrap(at, wrappedFor[at])
	}
	return matched
}

func (c *capture) detach() {
	for _, undo := range slices.Backward(c.undo) {
		undo()
	}
}

func hasForward(t reflect.Type) bool {
	if t.Kind() == reflect.Pointer || t.Kind() == reflect.Interface {
		return false
	}
	_, ok := reflect.PointerTo(t).MethodByName("Forward")
	return ok
}

func isBuiltIn(t reflect.Type) bool {
	return strings.HasPrefix(t.PkgPath(), version.Module+"/gradients/") && !strings.HasSuffix(t.PkgPath(), "_test")
}

// holds reports whether an interface has a value of a type in it, or a pointer to one.
func holds(holder *walk.Place, t reflect.Type) bool {
	return !holder.IsNil() && (holder.Elem().Type() == t || holder.Elem().Type() == reflect.PointerTo(t))
}

func inSequential(at *walk.Place) bool {
	return at.Parent != nil && at.Parent.Parent != nil && at.Parent.Parent.Type() == reflect.TypeFor[SequentialLayer]()
}

// intercept has the interpreter show the calls of a type's Forward, and reports whether it can.
func (c *capture) intercept(t reflect.Type) bool {
	interpreter, ok := scope.Current().Locator.(intercept.Interpreter)
	if !ok {
		return false
	}
	stop := interpreter.InterceptForward(t, func(receiver unsafe.Pointer, isCopy bool, x, y *tensor.Tensor) *tensor.Tensor {
		return observe(t, receiver, isCopy, x, y)
	})
	if stop != nil {
		c.undo = append(c.undo, stop)
	}
	return stop != nil
}

func (c *capture) wrap(at *walk.Place, standsFor *target) {
	layer := at.Interface().(Layer)
	if _, done := layer.(*standIn); done {
		return
	}
	wrapper := &standIn{layer}
	at.Store(reflect.ValueOf(wrapper))
	c.wrapped, c.standIns[wrapper] = append(c.wrapped, at.Path), standsFor
	c.undo = append(c.undo, func() {
		if now, _ := at.Interface().(*standIn); now == wrapper { // unless the function has put another layer there
			at.Store(reflect.ValueOf(layer))
		}
	})
}

// explainAssertion is deferred. It replaces the panic of a type assertion that has met a stand-in.
func (c *capture) explainAssertion() {
	cause := recover()
	var failed *runtime.TypeAssertionError
	if err, _ := cause.(error); errors.As(err, &failed) && strings.Contains(failed.Error(), "standIn") {
		raw.Failf("Capture", "the model asserts the type of a layer at one of the paths %q, where Capture has put a wrapper (%v); "+
			"give the field the layer's own type, and end its Forward with return nn.Observe(layer, x, y)", c.wrapped, failed)
	} else if cause != nil {
		panic(cause)
	}
}

// target returns the target at a place, and adds it if it is new.
func (c *capture) target(at *walk.Place) *target {
	// What an interface or a map holds by value has no address, so the walk has a copy.
	isCopy := at.Parent != nil && (at.Parent.Kind() == reflect.Interface || at.Parent.Kind() == reflect.Map)
	layer := c.find(at.Type(), at.Addr().UnsafePointer(), isCopy)
	if layer == nil {
		layer = &target{path: at.Path, value: at.Value, inline: at.Parent != nil && at.Parent.Kind() != reflect.Pointer}
		c.targets[at.Type()] = append(c.targets[at.Type()], layer)
	}
	return layer
}

// needSeen panics if a path has no activation, or names a layer that may have been called unseen.
// The model itself, which ** fits too, is not meant by that.
func needSeen(op, path string, layers []*target) {
	for _, layer := range layers {
		if layer.twins != nil {
			raw.Failf(op, "the calls of the %v at %q cannot be told from those at %q, since the layers are equal, and Forward gets a copy or they have no fields; "+
				"keep them in fields of type nn.Layer, or give the type a field and call Forward on a pointer to the model's own layer", layer.value.Type(), layer.twins[0], layer.twins[1])
		}
		if layer.copied && !layer.called {
			raw.Failf(op, "the function calls a copy of the %v at %q, and not that layer itself; %s", layer.value.Type(), layer.path, copyAdvice)
		}
		if t := layer.value.Type(); !layer.called && !layer.visible && hasForward(t) && (layer.path != "" || path == "") {
			raw.Failf(op, "the calls of the %v at %q cannot be seen, since Go cannot intercept a method that is compiled or promoted; "+
				"keep the layer in a field of type nn.Layer and pass a pointer to the model, or end its Forward with return nn.Observe(layer, x, y), or name a layer in it, such as %q",
				t, layer.path, strings.TrimPrefix(layer.path+".*", "."))
		}
	}
	if !slices.ContainsFunc(layers, func(layer *target) bool { return layer.called }) {
		raw.Failf(op, "no call of a layer at %q was seen: nothing there has a Forward, or the function does not call that, or does so under graph.Trace, or calls a copy; %s", path, copyAdvice)
	}
}

const copyAdvice = "a loop over a slice of structs copies each, so call layers[i].Forward, or keep pointers in the slice"
