package main

import (
	"fmt"
	"math"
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

type key struct {
	name string
	at   [2]float64
}

func main() {
	m := map[key][]int{{name: "a"}: {1}}
	m[key{"a", [2]float64{math.Copysign(0, -1)}}] = append(m[key{name: "a"}], 2)
	_, ok := m[key{}]
	fmt.Println(len(m), m[key{name: "a"}], ok)

	mixed := map[any]int{1: 1, int8(1): 2, key{}: 3, math.NaN(): 4}
	mixed[1]++
	delete(mixed, int8(1))
	total := 0
	for _, n := range mixed {
		total += n
	}
	fmt.Println(total, mixed[math.NaN()], mixed[key{}])
	clear(mixed)

	large := map[[40]int][40]int{{1}: {2}}
	for k, v := range large {
		fmt.Println(k[0], v[0], len(mixed))
	}
	var none map[string]bool
	delete(none, "a")
	fmt.Println(none["a"], len(none))
	try(func() { none["a"] = true })
	try(func() { mixed[[]int{}] = 1 })
	for i, r := range "a\xff世" {
		fmt.Println(i, r)
	}
}
