package checkpoint

import (
	"encoding/json"
	"io"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/gonabla/gonabla/gradients"
	"github.com/gonabla/gonabla/gradients/internal/captures"
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/internal/core/trainstep"
	"github.com/gonabla/gonabla/internal/format/safetensors"
	"github.com/gonabla/gonabla/internal/model/dataorder"
	"github.com/gonabla/gonabla/runtime/tensor"
	"github.com/gonabla/gonabla/runtime/vfs"
)

// A snapshot is a checkpoint in memory. Its tensors cannot change between their checksums and their writing.
type snapshot struct {
	manifest
	tensors map[string]*tensor.Tensor
	// held are the values of the variables. One that was still held at the next step would cost a copy.
	held []*tensor.Tensor
	// plain has the keys of the tensors that Go values refer to, so that one that is shared is stored
	// once. That is once for each part, since a load may leave parts out.
	plain map[sharedTensor]string
}

type sharedTensor struct {
	part string
	x    *tensor.Tensor
}

func newSnapshot() *snapshot {
	return &snapshot{
		manifest: manifest{
			Version: formatVersion, Checksums: map[string]uint32{}, Values: map[string]json.RawMessage{},
			Fields: map[string]json.RawMessage{}, Datasets: map[string][]subset{}, Splits: dataorder.LatestSplits(),
		},
		tensors: map[string]*tensor.Tensor{}, plain: map[sharedTensor]string{},
	}
}

func (s *snapshot) release() { raw.Release(s.held...) }

func (s *snapshot) take(p *parts) (err error) {
	variables := raw.Inners(slices.Collect(maps.Values(p.variables)))
	trainstep.Between(variables, func() {
		s.takeVariables(p.variables)
		for key, progress := range p.datasets {
			s.tensors[key], s.Datasets[key] = progress.Snapshot(len(p.optimizers) > 0, trainstep.Last(variables)), subsetsOf(progress)
		}
		for name, x := range p.tensors {
			if s.tensors[name] = *x; *x == nil || (*x).DType() == tensor.String {
				failf("%q must point to a tensor of numbers, not to nil or strings", name)
			}
		}
		for _, name := range slices.Sorted(maps.Keys(p.models)) {
			s.takeFields(name, p.fieldsOf(name).plain)
		}
		s.Random, s.roles = p.randomState(), p.roles()
	})
	// A value may marshal itself under a lock that its owner holds while it waits to begin a step.
	for _, name := range slices.Sorted(maps.Keys(p.values)) {
		s.Values[name] = encoder(s.storeReadable).encode(name, p.values[name])
	}
	s.takeFingerprints(p)
	for key, x := range s.tensors {
		if x.DType() == tensor.String || x.DType() == tensor.Complex128 {
			failf("%q is %v, which safetensors cannot hold", key, x.DType())
		}
		if s.Checksums[key], err = captures.Checksum(x); err != nil {
			return err
		}
	}
	return nil
}

// needNoNaN refuses a training that has diverged, whose checkpoints would push the good ones out of their folder.
func (p *parts) needNoNaN(s *snapshot) {
	for _, key := range slices.Sorted(maps.Keys(p.variables)) {
		if !p.variables[key].Trainable() {
			continue
		}
		if raw.Scratch(func() *tensor.Tensor { return s.tensors[key].IsNaN().Any() }).Bools()[0] {
			failf("%q holds NaN, so it is not saved, and the earlier checkpoints stay; go back to one with Resume or List, or to keep this state, save it to a file that ends in %s", key, extension)
		}
	}
}

func (s *snapshot) takeVariables(variables map[string]*tensor.Tensor) {
	raw.Scratch(func() *tensor.Tensor {
		for key, variable := range variables {
			value := gradients.Stop(variable)
			raw.Inner(value).Retain()
			s.tensors[key], s.held = value, append(s.held, value)
		}
		return nil
	})
}

func (s *snapshot) takeFingerprints(p *parts) {
	s.Captured = map[string][]captures.Fingerprint{}
	saved := slices.Collect(maps.Values(s.tensors))
	for key, set := range p.captured {
		if all := set.Fingerprints(func(x *tensor.Tensor) bool { return p.keys[x] != "" || slices.Contains(saved, x) }); all != nil {
			s.Captured[key] = all
		}
	}
}

func (s *snapshot) takeFields(name string, fields []field) {
	if len(fields) == 0 {
		return
	}
	texts := map[string]json.RawMessage{}
	for _, field := range fields {
		if texts[field.key] != nil {
			failf("two fields have the key %q; give their map distinct keys without dots", field.key)
		}
		texts[field.key] = encoder(s.store).encode(field.key, field.value)
	}
	if s.Fields[name] = mustMarshal(texts); len(s.Fields[name]) > largestFields {
		s.tensors[fieldsKey(name)], s.Plain = tensor.Of([]byte(s.Fields[name])), append(s.Plain, fieldsKey(name))
		s.Fields[name] = nil
	}
}

// A storedTensor stands for a tensor in the JSON of a Go value.
type storedTensor struct {
	// Key names a tensor of the file. If it is empty, Elements has the values, unless there were none to read.
	Key string `json:"gonabla.tensor"`
	// These hold the dtypes that safetensors lacks.
	Complex  bool            `json:"complex,omitempty"`
	Shape    []int           `json:"shape,omitempty"`
	Elements json.RawMessage `json:"elements,omitempty"`
}

// store adds a tensor that a Go value holds, and returns what stands for it there.
func (s *snapshot) store(path string, x *tensor.Tensor) any {
	shared := sharedTensor{partOf(path), x}
	switch {
	case !hasValue(x):
		return storedTensor{}
	case x.DType() == tensor.String:
		return storedTensor{Shape: x.Shape(), Elements: encoder(nil).encode(path, reflect.ValueOf(x.Strings()))}
	case x.DType() == tensor.Complex128:
		return storedTensor{Complex: true, Shape: x.Shape(), Elements: encoder(nil).encode(path, reflect.ValueOf(x.Complex128s()))}
	case s.plain[shared] == "":
		key := strings.ToValidUTF8(path, "?")
		for s.tensors[key] != nil || key == partOf(path) {
			key += "/"
		}
		s.tensors[key], s.plain[shared], s.Plain = x, key, append(s.Plain, key)
	}
	return storedTensor{Key: s.plain[shared]}
}

// storeReadable is store for a tensor that the state names, unlike an activation that a layer happens to keep.
func (s *snapshot) storeReadable(path string, x *tensor.Tensor) any {
	if !hasValue(x) {
		_, err := captures.Checksum(x)
		failf("%q cannot be read: %w", path, err)
	}
	return s.store(path, x)
}

// hasValue reports whether a tensor can be read. An activation that a layer has kept
// cannot, if it was traced, or differs between the components of a parallel device.
func hasValue(x *tensor.Tensor) bool {
	if inner := raw.Inner(x); !inner.Device().IsParallel() {
		return inner.Symbol() == nil
	}
	_, err := captures.Checksum(x)
	return err == nil
}

func (s *snapshot) write(uri string, r run) error {
	s.Run = r
	text, err := json.Marshal(s.manifest)
	if err != nil {
		return err
	}
	if err := vfs.MkdirAll(vfs.Dir(uri)); err != nil {
		return err
	}
	metadata := map[string]string{manifestKey: string(text), checksumKey: textChecksum(string(text))}
	return vfs.Replace(uri, func(w io.Writer) error { return safetensors.Write(w, s.tensors, metadata) })
}
