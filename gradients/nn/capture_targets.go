package nn

// This file lists a model's layers for Capture, and arranges for each to show its calls.

import (
	"cmp"
	"reflect"
	"slices"
	"strings"
	"unsafe"

	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/internal/model/intercept"
	"github.com/gonabla/gonabla/internal/model/walk"
	"github.com/gonabla/gonabla/internal/version"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// A member is a value in a model that may be a layer.
type member struct {
	// If the layer is shared, path is the first that was asked for, and firstPath the first that it has.
	path, firstPath string
	// value is the layer itself and not a pointer to it. It is addressable.
	value reflect.Value
	// holder is the nearest layer around it that is announced, which means that its calls push a frame.
	// One in a Sequential has none, since the frame of its own slot tells it apart.
	holder    *member
	announced bool
	// inline is set if no pointer leads to it, so that a loop or an assignment copies it.
	inline bool

	wanted, called bool
	// copied is set once an equal layer at another address has been called,
	// and doubtful once there has been a call that may or may not be its own.
	copied, doubtful bool
}

// A census has all the members of a model, whether or not they were asked for.
type census struct {
	byType    map[reflect.Type][]*member
	byAddress map[location]*member
	// bySlot has those that are in a Sequential, by the addresses of its elements.
	bySlot map[*Layer]*member
	// byPath has each under its first path.
	byPath map[string]*member
}

type location struct {
	of      reflect.Type
	address unsafe.Pointer
}

// attach finds the layers that each path names. Whether or not it returns, detach must follow.
func (c *capture) attach(op string, model any, paths []string) [][]*member {
	c.census = census{map[reflect.Type][]*member{}, map[location]*member{}, map[*Layer]*member{}, map[string]*member{}}
	intercepted, matched := map[reflect.Type]bool{}, make([][]*member, len(paths))
	var enclosing []visit
	var slot *walk.Place // the latest element of a Sequential, which the walk visits just before what is in it
	selectPlaces(op, model, append(slices.Clip(paths), "**"), false, func(at *walk.Place) {
		if isSlot(at) {
			slot = at
		}
		t := at.Type()
		if at.Kind() != reflect.Struct && !hasForward(t) {
			return
		}
		if _, known := intercepted[t]; !known {
			intercepted[t] = c.intercept(t)
		}
		enclosing = slices.DeleteFunc(enclosing, func(v visit) bool { return v.path != "" && !strings.HasPrefix(at.Path, v.path+".") })
		v := c.census.add(at, enclosing)
		enclosing = append(enclosing, v)
		if v.announced = v.announced || intercepted[t]; slot != nil && slot.Path == at.Path {
			c.census.bySlot[slot.Addr().Interface().(*Layer)], v.announced, v.holder = v.member, true, nil
		}
		for i, path := range paths {
			if matches(patternOf(path), namesOf(at.Path)) {
				if matched[i] = append(matched[i], v.member); !v.wanted {
					v.member.path, v.wanted = at.Path, true
				}
			}
		}
	})
	return matched
}

// A visit is a member under one of its paths.
type visit struct {
	*member
	path string
}

// add finds or makes the member at a place, given the visits of those around it.
func (c *census) add(at *walk.Place, enclosing []visit) visit {
	where, firstPath := location{at.Type(), at.Addr().UnsafePointer()}, at.Path
	var holder *member
	for _, outer := range enclosing {
		if firstPath = outer.firstPath + strings.TrimPrefix(at.Path, outer.path); outer.announced {
			holder = outer.member
		}
	}
	m := cmp.Or(c.byAddress[where], c.byPath[firstPath])
	if m == nil || m.value.Type() != where.of {
		m = &member{path: at.Path, firstPath: firstPath, value: at.Value, holder: holder, inline: at.Parent != nil && at.Parent.Kind() != reflect.Pointer}
		c.byPath[firstPath], c.byType[where.of] = m, append(c.byType[where.of], m)
		if where.of.Size() > 0 {
			c.byAddress[where] = m
		}
	}
	return visit{m, at.Path}
}

func (c *capture) detach() {
	for _, stop := range c.stops {
		stop()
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

func isSlot(at *walk.Place) bool {
	return at.Kind() == reflect.Interface && at.Parent != nil && at.Parent.Parent != nil && at.Parent.Parent.Type() == reflect.TypeFor[SequentialLayer]()
}

// intercept has the interpreter show the calls of a type's Forward, and reports whether it can.
func (c *capture) intercept(t reflect.Type) bool {
	interpreter, ok := scope.Current().Locator.(intercept.Interpreter)
	if !ok {
		return false
	}
	stop := interpreter.InterceptForward(t, func(receiver unsafe.Pointer, isCopy bool, x *tensor.Tensor, forward func() *tensor.Tensor) *tensor.Tensor {
		call := &frame{location: location{t, receiver}, isCopy: isCopy}
		return record(call, x, call.run(forward))
	})
	if stop != nil {
		c.stops = append(c.stops, stop)
	}
	return stop != nil
}

// needSeen panics if a path has no activation, or names a layer that may have been called unseen.
// The model itself, which ** fits too, is not meant by that.
func needSeen(op, path string, layers []*member) {
	for _, layer := range layers {
		t := layer.value.Type()
		if layer.doubtful {
			raw.Failf(op, "the calls of the %v at %q cannot be told from those of an equal layer, since its Forward gets a copy or it has no fields; "+
				"put it in an nn.Sequential, or give the type a field and call Forward on a pointer to the model's own layer", t, layer.path)
		}
		if layer.copied && !layer.called {
			raw.Failf(op, "the function calls a copy of the %v at %q, and not that layer itself; %s", t, layer.path, copyAdvice)
		}
		if !layer.called && !layer.announced && !isBuiltIn(t) && hasForward(t) && (layer.path != "" || path == "") {
			raw.Failf(op, "the calls of the %v at %q cannot be seen, since Go cannot intercept a method that is compiled or promoted; "+
				"put the layer in an nn.Sequential, or end its Forward with return nn.Observe(layer, x, y), or name a layer in it, such as %q",
				t, layer.path, strings.TrimPrefix(layer.path+".*", "."))
		}
	}
	if !slices.ContainsFunc(layers, func(layer *member) bool { return layer.called }) {
		raw.Failf(op, "no call of a layer at %q was seen: nothing there has a Forward, or the function does not call that, or does so under graph.Trace, or calls a copy; %s", path, copyAdvice)
	}
}

const copyAdvice = "a loop over a slice of structs copies each, so call layers[i].Forward, or keep pointers in the slice"
