package vfs_test

import (
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/vfs"
)

func Example() {
	_ = vfs.MkdirAll("mem://runs/1")
	_ = vfs.WriteFile("mem://runs/1/loss.csv", []byte("0.25"))
	_ = vfs.Copy("mem://runs/1/loss.csv", "mem://runs/1/best.csv")
	fmt.Println(vfs.Glob("mem://runs/*/*.csv"))

	_, err := vfs.Open("mem://runs/2/loss.csv")
	fmt.Println(err)
	fmt.Println(status.CodeOf(err), errors.Is(err, fs.ErrNotExist))
	// Output:
	// [mem://runs/1/best.csv mem://runs/1/loss.csv] <nil>
	// open: mem://runs/2/loss.csv: file does not exist
	// NotFound true
}

func ExampleReplace() {
	_ = vfs.WriteFile("mem://model", []byte("good"))
	err := vfs.Replace("mem://model", func(w io.Writer) error {
		fmt.Fprint(w, "half of a")
		return errors.New("out of ink")
	})
	data, _ := vfs.ReadFile("mem://model")
	fmt.Printf("%v; the file is still %s\n", err, data)
	// Output: out of ink; the file is still good
}
