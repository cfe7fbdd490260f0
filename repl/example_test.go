package repl_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/gonabla/gonabla/repl"
)

// Input that is not a terminal is read as if it were typed.
func ExampleRun() {
	input, keys, err := os.Pipe()
	if err != nil {
		log.Fatal(err)
	}
	fmt.Fprint(keys, "func double(n int) int {\n\treturn 2 * n\n}\ndouble(21)\n")
	keys.Close()
	defer func(stdin *os.File) { os.Stdin = stdin }(os.Stdin)
	os.Stdin = input

	if _, err := repl.Run(context.Background()); err != nil {
		log.Fatal(err)
	}
	// Output: 42
}
