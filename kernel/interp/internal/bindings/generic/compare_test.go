package generic_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"runtime"
	"strings"
	"testing"
)

// A trial calls a function with arguments drawn from a seed, and logs all that a
// caller could see: results, panics, callbacks, and memory up to each capacity.
type trial struct {
	random *rand.Rand
	log    []string
	slices []reflect.Value // arguments, which later ones may overlap
}

// compare checks that two functions of one signature log the same trials.
func compare(t *testing.T, ours, real any) {
	t.Helper()
	for seed := range uint64(200) {
		if got, want := try(ours, seed), try(real, seed); got != want {
			name := runtime.FuncForPC(reflect.ValueOf(real).Pointer()).Name()
			t.Errorf("%s, a %T, with seed %d:\n%s\nthe real one:\n%s", name, real, seed, got, want)
			return
		}
	}
}

func try(function any, seed uint64) string {
	tr := &trial{random: rand.New(rand.NewPCG(seed, 1))}
	f := reflect.ValueOf(function)
	var args []reflect.Value
	for typ := range f.Type().Ins() {
		args = append(args, tr.draw(typ))
	}
	tr.note("arguments", args)
	func() {
		defer func() { tr.log = append(tr.log, fmt.Sprint("panic: ", recover())) }()
		call := f.Call
		if f.Type().IsVariadic() {
			call = f.CallSlice
		}
		results := call(args)
		tr.note("results", results)
		for _, result := range results {
			if result.Kind() == reflect.Func {
				tr.drain(result)
			} else if result.Kind() == reflect.Slice && result.Cap() > 0 {
				result.Slice(0, result.Cap()).Clear() // shows in an argument that it aliases
			}
			tr.note("arguments", args)
		}
	}()
	tr.note("arguments", args)
	return strings.Join(tr.log, "\n")
}

func (tr *trial) note(label string, values []reflect.Value) {
	for _, v := range values {
		switch v.Kind() {
		case reflect.Func:
		case reflect.Slice:
			label += fmt.Sprintf(" %#v of %v", v, v.Slice(0, v.Cap()))
		default:
			label += fmt.Sprintf(" %#v", v)
		}
	}
	tr.log = append(tr.log, label)
}

// drain runs a sequence twice, and sometimes stops it early.
func (tr *trial) drain(seq reflect.Value) {
	yield := reflect.MakeFunc(seq.Type().In(0), func(args []reflect.Value) []reflect.Value {
		tr.note("yield", args)
		return []reflect.Value{reflect.ValueOf(tr.random.IntN(8) > 0)}
	})
	for range 2 {
		seq.Call([]reflect.Value{yield})
	}
}

func pick[T any](tr *trial, choices ...T) T { return choices[tr.random.IntN(len(choices))] }

func (tr *trial) draw(typ reflect.Type) reflect.Value {
	v := reflect.New(typ).Elem()
	switch kind := typ.Kind(); {
	case v.CanInt():
		v.SetInt(tr.random.Int64N(7) - 1)
	case v.CanUint():
		v.SetUint(tr.random.Uint64N(7) - 1)
	case v.CanFloat():
		v.SetFloat(pick(tr, 0, math.Copysign(0, -1), 1, -2.5, math.Inf(1), math.NaN()))
	case kind == reflect.String:
		v.SetString(pick(tr, "", "a", "ab", "b", "é"))
	case kind == reflect.Interface:
		if value := pick[any](tr, nil, 1, 1, 1.0, "a", "a", math.NaN(), []int{1}); value != nil {
			v.Set(reflect.ValueOf(value))
		}
	case kind == reflect.Struct:
		for _, field := range v.Fields() {
			field.Set(tr.draw(field.Type()))
		}
	case kind == reflect.Slice:
		tr.drawSlice(v)
	case kind == reflect.Map && tr.random.IntN(6) > 0:
		v.Set(reflect.MakeMap(typ))
		for range tr.random.IntN(3) {
			v.SetMapIndex(tr.draw(typ.Key()), tr.draw(typ.Elem()))
		}
	case kind == reflect.Func && typ.NumOut() == 0:
		v.Set(tr.drawSequence(typ))
	case kind == reflect.Func:
		v.Set(tr.drawCallback(typ))
	}
	return v
}

func (tr *trial) drawSlice(v reflect.Value) {
	for _, earlier := range tr.slices {
		if earlier.CanConvert(v.Type()) && tr.random.IntN(2) == 0 {
			from := pick(tr, 0, tr.random.IntN(earlier.Cap()+1))
			to := pick(tr, max(from, earlier.Len()), from+tr.random.IntN(earlier.Cap()-from+1))
			v.Set(earlier.Slice(from, to).Convert(v.Type()))
			return
		}
	}
	if size := pick(tr, -1, 0, 1, 2, 3, 5, 8, 8, 20); size >= 0 {
		v.Set(reflect.MakeSlice(v.Type(), size, size))
		for i := range size {
			v.Index(i).Set(tr.draw(v.Type().Elem()))
		}
		v.SetLen(pick(tr, size, tr.random.IntN(size+1)))
		tr.slices = append(tr.slices, v)
	}
}

func (tr *trial) drawSequence(typ reflect.Type) reflect.Value {
	return reflect.MakeFunc(typ, func(args []reflect.Value) []reflect.Value {
		for range pick(tr, 0, 1, 4, 15) {
			var values []reflect.Value
			for typ := range args[0].Type().Ins() {
				values = append(values, tr.draw(typ))
			}
			args[0].Call(values)
		}
		return nil
	})
}

// drawCallback answers at random, so that any other order of calls shows.
func (tr *trial) drawCallback(typ reflect.Type) reflect.Value {
	return reflect.MakeFunc(typ, func(args []reflect.Value) []reflect.Value {
		tr.note("callback", args)
		if typ.Out(0).Kind() == reflect.Bool {
			return []reflect.Value{reflect.ValueOf(tr.random.IntN(3) == 0)}
		}
		return []reflect.Value{reflect.ValueOf(pick(tr, -2, 0, 0, 3))}
	})
}
