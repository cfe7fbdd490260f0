package watch

import (
	"reflect"
	"sync"
)

// A Form is a type's layout, with the parts of it that lead to other data.
type Form struct {
	Layout reflect.Type
	// Private marks a library's struct, which may change as it is used. Behind a
	// pointer or in a slice only its exported fields are watched, which its links list.
	Private bool
	Links   []Link
}

// A Link is a part of a value, at an offset.
type Link struct {
	Offset uintptr
	Kind   Kind
	// To is the form of the elements, for all kinds but Dynamic.
	To    *Form
	Count int // of Inline elements
	// Type is a Dynamic part's. For an interface, it only matters whether that has methods.
	Type reflect.Type
}

// A Kind says how a link is followed.
type Kind uint8

// The kinds of link.
const (
	Pointer Kind = iota
	Slice
	Inline  // elements within the value
	Field   // an exported field of a Private struct
	Dynamic // a map or an interface
)

// IsEmpty reports whether there is nothing to watch behind a pointer to such a value.
func (f *Form) IsEmpty() bool { return f.Private && len(f.Links) == 0 }

// Forms finds the forms of types, and remembers them.
type Forms map[reflect.Type]*Form

// Of returns the form of a type. The structs of package main are the user's, and all others Private.
func (forms Forms) Of(t reflect.Type) *Form {
	if known := forms[t]; known != nil {
		return known
	}
	form := &Form{Layout: t}
	forms[t] = form
	switch t.Kind() {
	case reflect.Pointer:
		form.Links = []Link{{Kind: Pointer, To: forms.Of(t.Elem())}}
	case reflect.Slice:
		form.Links = []Link{{Kind: Slice, To: forms.Of(t.Elem())}}
	case reflect.Array:
		form.Links = []Link{{Kind: Inline, To: forms.Of(t.Elem()), Count: t.Len()}}
	case reflect.Map, reflect.Interface:
		form.Links = []Link{{Kind: Dynamic, Type: t}}
	case reflect.Struct:
		forms.addFields(form)
	}
	return form
}

func (forms Forms) addFields(form *Form) {
	t := form.Layout
	form.Private = t.PkgPath() != "" && t.PkgPath() != "main"
	for field := range t.Fields() {
		switch {
		case isLock(field.Type) && (form.Private || LockMap == nil):
			// Another goroutine may be writing to a map in it, and to read that would end the process.
			form.Private, form.Links = true, nil
			return
		case !form.Private:
			form.Links = append(form.Links, Link{Offset: field.Offset, Kind: Inline, To: forms.Of(field.Type), Count: 1})
		case field.IsExported():
			form.Links = append(form.Links, Link{Offset: field.Offset, Kind: Field, To: forms.Of(field.Type)})
		}
	}
}

func isLock(t reflect.Type) bool {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	return t == reflect.TypeFor[sync.Mutex]() || t == reflect.TypeFor[sync.RWMutex]()
}
