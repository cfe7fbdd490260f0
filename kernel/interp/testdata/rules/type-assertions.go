package main

import (
	"fmt"
	"io"
	"runtime"
)

func try(f func()) {
	defer func() {
		r := recover()
		_, isRuntime := r.(runtime.Error)
		fmt.Println(isRuntime, r)
	}()
	f()
}

type (
	cat   struct{ name string }
	dog   struct{ name string }
	namer interface{ Name() string }
)

func (d *dog) Name() string { return d.name }

func kind[T any]() string {
	type local struct{ T T }
	switch v := any(*new(T)).(type) {
	case nil:
		return "nil"
	case cat, int:
		return fmt.Sprint("cat or int ", v)
	case namer:
		return "namer"
	case func(dog) []cat, map[string]local:
		return "composite"
	}
	return "other"
}

func main() {
	fmt.Println(kind[error](), kind[cat](), kind[dog](), kind[*dog](), kind[func(dog) []cat]())
	var v any = dog{"rex"}
	c, ok := v.(cat)
	fmt.Println(c, ok, v.(dog))
	try(func() { _ = v.(cat) })
	try(func() { _ = any(nil).(error) })
	try(func() { _ = v.(namer) })
	try(func() { _ = namer(nil).(*dog) })
	try(func() { _ = namer(&dog{}).(io.Reader) })
}
