package main

import (
	"fmt"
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
	namer interface{ name() string }
	both  interface {
		namer
		fmt.Stringer
	}
	boxed  struct{ p *int }
	single [1]*int
	table  map[int]int
	action func() string
	empty  struct{}
)

func (b boxed) name() string   { return fmt.Sprint(*b.p) }
func (b boxed) String() string { return "boxed" }
func (s single) name() string  { return fmt.Sprint(*s[0]) }
func (t table) name() string   { return fmt.Sprint(len(t)) }
func (a action) name() string  { return a() }
func (empty) name() string     { return "empty" }

var holdsNil namer = (*empty)(nil)

func main() {
	n := 7
	for _, v := range []namer{boxed{&n}, &boxed{&n}, single{&n}, table{1: 1}, action(func() string { return "action" }), empty{}} {
		fmt.Printf("%T %s %s\n", v, v.name(), namer.name(v))
	}
	var b both = boxed{&n}
	var wider namer = b
	bound := wider.name
	fmt.Println(b, wider == b, bound())
	copied := [2]int{1, 2}
	var v any = copied
	copied[0] = 9
	fmt.Println(v)
	try(func() { namer(nil).name() })
	try(func() { _ = namer(nil).name })
	try(func() { holdsNil.name() })
}
