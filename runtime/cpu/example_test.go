package cpu_test

import (
	"errors"
	"fmt"
	"log"

	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/cpu"
)

type patient struct{}

func (patient) Cancelled() bool       { return false }
func (patient) Done() <-chan struct{} { return nil }

// This is what x.Square() asks of its device.
func ExampleNew() {
	device := cpu.New("CPU:0")
	vector := func() backend.View {
		buffer, err := device.Alloc(backend.Float32, 3)
		if err != nil {
			log.Fatal(err)
		}
		return backend.View{Spec: backend.Spec{DType: backend.Float32, Shape: backend.Shape{3}}, Buffer: buffer}
	}
	x, y, squares := vector(), vector(), make([]float32, 3)
	square := backend.Lookup("Square").In(backend.Float32)
	err := errors.Join(
		device.Write(x, []float32{1, 2, 3}),
		device.Run(&backend.Launch{Op: square, In: []backend.View{x}, Out: []backend.View{y}, Cancel: patient{}}),
		device.Read(squares, y, patient{}),
	)
	fmt.Println(squares, err)
	// Output: [1 4 9] <nil>
}
