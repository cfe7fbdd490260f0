package web_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"

	"github.com/gonabla/gonabla/runtime/vfs"
	_ "github.com/gonabla/gonabla/runtime/vfs/web"
)

func Example() {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "x,y") }))
	defer server.Close()

	data, err := vfs.ReadFile(server.URL + "/points.csv")
	fmt.Println(string(data), err)
	// Output: x,y <nil>
}
