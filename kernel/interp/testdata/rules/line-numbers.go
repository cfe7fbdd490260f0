package main

import (
	"fmt"
)

// The tests of tracebacks check the numbers. Here, storing them changes nothing.
func main() {
	total := 0
	for i := range 3 {
		total += 10 /
			(i + 1)
	}
	fmt.Println(
		total,
	)
}
