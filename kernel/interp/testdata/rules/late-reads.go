package main

import (
	"encoding/json"
	"fmt"
)

var counter int

//go:noinline
func bump() int { counter++; return counter }

func decode(text string) (v []int, err error) { return v, json.Unmarshal([]byte(text), &v) }

type pair struct{ a, b int }

func digits() string { bump(); return "0123456789" }

func pick[S ~string | ~[]byte](s func() S) byte { return s()[bump()%10] }

func main() {
	fmt.Println(decode("[1, 2]"))
	fmt.Println(counter, bump(), counter+bump())
	fmt.Println([]int{counter, bump()}, pair{counter, bump()})
	before := counter
	bump()
	counter += bump()
	fmt.Println(before, counter)
	fmt.Println(digits()[bump()%10], pick(digits), func() [2]int { return [2]int{bump(), bump()} }()[bump()%2], digits()[counter%10])
}
