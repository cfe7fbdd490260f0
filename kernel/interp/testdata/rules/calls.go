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

func total(xs ...int) (sum int) {
	for _, x := range xs {
		sum += x
	}
	return
}

func three() (int, string, [2]float64) { return 1, "two", [2]float64{3, 4} }

func wide(a, b, c, d, e, f, g, h, i, j int, x float32, s struct{ p, q []string }) (string, float32) {
	return fmt.Sprint(a, b, c, d, e, f, g, h, i, j, s), x * 2
}

type step func() (int, step)

func count(n int) step { return func() (int, step) { return n, count(n + 1) } }

func main() {
	for range 2 {
		fmt.Println(total(1, 2), total(), total([]int{3}...))
	}
	fmt.Println(three())
	fmt.Println(wide(1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 1.5, struct{ p, q []string }{q: []string{"q"}}))
	_, next := count(1)()
	n, _ := next()
	fmt.Println(n)
	var none func()
	try(none)
}
