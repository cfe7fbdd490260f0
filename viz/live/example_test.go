package live_test

import (
	"fmt"
	"log"
	"strings"

	"github.com/gonabla/gonabla/viz/live"
)

func ExampleListen() {
	server, err := live.Listen("")
	if err != nil {
		log.Fatal(err)
	}
	defer server.Close()
	fmt.Println(strings.HasPrefix(server.URL(), "http://127.0.0.1:"))
	// Output: true
}
