package checkpoint

import (
	"maps"
	"strconv"
	"strings"

	"github.com/gonabla/gonabla/gradients/internal/named"
	"github.com/gonabla/gonabla/gradients/optim"
	"github.com/gonabla/gonabla/internal/model/optstate"
	"github.com/gonabla/gonabla/internal/model/private"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// An optimizer is one that a state holds, at a key. Each parameter's slots are filed under that
// parameter's key, so that they stay with it if fields are reordered. A parameter that no model
// has goes by a number, and is saved too. One that has always been frozen has no slots, and is left out.
type optimizer struct {
	*optstate.State
	key    string
	params []*tensor.Tensor
}

func (p *parts) addOptimizer(key string, opt *optim.Optimizer) {
	o := optimizer{private.Of(opt), key, opt.Params()}
	if len(o.params) == 0 {
		failf("the optimiser %q is empty; make one with optim.Adam or its kin", key)
	}
	p.optimizers = append(p.optimizers, o)
	for name, variable := range o.Shared {
		p.addVariable(key+"/"+name, variable)
	}
}

// slotKeys returns the key below which each parameter's slots are filed. Numbers are positions in the optimiser's
// list if the checkpoint has all of it. Otherwise they count first the parameters that began trainable.
func (p *parts) slotKeys(o optimizer, all bool) []string {
	keys, number := make([]string, len(o.params)), 0
	for _, late := range []bool{false, true} {
		for i, param := range o.params {
			if (o.Slots[i].BeganFrozen && !all) != late {
				continue
			}
			if keys[i] = o.key + "/" + p.keys[param]; p.keys[param] == "" {
				keys[i] += strconv.Itoa(number)
			}
			number++
		}
	}
	return keys
}

func (p *parts) addSlots(key string, o optimizer, i int) {
	if p.keys[o.params[i]] == "" {
		p.addVariable(key, o.params[i])
	}
	for j, variable := range o.Slots[i].Get() {
		p.addVariable(key+"/"+o.Slots[i].Names[j], variable)
	}
}

func (p *parts) clone() *parts {
	cloned := *p
	cloned.variables = maps.Clone(p.variables)
	return &cloned
}

// toSave returns the parts with the slots that the optimisers have now.
func (p *parts) toSave() *parts {
	p = p.clone()
	for _, o := range p.optimizers {
		var made []int
		for i, slots := range o.Slots {
			if slots.Peek() != nil || o.params[i].Trainable() { // it may have been thawed since the last step
				made = append(made, i)
			}
		}
		keys := p.slotKeys(o, len(made) == len(o.params))
		for _, i := range made {
			p.addSlots(keys[i], o, i)
		}
	}
	return p
}

// toLoad returns the parts with the slots that a checkpoint's tensors are for. It also returns the
// slots that must go back to zero, since their parameters had not been thawed when it was saved,
// and those of these parameters that no model has.
func (p *parts) toLoad(m *manifest, saved map[string]*tensor.Tensor) (_ *parts, unsaved []*tensor.Tensor, leftOut named.Variables) {
	p, leftOut = p.clone(), named.Variables{}
	for _, o := range p.optimizers {
		count := 0
		for key := range saved {
			if rest, ok := strings.CutPrefix(key, o.key+"/"); ok && strings.HasSuffix(rest, "/steps") {
				count++
			}
		}
		for i, key := range p.slotKeys(o, count == len(o.params)) {
			param := o.params[i]
			frozen := o.Slots[i].BeganFrozen || !param.Trainable() || p.keys[param] != "" && m.wasFrozen(p.keys[param])
			if saved[key+"/steps"] != nil || !frozen {
				p.addSlots(key, o, i)
			} else if unsaved = append(unsaved, o.Slots[i].Peek()...); p.keys[param] == "" {
				leftOut[key] = param
			}
		}
	}
	return p, unsaved, leftOut
}
