package checkpoint

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/gonabla/gonabla/gradients/internal/named"
	"github.com/gonabla/gonabla/gradients/nn"
	"github.com/gonabla/gonabla/internal/format/safetensors"
	"github.com/gonabla/gonabla/internal/model/walk"
	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// This file matches the keys of PyTorch's state_dict with a model's variables.

// fold drops what differs between Python's names and Go's.
func fold(key string) string { return strings.ToLower(strings.ReplaceAll(key, "_", "")) }

// below returns the path of a field.
func below(path, field string) string { return strings.TrimPrefix(path+"."+field, ".") }

// pytorchKeys returns the paths of the variables that PyTorch names otherwise, by those names. All are folded.
func pytorchKeys(structs []named.Struct) map[string]string {
	keys := map[string]string{}
	alias := func(linear, before, after string) {
		for _, field := range []string{"Weight", "Bias"} {
			keys[fold(before+field+after)] = fold(below(linear, field))
		}
	}
	recurrent := func(path, theirs, suffix string) {
		alias(below(path, "Input"), below(theirs, ""), "_ih"+suffix)
		alias(below(path, "Hidden"), below(theirs, ""), "_hh"+suffix)
	}
	for _, found := range structs {
		switch layer := found.Pointer.(type) {
		case *nn.AttentionLayer:
			alias(below(found.Path, "In"), below(found.Path, "in_proj_"), "")
			alias(below(found.Path, "Out"), below(found.Path, "out_proj."), "")
		case *nn.LSTMLayer, *nn.GRULayer:
			recurrent(found.Path, found.Path, "_l0")
			recurrent(found.Path, found.Path, "") // a cell
		case *nn.SequentialLayer: // may stand for one module with num_layers
			depth := 0
			for i, inner := range layer.Layers {
				switch inner.(type) {
				case *nn.LSTMLayer, *nn.GRULayer:
					recurrent(below(found.Path, fmt.Sprint(i)), found.Path, fmt.Sprint("_l", depth))
					depth++
				}
			}
		}
	}
	return keys
}

// A fileKey is a name of a tensor in the file.
type fileKey struct {
	name  string
	entry safetensors.Entry
	// implied is set if only the metadata has the name.
	implied bool
}

// A keyResolver finds the variable that a key names, by any path that leads to it.
type keyResolver struct {
	// paths has each variable's first path, by that folded.
	paths map[string]string
	// first has the first path of a shared layer or variable, by each other one. Both are folded.
	first  map[string]string
	theirs map[string]string
}

func newKeyResolver(model any, variables named.Variables, structs []named.Struct) keyResolver {
	r := keyResolver{paths: map[string]string{}, first: map[string]string{}, theirs: pytorchKeys(structs)}
	for _, path := range slices.Backward(slices.Sorted(maps.Keys(variables))) {
		r.paths[fold(path)] = path
	}
	walk.Model(walk.Node{Value: reflect.ValueOf(model)}, func(at *walk.Place) bool {
		if at.First != nil {
			r.first[fold(at.Path)] = fold(at.First.Path)
		}
		return true
	})
	return r
}

// resolve returns the path that the model's variables have for a key.
func (r keyResolver) resolve(key string) (path string, ok bool) {
	for name := range strings.SplitSeq(fold(key), ".") {
		path = below(path, name)
		if ours, renamed := r.theirs[path]; renamed {
			path = ours
		}
		if first, shared := r.first[path]; shared {
			path = first
		}
	}
	path, ok = r.paths[path]
	return path, ok
}

// matchKeys returns each variable's entry by its path, and says what is left over on either side.
func matchKeys(keys []fileKey, model any, variables named.Variables, structs []named.Struct, excepted func(path string) bool) (matched map[string]safetensors.Entry, faults []string) {
	resolver := newKeyResolver(model, variables, structs)
	matched = map[string]safetensors.Entry{}
	matchedKeys, used := map[string]string{}, map[string]bool{}
	var unmatched []fileKey
	for _, key := range keys {
		path, ok := resolver.resolve(key.name)
		if ok && excepted(path) || !ok && excepted(key.name) {
			continue
		}
		if !ok {
			unmatched = append(unmatched, key)
			continue
		}
		if other, taken := matched[path]; taken && !sameValues(other, key.entry) {
			faults = append(faults, fmt.Sprintf("the keys %q and %q have different values, but both name the variable %q; untie it, or Skip one",
				matchedKeys[path], key.name, path))
		}
		matched[path], matchedKeys[path], used[key.entry.Name] = key.entry, key.name, true
	}
	var absent, extra []string
	for path := range variables {
		if matchedKeys[path] == "" && !excepted(path) {
			absent = append(absent, path)
		}
	}
	tables := weightsOf(structs, func(l *nn.EmbeddingLayer) *tensor.Tensor { return l.Weight })
	for _, key := range unmatched {
		// A language model's head may use the embedding's table with no field of its own.
		tied := key.implied || used[key.entry.Name]
		for path, entry := range matched {
			tied = tied || tables[variables[path]] && sameValues(entry, key.entry)
		}
		if !tied {
			extra = append(extra, key.name)
		}
	}
	if absent != nil {
		faults = append(faults, "the file has no key for "+quoteFew(absent)+" (see checkpoint.Except)")
	}
	if extra != nil {
		faults = append(faults, "the model has no variable for "+quoteFew(extra)+" (see checkpoint.Rename and Skip)")
	}
	return matched, faults
}

// weightsOf returns the set of the weights of a model's layers of type L.
func weightsOf[L nn.Layer](structs []named.Struct, weight func(L) *tensor.Tensor) map[*tensor.Tensor]bool {
	weights := map[*tensor.Tensor]bool{}
	for _, found := range structs {
		if layer, ok := found.Pointer.(L); ok {
			weights[weight(layer)] = true
		}
	}
	return weights
}

func sameValues(a, b safetensors.Entry) bool {
	if a.Name == b.Name {
		return true
	}
	equal, err := a.Equal(b)
	if err != nil {
		panic(status.Errorf(status.CodeOf(err), "", "%w", err))
	}
	return equal
}
