package machine

import (
	"bytes"
	"reflect"
	"slices"
	"unsafe"

	"github.com/gonabla/gonabla/internal/scope"
)

// A Mention is a variable that a function's body names. A trace that runs the
// function holds only while the variable, and what its links lead to, stay the same.
type Mention struct {
	Name string
	Form *Form
	// Address is nil for a captured variable, whose address each closure has.
	Address unsafe.Pointer
}

// A Form is a type's layout, with the pointers and slices in it that lead to a cell's own data.
type Form struct {
	Layout reflect.Type
	Links  []Link
}

// A Link is a pointer or a slice at an offset in a value.
type Link struct {
	Offset  uintptr
	IsSlice bool
	To      *Form
}

// mostLinkedBytes bounds what is watched beyond one variable, since every replay compares it.
const mostLinkedBytes = 64 << 10

// A region is values of one form, side by side.
type region struct {
	address unsafe.Pointer
	form    *Form
	count   int
}

func (r region) size() int { return r.count * int(r.form.Layout.Size()) }

// reach returns a region and those that it links to, nearest first, as far as the limit allows.
func (r region) reach() []region {
	regions, seen, room := []region{r}, map[region]bool{r: true}, mostLinkedBytes
	for next := 0; next < len(regions); next++ {
		from := regions[next]
		for _, link := range from.form.Links {
			for i := range from.count {
				field := unsafe.Add(from.address, uintptr(i)*from.form.Layout.Size()+link.Offset)
				to := region{*(*unsafe.Pointer)(field), link.To, 1}
				if link.IsSlice {
					to.count = len(*(*[]struct{})(field))
				}
				if to.address != nil && to.size() > 0 && to.size() <= room && !seen[to] {
					regions, seen[to], room = append(regions, to), true, room-to.size()
				}
			}
		}
	}
	return regions
}

// watch makes a trace depend on the variable at an address.
func (m Mention) watch(trace scope.Trace, address unsafe.Pointer) {
	variable := region{address, m.Form, 1}
	trace.Depend(variable, func() scope.Guard {
		var then, now [][]byte
		for _, r := range variable.reach() {
			// A typed copy keeps what it points to alive, so no address is used again.
			live := reflect.SliceAt(r.form.Layout, r.address, r.count)
			copied := reflect.MakeSlice(live.Type(), r.count, r.count)
			reflect.Copy(copied, live)
			then = append(then, unsafe.Slice((*byte)(copied.UnsafePointer()), r.size()))
			now = append(now, unsafe.Slice((*byte)(r.address), r.size()))
		}
		return scope.Guard{What: "the variable " + m.Name, Holds: func() bool { return slices.EqualFunc(then, now, bytes.Equal) }}
	})
}

// watchCaptured makes an open trace depend on a closure's variables. Those of a closure
// made during that trace are its own locals, or else are its maker's and watched already.
func (c *Code) watchCaptured(madeIn scope.Trace, captured []reflect.Value) {
	if trace := scope.Tracing(); trace != nil && trace != madeIn {
		for i, mention := range c.Captures {
			mention.watch(trace, captured[i].UnsafePointer())
		}
	}
}

// load returns the slot's definition, on which an open trace then depends.
func (s *Slot) load() *definition {
	d := s.definition.Load()
	if trace := scope.Tracing(); trace != nil {
		function := *d.function
		trace.Depend(s, func() scope.Guard {
			what := "a function"
			if d.code != nil {
				what = "the function " + d.code.Name
			}
			return scope.Guard{What: what, Holds: func() bool { return s.definition.Load() == d && *d.function == function }}
		})
	}
	return d
}
