package main

import (
	"fmt"
	"sync"
)

func counter() (next, peek func() int) {
	n := 0
	return func() int { n++; return n }, func() int { return n }
}

func main() {
	next, peek := counter()
	next()
	fmt.Println(next(), peek())

	var saved []func() int
	for i := 0; i < 6; i++ {
		saved = append(saved, func() int { return i })
		i++
	}
	for _, f := range saved {
		fmt.Print(f(), " ")
	}

	var group sync.WaitGroup
	squares := make([]int, 50)
	for j := range squares {
		group.Go(func() { squares[j] = j * j })
	}
	group.Wait()
	fmt.Println(squares)
}
