package main

import (
	"fmt"
)

func same(n int) int { return n }

func main() {
	a, b, c := 1, 2, 3
	for range 4 {
		a, b, c = b, c, a
		fmt.Println(a, b, c)
	}
	a, b = same(b), same(a)
	s, i := []int{0, 0, 0}, 0
	i, s[i] = 2, 5
	s[0], s[2] = s[2], s[0]
	fmt.Println(a, b, s, i)
}
