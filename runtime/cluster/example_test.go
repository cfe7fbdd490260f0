package cluster_test

import (
	"fmt"
	"log"

	"github.com/gonabla/gonabla/runtime/cluster"
	"github.com/gonabla/gonabla/runtime/tensor"
)

func Example() {
	worker, err := cluster.Listen("localhost:0") // most often "gonabla worker", on another machine
	if err != nil {
		log.Fatal(err)
	}
	defer worker.Close()
	if err := cluster.Connect(cluster.Workers(worker.Address())); err != nil {
		log.Fatal(err)
	}
	defer cluster.Disconnect()

	m := tensor.Of([][]float32{{1, 2}, {3, 4}}).To(cluster.Device("worker", 0, "CPU:0"))
	product := m.MatMul(m)
	fmt.Println(product.Device(), product.Float32s())
	// Output: /job:worker/task:0/device:CPU:0 [7 10 15 22]
}

func ExampleParseServerDef() {
	def, err := cluster.ParseServerDef(`cluster { job { name: "worker" tasks { key: 1 value: "localhost:2222" } } }`)
	fmt.Println(def.Jobs, err)
	// Output: [{worker map[1:localhost:2222]}] <nil>
}
