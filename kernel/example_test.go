package kernel_test

import (
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/gonabla/gonabla/kernel"
)

func ExampleInstall() {
	environment, err := os.MkdirTemp("", "venv")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(environment)

	entry, err := kernel.Install(environment)
	if err != nil {
		log.Fatal(err)
	}
	inside, _ := filepath.Rel(environment, entry)
	fmt.Println(filepath.ToSlash(inside))
	// Output: share/jupyter/kernels/gonabla
}
