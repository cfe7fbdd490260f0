package notebooks_test

import (
	"encoding/json"
	"fmt"

	"github.com/gonabla/gonabla/notebooks"
)

func ExampleTour() {
	var notebook struct {
		Metadata struct{ Kernelspec struct{ Name string } }
	}
	err := json.Unmarshal([]byte(notebooks.Tour()), &notebook)
	fmt.Println(notebook.Metadata.Kernelspec.Name, err)
	// Output: gonabla <nil>
}
