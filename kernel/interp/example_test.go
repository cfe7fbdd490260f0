package interp_test

import (
	"context"
	"fmt"

	"github.com/gonabla/gonabla/kernel/interp"
)

func Example() {
	engine := interp.New()
	for i, cell := range []string{
		"rate := 2",
		"func scaled() any { return 3 * rate }\nscaled()",
		"rate := 0.5\nscaled()", // scaled uses the new rate
		"missing + 1",
	} {
		result := engine.Execute(context.Background(), i+1, cell)
		if result.Err != nil {
			fmt.Println(result.Err)
		} else if result.Value != nil {
			fmt.Println(result.Value["text/plain"])
		}
	}
	// Output:
	// 6
	// 1.5
	// CompileError: undefined: missing
}
