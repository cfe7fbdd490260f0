package checkpoint

// A variable's key and shape may fit while its role in the model differs. This file saves
// what tells the roles apart: whether it trains, its name, and the classes that it stands for.

import (
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/gonabla/gonabla/gradients/internal/named"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// roles is the part of a manifest that describes the variables, by their keys.
type roles struct {
	// Trainable is sorted. It is nil, and not just empty, if the checkpoint does not say.
	Trainable []string `json:"trainable"`
	// Names has those of the variables whose keys are only positions in a list.
	Names map[string]string `json:"names,omitempty"`
	// Labels has the classes of each classifier, by the key of its last weight, and the alpha of each adapter, by that of its B.
	Labels map[string][]string `json:"labels,omitempty"`
}

func (p *parts) roles() roles {
	found := roles{Trainable: []string{}, Names: map[string]string{}, Labels: map[string][]string{}}
	for key, variable := range p.variables {
		if variable.Trainable() {
			found.Trainable = append(found.Trainable, key)
		}
		if name := variable.Name(); name != "" && p.isPosition(key, name) {
			found.Names[key] = escape(name)
		}
		for _, label := range named.Labels(variable) {
			found.Labels[key] = append(found.Labels[key], escape(label))
		}
	}
	slices.Sort(found.Trainable)
	return found
}

// isPosition reports whether a key only counts a variable, or its layer, in a list that was picked from a model.
// In a list that is the model's own, the key says what the name does.
func (p *parts) isPosition(key, name string) bool {
	part, path, _ := strings.Cut(key, "/")
	if strings.Contains(path, ".") && mayBeSame(path, name) {
		return false
	}
	_, err := strconv.Atoi(path[strings.LastIndexAny(path, "./")+1:])
	kind := reflect.Indirect(reflect.ValueOf(p.models[part])).Kind()
	return err == nil || kind == reflect.Slice || kind == reflect.Array
}

// mayBeSame reports whether one path ends with the other. A variable is named
// by its path in whatever was first given to nn.Params, which may be just a part of the model.
func mayBeSame(a, b string) bool {
	return strings.HasSuffix("."+a, "."+b) || strings.HasSuffix("."+b, "."+a)
}

// wasFrozen reports whether the checkpoint says that the variable at a key did not train.
func (m *manifest) wasFrozen(key string) bool {
	_, trained := slices.BinarySearch(m.Trainable, key)
	return m.Trainable != nil && !trained
}

func (r *restoration) checkRoles() {
	own := r.parts.roles()
	for _, key := range slices.Sorted(maps.Keys(own.Names)) {
		if saved, name := unescape(r.Names[key]), unescape(own.Names[key]); saved != "" && !mayBeSame(saved, name) {
			r.faultf("%q was saved from the variable %q, but would go into %q; list the same variables, or if this is meant, rename it with SetName", key, saved, name)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(own.Labels)) {
		if saved := r.Labels[key]; saved != nil && !slices.Equal(saved, own.Labels[key]) {
			r.faultf("%q was saved for %.200s, but the model has %.200s; give pretrained.Load the saved labels in that order, or nn.AddLoRA the saved alpha",
				key, mustMarshal(saved), mustMarshal(own.Labels[key]))
		}
	}
}

// restoreFrozen plans to freeze and thaw the variables as they were. leftOut has the
// optimisers' parameters that the checkpoint has nothing of, since they had never trained.
func (r *restoration) restoreFrozen(leftOut named.Variables) {
	if r.Trainable == nil {
		return
	}
	var frozen, thawed []string
	set := func(key string, variable *tensor.Tensor, trainable bool) {
		if variable.Trainable() == trainable || !variable.DType().Is(backend.Inexact) {
			return
		}
		if r.changes = append(r.changes, func() { variable.SetTrainable(trainable) }); trainable {
			thawed = append(thawed, key)
		} else {
			frozen = append(frozen, key)
		}
	}
	for key, variable := range r.variables {
		if !slices.Contains(r.Plain, key) { // a field that has become a variable was neither
			set(key, variable, !r.wasFrozen(key))
		}
	}
	for key, variable := range leftOut {
		set(key, variable, false)
	}
	if frozen != nil {
		r.notes = append(r.notes, "the load freezes "+quoteFew(frozen)+", as in the saved run; to train those, call nn.Unfreeze after it")
	}
	if thawed != nil {
		r.notes = append(r.notes, "the load unfreezes "+quoteFew(thawed)+", as in the saved run; to keep those frozen, call nn.Freeze after it")
	}
}
