// Package watch notices changes to Go data, so that a trace which read it is not replayed stale.
// It keeps a copy of a value and of all that the value leads to, and compares bytes.
package watch

import (
	"bytes"
	"reflect"
	"slices"
	"sync"
	"unsafe"

	"github.com/gonabla/gonabla/internal/scope"
)

// LockMap, if it is set, takes the lock that the cell engine holds while it uses a map.
var LockMap func(m unsafe.Pointer) *sync.Mutex

const (
	// mostBytes bounds what is watched beyond one value, since every replay compares it.
	mostBytes = 1 << 20
	// Comparing a region, or an entry of a map, costs about as much as so many more bytes.
	regionCost, entryCost = 32, 256
)

// Guard returns a guard that holds while the value at an address, and what it leads to, stay the same.
func Guard(what string, address unsafe.Pointer, form *Form) scope.Guard {
	w := walk{seen: map[region]bool{}, forms: Forms{}, room: mostBytes, snapshot: new(snapshot)}
	w.queue = []region{{address, form, 1}}
	w.keep(w.queue[0])
	for next := 0; next < len(w.queue); next++ { // nearest first
		w.follow(w.queue[next])
	}
	return scope.Guard{What: what, Holds: w.holds, Partial: w.partial}
}

// A region is values of one form, side by side.
type region struct {
	address unsafe.Pointer
	form    *Form
	count   int
}

func (r region) size() int { return r.count * int(r.form.Layout.Size()) }

// A snapshot is copies of data, beside the data.
type snapshot struct {
	then, now [][]byte
	maps      []mapCopy
}

func (s *snapshot) holds() bool {
	return slices.EqualFunc(s.then, s.now, bytes.Equal) && !slices.ContainsFunc(s.maps, mapCopy.changed)
}

// keep makes a typed copy, which keeps what it points to alive, so that no address is used again.
func (s *snapshot) keep(r region) {
	live := reflect.SliceAt(r.form.Layout, r.address, r.count)
	copied := reflect.MakeSlice(live.Type(), r.count, r.count)
	reflect.Copy(copied, live)
	s.then = append(s.then, unsafe.Slice((*byte)(copied.UnsafePointer()), r.size()))
	s.now = append(s.now, unsafe.Slice((*byte)(r.address), r.size()))
}

// A walk makes a snapshot.
type walk struct {
	*snapshot
	queue   []region // whose links are to be followed
	seen    map[region]bool
	forms   Forms
	room    int
	partial bool
}

// admit reports whether a region is new, and there is room for its cost.
func (w *walk) admit(r region, cost int) bool {
	if r.address == nil || w.seen[r] {
		return false
	}
	if cost > w.room {
		w.partial = true
		return false
	}
	w.seen[r], w.room = true, w.room-cost
	return true
}

func (w *walk) visit(r region) {
	if r.form.IsEmpty() || r.size() == 0 || !w.admit(r, r.size()+regionCost) {
		return
	}
	if w.queue = append(w.queue, r); !r.form.Private {
		w.keep(r)
	}
}

func (w *walk) follow(r region) {
	for _, link := range r.form.Links {
		for i := range r.count {
			part := unsafe.Add(r.address, uintptr(i)*r.form.Layout.Size()+link.Offset)
			switch link.Kind {
			case Pointer:
				w.visit(region{*(*unsafe.Pointer)(part), link.To, 1})
			case Slice:
				w.visit(region{*(*unsafe.Pointer)(part), link.To, len(*(*[]struct{})(part))})
			case Inline:
				w.follow(region{part, link.To, link.Count})
			case Field:
				w.visit(region{part, link.To, 1})
			case Dynamic:
				w.open(reflect.NewAt(link.Type, part).Elem())
			}
		}
	}
}

// open watches the contents of a map, or what the contents of an interface, which cannot change, lead to.
func (w *walk) open(v reflect.Value) {
	switch {
	case v.IsNil():
	case v.Kind() == reflect.Interface:
		w.followCopy(v.Elem())
	default:
		defer lock(v)()
		if !w.admit(region{address: v.UnsafePointer()}, v.Len()*(entryCost+int(v.Type().Elem().Size()))) {
			return
		}
		m := mapCopy{live: addressable(v)}
		for key, value := range v.Seq2() {
			m.keys, m.values = append(m.keys, w.followCopy(key)), append(m.values, w.followCopy(value))
		}
		w.maps = append(w.maps, m)
	}
}

func (w *walk) followCopy(v reflect.Value) reflect.Value {
	v = addressable(v)
	w.queue = append(w.queue, region{v.Addr().UnsafePointer(), w.forms.Of(v.Type()), 1})
	return v
}

// addressable returns a copy that has an address.
func addressable(v reflect.Value) reflect.Value {
	copied := reflect.New(v.Type()).Elem()
	copied.Set(v)
	return copied
}

func lock(m reflect.Value) (unlock func()) {
	if LockMap == nil {
		return func() {}
	}
	return LockMap(m.UnsafePointer()).Unlock
}

type mapCopy struct {
	live         reflect.Value
	keys, values []reflect.Value
}

func (m mapCopy) changed() bool {
	defer lock(m.live)()
	if m.live.Len() != len(m.keys) {
		return true
	}
	now := reflect.New(m.live.Type().Elem()).Elem()
	for i, key := range m.keys {
		value := m.live.MapIndex(key)
		if !value.IsValid() {
			return true
		}
		if now.Set(value); !bytes.Equal(bytesOf(now), bytesOf(m.values[i])) {
			return true
		}
	}
	return false
}

func bytesOf(v reflect.Value) []byte {
	return unsafe.Slice((*byte)(v.Addr().UnsafePointer()), v.Type().Size())
}
