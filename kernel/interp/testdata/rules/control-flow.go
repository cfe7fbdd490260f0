package main

import (
	"fmt"
)

func pairs(yield func(int, string) bool) {
	defer fmt.Println("stopped")
	for i, s := range []string{"a", "b", "c"} {
		if !yield(i, s) {
			return
		}
	}
}

func find(want string) int {
outer:
	for round := range 2 {
		for i, s := range pairs {
			switch {
			case round == 0 && i == 1:
				continue outer
			case s == want, s == "z":
				return i
			}
		}
	}
	return -1
}

func main() {
	fmt.Println(find("c"), find("q"))
	for i := range uint8(4) {
		switch i {
		default:
			fmt.Print("other ")
			fallthrough
		case 0:
			fmt.Print("zero ")
		case 1:
			if i > 0 {
				break
			}
			fmt.Print("unreachable ")
		}
	}
	for i := 0; i < 5; i++ {
	}
	n := 0
again:
	if n++; n < 3 && (n != 5 || find("") > 0) {
		goto again
	}
	fmt.Println(n)

	defer func() { fmt.Println(recover()) }()
	for range func(yield func() bool) { yield(); yield() } {
		break
	}
}
