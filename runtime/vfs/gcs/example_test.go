package gcs_test

import (
	"fmt"

	"github.com/gonabla/gonabla/runtime/vfs"
	_ "github.com/gonabla/gonabla/runtime/vfs/gcs"
)

// The import gives package vfs the scheme. Nothing is sent until a file is used.
func Example() {
	fmt.Println(vfs.Resolve(vfs.Join("gs://bucket/runs", "mnist", "weights.npy")))
	// Output: gs bucket/runs/mnist/weights.npy <nil>
}
