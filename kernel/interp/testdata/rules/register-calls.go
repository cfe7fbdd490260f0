package main

import (
	"fmt"
	"reflect"
	"slices"
	"sort"
	"sync"
)

type (
	narrow int8
	empty  struct{}
	floats struct {
		a float32
		b complex128
	}
	// A wide value does not fit in registers, and an array is always passed on the stack.
	wide  struct{ a, b, c, d, e string }
	array [3]uint16
	order []int
)

func (n narrow) String() string { return fmt.Sprint("narrow ", int(n)) }
func (empty) String() string    { return "empty" }
func (f floats) String() string { return fmt.Sprint(f.a, f.b) }
func (w wide) String() string   { return w.a + w.e }
func (a array) String() string  { return fmt.Sprint(a[0] + a[2]) }

func (w wide) Mix(n int8, x float32, s []int) (float32, int8, string) {
	return -x, n - int8(len(s)), w.c
}

func (o order) Len() int           { return len(o) }
func (o order) Less(i, j int) bool { return o[i] < o[j] }
func (o order) Swap(i, j int)      { o[i], o[j] = o[j], o[i] }

// viaReflect has compiled code call f.
func viaReflect(f any, arguments ...any) (results []any) {
	var in []reflect.Value
	for _, argument := range arguments {
		in = append(in, reflect.ValueOf(argument))
	}
	for _, result := range reflect.ValueOf(f).Call(in) {
		results = append(results, result.Interface())
	}
	return results
}

func main() {
	for turn := range 6 { // past the call at which a function is hot
		values := []fmt.Stringer{narrow(-turn), empty{}, floats{1.5, 2i}, wide{a: "a", e: "e"}, array{1, 2, 3}, &floats{}, new(narrow)}
		for _, v := range values {
			bound := v.String
			fmt.Print(v, "|", v.String(), "|", bound(), "; ")
		}
		var mixer interface {
			Mix(int8, float32, []int) (float32, int8, string)
		} = wide{c: "c"}
		fmt.Println(mixer.Mix(-128, 0.5, []int{1}))
		fmt.Println(viaReflect(mixer.Mix, int8(3), float32(2), []int{}), fmt.Sprint((*narrow)(nil)))

		fmt.Println(viaReflect(func(a int8, f floats, s string, ok bool, p *int, e empty) (uint16, floats, bool, *int, string) {
			return uint16(a), floats{f.a * 2, -f.b}, !ok, nil, s + fmt.Sprint(*p, turn)
		}, int8(-1), floats{1, 1 + 2i}, "s", false, new(7), empty{}))
		fmt.Println(viaReflect(func(w wide, a array, _, _, _, _, _, _, _, _, x float64) (array, wide, float64) { return a, w, x },
			wide{a: "w"}, array{4}, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0, 9.0))

		o := order{3, 1, turn}
		sort.Sort(&o)
		rows := []wide{{a: "b"}, {a: "c"}, {a: "a"}}
		slices.SortFunc(rows, func(x, y wide) int { return int(x.a[0]) - int(y.a[0]) })
		var group sync.WaitGroup
		group.Add(1)
		go func(w wide, n narrow) {
			defer group.Done()
			defer fmt.Println(o, rows, w, n)
		}(rows[2], -5)
		group.Wait()
	}

	broken := []fmt.Stringer{empty{}, (*floats)(nil)}
	defer func() { fmt.Println(recover()) }()
	fmt.Println(broken[len(fmt.Sprint(1))].String())
}
