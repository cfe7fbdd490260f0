// Package thawed finds the parameters that nn.Unfreeze has thawed and that nothing trains.
//
// nn.Params leaves frozen parameters out. An optimiser that is made from it, between a Freeze and
// an Unfreeze, therefore lacks them, and would go on without them in silence. They are its
// orphans, unless some optimiser has been given them since the Freeze, or has updated them since the Unfreeze.
//
// The clock here is eager.VariableCount, so an optimiser was made at the ID of a variable of its own.
package thawed

import (
	"cmp"
	"runtime"
	"slices"
	"sync"
	"weak"

	"github.com/gonabla/gonabla/internal/core/eager"
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// A history is that of a parameter since it was last frozen.
type history struct {
	frozen, thawed uint64
	adopted        bool
}

var (
	mu        sync.Mutex
	histories = map[weak.Pointer[tensor.Tensor]]*history{}
	// waiting has those that are thawed and not adopted. It is nearly always empty.
	waiting = map[weak.Pointer[tensor.Tensor]]*history{}
)

// update changes a parameter's history.
func update(param *tensor.Tensor, change func(*history)) {
	mu.Lock()
	defer mu.Unlock()
	key := weak.Make(param)
	h := histories[key]
	if h == nil {
		h = new(history)
		histories[key] = h
		runtime.AddCleanup(param, forget, key)
	}
	if change(h); h.thawed != 0 && !h.adopted {
		waiting[key] = h
	} else {
		delete(waiting, key)
	}
}

func forget(key weak.Pointer[tensor.Tensor]) {
	mu.Lock()
	defer mu.Unlock()
	delete(histories, key)
	delete(waiting, key)
}

// Freeze freezes a parameter.
func Freeze(param *tensor.Tensor) {
	if param.Trainable() {
		param.SetTrainable(false)
		update(param, func(h *history) { *h = history{frozen: eager.VariableCount()} })
	}
}

// Unfreeze thaws a parameter.
func Unfreeze(param *tensor.Tensor) {
	if !param.Trainable() {
		param.SetTrainable(true)
		update(param, func(h *history) { h.thawed = eager.VariableCount() })
	}
}

// Adopt notes that a new optimiser has the parameters.
func Adopt(params []*tensor.Tensor) {
	for _, param := range params {
		update(param, func(h *history) { h.adopted = true })
	}
}

// Orphans returns those of an optimiser that is about to update its parameters, in the order in which they were made.
func Orphans(params []*tensor.Tensor, made uint64) (orphans []*tensor.Tensor) {
	mu.Lock()
	defer mu.Unlock()
	if len(waiting) == 0 {
		return nil
	}
	for _, param := range params {
		if key := weak.Make(param); waiting[key] != nil {
			waiting[key].adopted = true
			delete(waiting, key)
		}
	}
	for key, h := range waiting {
		if param := key.Value(); param != nil && h.frozen < made && made <= h.thawed && param.Trainable() {
			orphans = append(orphans, param)
		}
	}
	slices.SortFunc(orphans, func(a, b *tensor.Tensor) int {
		return cmp.Compare(raw.Inner(a).Variable().ID(), raw.Inner(b).Variable().ID())
	})
	return orphans
}
