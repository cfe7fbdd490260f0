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

type point struct{ x, y int }

type shape struct {
	corners [2]point
	*point
}

var origin = shape{point: &point{}}

func main() {
	p := point{1, 2}
	alias, field := &p, &p.y
	p = point{p.y, p.x}
	fmt.Println(*alias, *field)

	copied := origin
	copied.corners[1].x++
	copied.y = 5
	fmt.Println(origin.corners, copied.corners, origin.y)

	var fresh []*point
	for range 2 {
		var q point
		q.x++
		fresh = append(fresh, &q)
	}
	fmt.Println(*fresh[0], *fresh[1], fresh[0] == fresh[1])
	try(func() { _ = shape{}.x })
	try(func() { var none *point; fmt.Println(&none.y) })
}
