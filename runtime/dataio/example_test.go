package dataio_test

import (
	"fmt"
	"log"

	"github.com/gonabla/gonabla/runtime/dataio"
	"github.com/gonabla/gonabla/runtime/tensor"
	"github.com/gonabla/gonabla/runtime/vfs"
)

func ExampleLoad() {
	if err := dataio.Save("mem://eye.npy.gz", tensor.Eye(2)); err != nil {
		log.Fatal(err)
	}
	fmt.Println(dataio.Load("mem://eye.npy.gz"))
	// Output:
	// [[1 0]
	//  [0 1]] <nil>
}

func ExampleLoadTable() {
	if err := vfs.WriteFile("mem://trees.csv", []byte("height;rings;kind\n12,5;40;oak\n8;22;ash\n;31;oak\n")); err != nil {
		log.Fatal(err)
	}
	trees, err := dataio.LoadTable("mem://trees.csv")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(trees)
	classes := trees.Classes("kind")
	fmt.Println(trees.Drop("kind").Features().Shape(), trees.Labels("kind", classes), classes)
	// Output:
	// Table  3 rows × 3 columns, 1 value missing
	//       height  rings  kind
	//      float64  int64  string
	//    1 missing
	// 0       12.5     40  oak
	// 1        8.0     22  ash
	// 2        NaN     31  oak
	// [3 2] [1 0 1] [ash oak]
}

func ExampleTable_GroupBy() {
	type Trip struct {
		Borough   string
		Fare, Tip float64
	}
	trips := dataio.TableOf([]Trip{{"Queens", 30, 5}, {"Bronx", 12, 0}, {"Queens", 20, 2}, {"Bronx", 0, 0}})
	fmt.Println(trips.Filter(trips.Column("Fare").Greater(0)).GroupBy("Borough").Mean("Fare", "Tip").Sort("Fare"))
	// Output:
	// Table  2 rows × 3 columns
	//    Borough     Fare      Tip
	//    string   float64  float64
	// 0  Bronx         12      0.0
	// 1  Queens        25      3.5
}

func ExampleChunks() {
	for batch := range dataio.Chunks(2, tensor.Arange(3), tensor.Of([]string{"a", "b", "c"})) {
		fmt.Println(batch[0], batch[1])
	}
	// Output:
	// [0 1] ["a" "b"]
	// [2] ["c"]
}

func ExampleDataset_Batches() {
	data := dataio.Rows(tensor.Zeros(5, 3))
	for data.Epoch() < 2 {
		for batch, err := range data.Batches(4) {
			if err != nil {
				log.Fatal(err)
			}
			fmt.Println(batch[0].Shape())
		}
	}
	// Output:
	// [4 3]
	// [1 3]
	// [4 3]
	// [1 3]
}
