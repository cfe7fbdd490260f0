package main

import "fmt"

type pair struct {
	text string
	n    int
}

func step(a, b int) (int, int) { return b, a + b }

func main() {
	// The old value of a loop's variable is still needed after the new one is computed.
	for i, previous := 0, -1; i < 3; i, previous = i+1, i {
		fmt.Print(i, previous, ";")
	}
	i, old := 0, 0
	for {
		old = i
		if i++; i > 3 {
			break
		}
	}
	a, b, c := 1, 2, 3
	for range 4 {
		a, b, c = b, c, a
		a, b = step(a, b)
	}
	fmt.Println(old, i, a, b, c)

	// A length, or a field, is read from a register that the next turn overwrites.
	list, length := []int{}, -1
	for range 3 {
		list, length = append(list, length), len(list)
	}
	p, q, n := pair{"p", 1}, pair{"q", 2}, 0
	for range 3 {
		p, q, n = q, p, func(p pair) pair { return p }(p).n+n
	}
	text, dropped := "abcdef", ""
	for len(text) > 1 {
		text, dropped = text[2:], text
	}
	fmt.Println(list, length, p, q, n, text, dropped)

	least, x := 9, int8(100)
	for _, v := range []int{7, 8, 3} {
		least = min(v, 20, least)
		x += x >> 1
	}
	fmt.Println(least, x, uint64(x), uint16(x), x/-1, x>>9, uint8(x)<<1)
}
