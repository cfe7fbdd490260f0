package console_test

import (
	"fmt"
	"os"

	"github.com/gonabla/gonabla/repl/console"
)

// A terminal would redraw the bar in place. Other output gets its first and last states.
func Example() {
	c := console.New(os.Stdout, os.Stderr)
	defer c.Close()
	c.Cell(func() {
		for percent := 0; percent <= 100; percent += 25 {
			bar := map[string]string{"text/plain": fmt.Sprint(percent, "%")}
			if percent == 0 {
				c.Show("bar", bar)
			} else {
				c.Update("bar", bar)
			}
		}
	})
	// Output:
	// 0%
	// 100%
}
