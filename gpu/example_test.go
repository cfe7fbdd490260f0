package gpu_test

import (
	"fmt"

	"github.com/gonabla/gonabla/gpu"
)

func ExampleParts() {
	for _, part := range gpu.Parts() {
		fmt.Println(part.Name) // part.Detail and part.Remedy depend on the machine
	}
	// Output:
	// driver
	// device
	// NVRTC
	// cuBLAS
}
