package main

import (
	"fmt"
	"image"
	"strings"
)

type (
	inner  struct{ a, b int }
	middle struct {
		inner
		c string
	}
	outer struct {
		middle
		image.Point
		b float64 // hides inner's
	}
	pair[T any] struct {
		middle
		value T
	}
)

var global = outer{a: 1, b: 2.5, Y: 3}

func traced(n int) int { fmt.Print(n, " "); return n }

func identity[T any](x T) T { return x }

func main() {
	fmt.Printf("%+v\n", global)
	fmt.Println(outer{X: traced(1), a: traced(2), Y: traced(3), c: "c"})
	fmt.Println([]*outer{{a: 1}, {inner: inner{2, 3}, c: "x"}}[1].middle, map[string]pair[bool]{"k": {b: 4, value: true}})

	// An assignment clears the fields that the literal leaves out, and reads before it writes.
	o := outer{inner: inner{5, 6}, c: "old"}
	o = outer{a: o.inner.b, X: o.a}
	fmt.Printf("%+v\n", o)

	// A generic function takes its type arguments from wherever it is put.
	field := struct{ f func(int) int }{f: identity}
	list := []func(string) string{identity, strings.ToUpper}
	channel := make(chan func(bool) bool, 1)
	channel <- identity
	fmt.Println(field.f(1), list[0]("a"), list[1]("a"), (<-channel)(true), (func(int8) int8)(identity)(2))
}
