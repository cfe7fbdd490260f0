package hf_test

import (
	"fmt"

	"github.com/gonabla/gonabla/runtime/vfs"
	_ "github.com/gonabla/gonabla/runtime/vfs/hf"
)

// The import gives package vfs the scheme. Nothing is sent until a file is used.
func Example() {
	fmt.Println(vfs.Resolve(vfs.Join("hf://openai-community/gpt2", "config.json")))
	// Output: hf /openai-community/gpt2/config.json <nil>
}
