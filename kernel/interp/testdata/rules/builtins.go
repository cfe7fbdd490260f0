package main

import (
	"fmt"
	"math"
)

func main() {
	nan, negativeZero := math.NaN(), math.Copysign(0, -1)
	a, b := "a", "b"
	fmt.Println(min(1, nan), max(nan, 2), min(0, negativeZero), max(float32(negativeZero), 0), min(b, a, "c"), max(len(a), 3, 2))
	s := []int{1, 2, 3, 4}
	fmt.Println(copy(s[1:], s), s)
	clear(s[:2])
	bytes := append([]byte(nil), "text"...)
	fmt.Println(s, copy(bytes, "T"), string(bytes), append([]int(nil)) == nil, append([][]int{{1}}, nil), append([]any{}, s))
	shared := append(s[:1], 9)
	fmt.Println(s, shared, *new(len(s)), *new([2]bool))
	c := complex(float32(len(s)), 2)
	fmt.Printf("%T %v %v\n", c, real(c), imag(complex128(c)))
	m, done := map[int]int{1: 1, 2: 2}, make(chan int, 4)
	func() {
		defer close(done)
		defer delete(m, 1)
		defer copy(s, []int{7, 7})
	}()
	_, open := <-done
	fmt.Println(m, open, s, len(done), cap(done))
}
