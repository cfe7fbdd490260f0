package status_test

import (
	"errors"
	"fmt"
	"io/fs"

	"github.com/gonabla/gonabla/runtime/status"
)

func ExampleCatch() {
	halve := func(n int) (half int, err error) {
		defer status.Catch(&err)
		if n%2 != 0 {
			panic(status.Errorf(status.InvalidArgument, "Halve", "%d is odd", n))
		}
		return n / 2, nil
	}
	_, err := halve(3)
	fmt.Println(err)
	// Output: Halve: 3 is odd
}

func ExampleCodeOf() {
	err := fmt.Errorf("resuming: %w", status.Errorf(status.NotFound, "Load", "weights.npy: %w", fs.ErrNotExist))
	fmt.Println(status.CodeOf(err), errors.Is(err, fs.ErrNotExist))
	fmt.Println(status.CodeOf(nil), status.CodeOf(errors.New("foreign")))
	// Output:
	// NotFound true
	// OK Unknown
}
