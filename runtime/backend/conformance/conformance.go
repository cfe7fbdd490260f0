// Package conformance tests that a backend meets the contract of [backend.Backend].
package conformance

import (
	"errors"
	"fmt"
	"reflect"
	"sync"
	"testing"

	"github.com/gonabla/gonabla/internal/base/lists"
	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/internal/testkit/opsample"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/status"
)

var never backend.Canceller = (*scope.Task)(nil)

// Run tests a backend. It must agree with the reference, which is most often the
// CPU, on every op and dtype that it supports, whatever the strides of the inputs.
func Run(t *testing.T, candidate, reference backend.Backend) {
	eachTest(reference, func(name string, test func(device)) {
		t.Run(name, func(t *testing.T) { test(device{t.Errorf, candidate}) })
	})
}

// Check is [Run] for code that is not a test. Its error has a line for each failure.
func Check(candidate, reference backend.Backend) error {
	var mu sync.Mutex
	var failures []error
	eachTest(reference, func(_ string, test func(device)) {
		test(device{func(format string, args ...any) {
			mu.Lock()
			defer mu.Unlock()
			failures = append(failures, fmt.Errorf(format, args...))
		}, candidate})
	})
	return errors.Join(failures...)
}

func eachTest(reference backend.Backend, run func(name string, test func(candidate device))) {
	for _, def := range backend.Defs() {
		run(def.Name, func(d device) {
			for _, sample := range opsample.For(def) {
				for dtype := backend.Bool; dtype <= backend.String; dtype++ {
					if call, ok := sample.With(dtype); ok && def.View == nil && d.Supports(call.Op, call.In) {
						d.compare(call, reference)
					}
				}
			}
		})
	}
	run("literals", device.testLiterals)
	run("errors", device.testErrors)
	run("goroutines", device.testGoroutines)
}

// A device is a backend under test.
type device struct {
	errorf func(format string, args ...any)
	backend.Backend
}

func (d device) compare(call opsample.Call, reference backend.Backend) {
	specs, want := device{d.errorf, reference}.results(call, false)
	for _, strided := range []bool{false, true} {
		_, got := d.results(call, strided)
		for i, spec := range specs {
			if diff := opsample.Diff(spec.DType, got[i], want[i], call.Tolerance(spec.DType)); diff != "" {
				d.errorf("%v of %v (strided: %v): result %d: %s", call.Op, call.In, strided, i, diff)
			}
		}
	}
}

func (d device) must(err error) {
	if err != nil {
		d.errorf("%s: %v", d.Name(), err)
	}
}

func (d device) alloc(spec backend.Spec) backend.View {
	buffer, err := d.Alloc(spec.DType, spec.Shape.Size())
	d.must(err)
	return backend.View{Spec: spec, Buffer: buffer}
}

func (d device) upload(dtype backend.DType, data any, shape ...int) backend.View {
	view := d.alloc(backend.Spec{DType: dtype, Shape: shape})
	d.must(d.Write(view, data))
	return view
}

// uploadStrided lays the elements out backwards, with gaps between them.
func (d device) uploadStrided(spec backend.Spec, data any) backend.View {
	n := spec.Shape.Size()
	spread := reflect.ValueOf(spec.DType.MakeSlice(2 * n))
	for i := range n {
		spread.Index(2*(n-i) - 1).Set(reflect.ValueOf(data).Index(i))
	}
	view, strides := d.upload(spec.DType, spread.Interface(), 2*n), backend.View{Spec: spec}.Steps()
	for i := range strides {
		strides[i] *= -2
	}
	view.Offset = 2*n - 1
	return view.Restride(spec.Shape, strides)
}

func (d device) download(view backend.View) (any, error) {
	data := view.DType.MakeSlice(view.Shape.Size())
	return data, d.Read(data, view, never)
}

func (d device) run(op backend.Op, in ...backend.View) ([]backend.View, error) {
	s := backend.Signature{Op: op}
	for _, view := range in {
		s.In = append(s.In, view.Spec)
	}
	s.Infer()
	out := lists.Map(s.Out, d.alloc)
	return out, d.Run(&backend.Launch{Op: op, In: in, Out: out, Cancel: never})
}

// results runs a call, and returns its outputs and then its inputs as they are afterwards.
func (d device) results(call opsample.Call, strided bool) (specs []backend.Spec, data []any) {
	var in []backend.View
	for i, spec := range call.In {
		if writes := call.Op.Def().Writes; strided && (writes == nil || i >= writes(len(call.Data))) {
			in = append(in, d.uploadStrided(spec, call.Data[i]))
		} else {
			in = append(in, d.upload(spec.DType, call.Data[i], spec.Shape...))
		}
	}
	out, err := d.run(call.Op, in...)
	d.must(err)
	for _, view := range append(out, in...) {
		values, err := d.download(view)
		d.must(err)
		d.Free(view.Buffer)
		specs, data = append(specs, view.Spec), append(data, values)
	}
	return specs, data
}

func (d device) expect(view backend.View, want any) {
	got, err := d.download(view)
	if d.must(err); !reflect.DeepEqual(got, want) {
		d.errorf("got %v, want %v", got, want)
	}
}

// increment adds a literal to a view, and frees that before the sum is read.
func (d device) increment(x backend.View, by uint64) backend.View {
	literal := backend.View{Spec: backend.Spec{DType: backend.Int64}, Buffer: &backend.Literal{by}}
	out, err := d.run(backend.Lookup("Add").In(x.DType), x, literal)
	d.must(err)
	d.Free(x.Buffer)
	return out[0]
}

func (d device) testLiterals() {
	d.expect(d.increment(d.upload(backend.Float32, []float32{1, 2}, 2), 3), []float32{4, 5})
}

func (d device) testErrors() {
	if _, err := d.Alloc(backend.Float32, 1<<55); status.CodeOf(err) != status.ResourceExhausted {
		d.errorf("an impossible allocation gave %v", err)
	}
	x, index := d.upload(backend.Float32, []float32{1, 2}, 2), d.upload(backend.Int64, []int64{2}, 1)
	take := backend.NewOp("Take")
	if !d.Supports(take, []backend.Spec{x.Spec, index.Spec}) {
		return
	}
	out, err := d.run(take, x, index)
	if err == nil { // it must arrive late, also for what depends on the failed op
		dependent := d.increment(out[0], 1)
		if synced := d.Sync(never); status.CodeOf(synced) != status.OutOfRange {
			d.errorf("after a bad index, Sync gave %v", synced)
		}
		_, err = d.download(dependent)
	}
	if status.CodeOf(err) != status.OutOfRange {
		d.errorf("a bad index gave %v", err)
	}
	d.must(d.Sync(never))
	d.expect(d.increment(x, 1), []float32{2, 3})
}

func (d device) testGoroutines() {
	var group sync.WaitGroup
	for step := range uint64(4) {
		group.Go(func() {
			x := d.upload(backend.Int64, []int64{0}, 1)
			for range 200 {
				x = d.increment(x, step)
			}
			if got, err := d.download(x); err != nil || fmt.Sprint(got) != fmt.Sprint([]uint64{200 * step}) {
				d.errorf("200 additions of %d gave %v, %v", step, got, err)
			}
		})
	}
	group.Wait()
}
