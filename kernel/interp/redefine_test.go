package interp

import (
	"fmt"
	"testing"
)

func TestEditedModelsAreCollected(t *testing.T) {
	n := newNotebook(t)
	n.run(`
var made []weak.Pointer[nn.LinearLayer]
func layer() *nn.LinearLayer { l := nn.Linear(1, 1); made = append(made, weak.Make(l)); return l }
func alive() (count int) {
	runtime.GC()
	for _, pointer := range made {
		if pointer.Value() != nil { count++ }
	}
	return count
}`)
	for i := range 4 {
		n.run(fmt.Sprintf(`
type Net struct { A *nn.LinearLayer; field%d int }
func (n *Net) String() string { return fmt.Sprint(n == model) }
model := &Net{A: layer()}
func same(m *Net) bool { return m == model }
fmt.Sprint(same(model), model)`, i))
		n.expect("alive()", "1")
	}
	n.run("%reset model same Net")
	n.expect("alive()", "0")
}

func TestRetypingWhileGoroutinesCall(t *testing.T) {
	n := newNotebook(t)
	n.run(`x := int8(0); func kind() string { return fmt.Sprintf("%T", &x) }`)
	n.run(`var wg sync.WaitGroup; for range 3 { wg.Go(func() { for kind() != "*string" { time.Sleep(time.Millisecond) } }) }`)
	for _, value := range []string{"1", "1.5", "'x'", `"end"`} {
		n.run("x := " + value)
	}
	n.expect("wg.Wait(); kind()", "*string")
}
