package main

import (
	"container/heap"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"reflect"
	"sort"
	"strings"
	"text/template"
)

type byLength []string

func (b byLength) Len() int           { return len(b) }
func (b byLength) Less(i, j int) bool { return len(b[i]) < len(b[j]) }
func (b byLength) Swap(i, j int)      { b[i], b[j] = b[j], b[i] }

type queue struct{ byLength }

func (q *queue) Push(x any) { q.byLength = append(q.byLength, x.(string)) }
func (q *queue) Pop() any {
	last := q.byLength[q.Len()-1]
	q.byLength = q.byLength[:q.Len()-1]
	return last
}

type zeroes struct{}

func (zeroes) Read(p []byte) (int, error) { return copy(p, "000"), io.EOF }

type greeter string

func (g greeter) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	fmt.Fprint(w, string(g), r.URL.Path)
}
func (g greeter) Shout() string { return strings.ToUpper(string(g)) }

type level int

func (l level) MarshalText() ([]byte, error)     { return []byte(strings.Repeat("*", int(l))), nil }
func (l *level) UnmarshalText(text []byte) error { *l = level(len(text)); return nil }

type failure[T any] struct{ detail T }

func (f *failure[T]) Error() string { return fmt.Sprint("failed: ", f.detail) }

type record struct {
	Levels map[level]*level `json:"levels"`
	hidden level
	*Extra
}

type Extra struct{ Next *record }

func main() {
	words := byLength{"ccc", "a", "bb"}
	sort.Sort(sort.Reverse(words))
	q := &queue{words}
	heap.Init(q)
	heap.Push(q, "")
	fmt.Printf("%q %q\n", heap.Pop(q), heap.Pop(q))
	fmt.Println(io.ReadAll(zeroes{}))

	response := httptest.NewRecorder()
	http.StripPrefix("/a", greeter("hello ")).ServeHTTP(response, httptest.NewRequest("GET", "/a/b", nil))
	fmt.Println(response.Body, template.Must(template.New("").Parse("{{.Shout}}\n")).Execute(os.Stdout, greeter("hi")))

	var r record
	err := json.Unmarshal([]byte(`{"levels":{"*":"***"},"Next":{}}`), &r)
	text, _ := json.Marshal(r)
	fmt.Printf("%s %v %+v %#v\n", text, err, *r.Next, *r.Next)

	found, ok := errors.AsType[*failure[level]](fmt.Errorf("wrapped: %w", &failure[level]{2}))
	fmt.Printf("%T %v %v\n", found, found, ok)
	fmt.Printf("%T\n", failure[struct{ x interface{ m() } }]{})
	for method := range reflect.TypeOf(q).Methods() {
		fmt.Println(method.Name, method.Type)
	}
	fmt.Printf("%T %v\n", struct{ greeter }{}, any(struct{ greeter }{"x"}).(interface{ Shout() string }).Shout())
}
