package interp

import "testing"

func TestProfilerLabelsKeepTheCellsState(t *testing.T) {
	n := newNotebook(t)
	n.run(`import "runtime/pprof"
func labelled(f func()) { pprof.Do(context.Background(), pprof.Labels("part", "cell"), func(context.Context) { f() }) }
func isProfiled() bool {
	var profile strings.Builder
	pprof.Lookup("goroutine").WriteTo(&profile, 1)
	return strings.Contains(profile.String(), "{\"part\":\"cell\"}")
}
x := tensor.Ones(1, 1)
var y *tensor.Tensor
var seen bool`)
	n.expect(`tensor.OnDevice("CPU:1", func() {
	tensor.MixedPrecision(func() {
		var group sync.WaitGroup
		group.Go(func() { labelled(func() { y, seen = x.MatMul(x), isProfiled() }) })
		group.Wait()
	})
})
fmt.Sprint(y.Device(), " ", y.DType(), " ", seen)`, "CPU:1 bfloat16 true")

	n.run("tape := gradients.NewTape()\ntape.Watch(x)")
	n.run(`pprof.SetGoroutineLabels(pprof.WithLabels(context.Background(), pprof.Labels("part", "other")))`)
	n.expect("tape.Gradient(x.Mul(3), x)[0].Item()", "3")

	n.run("ended := make(chan bool)")
	n.interrupt("defer close(ended)\nlabelled(func() { ready(); for {} })")
	n.expect("_, open := <-ended\nopen", "false")
}
