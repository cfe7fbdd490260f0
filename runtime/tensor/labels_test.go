package tensor_test

import (
	"context"
	"runtime/pprof"
	"strings"
	"testing"

	"github.com/gonabla/gonabla/runtime/tensor"
)

func TestProfilerLabelsDropNoScopeInSilence(t *testing.T) {
	x := tensor.Ones(1, 1)
	labelled := func(f func()) {
		pprof.Do(context.Background(), pprof.Labels("part", "test"), func(context.Context) { f() })
	}
	for name, within := range map[string]func(func()){
		"OnDevice":       func(f func()) { tensor.OnDevice("CPU:1", f) },
		"MixedPrecision": tensor.MixedPrecision,
	} {
		for _, f := range []func(){func() {}, func() { t.Errorf("%s: the op ran, and gave %v", name, x.MatMul(x).DType()) }} {
			err := tensor.Try(func() { within(func() { labelled(f) }) })
			if err == nil || !strings.Contains(err.Error(), "call it outside "+name) {
				t.Errorf("%s: got %v", name, err)
			}
		}
		labelled(func() {
			within(func() {
				if y := x.MatMul(x); y.Device() == x.Device() && y.DType() == x.DType() {
					t.Errorf("%s has no effect under labels", name)
				}
			})
		})
	}
}
