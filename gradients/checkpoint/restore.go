package checkpoint

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"os"
	"reflect"
	"slices"
	"strings"

	"github.com/gonabla/gonabla/gradients/internal/captures"
	"github.com/gonabla/gonabla/gradients/internal/named"
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/internal/format/safetensors"
	"github.com/gonabla/gonabla/internal/format/tensorbytes"
	"github.com/gonabla/gonabla/internal/model/optstate"
	"github.com/gonabla/gonabla/internal/model/walk"
	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// A loader is one call of Load or Resume.
type loader struct {
	*parts
	// training is set if the saved run goes on, with its random numbers, its frozen parts and its folder. resuming is set by Resume.
	training, resuming bool
}

// read loads a checkpoint into the parts.
func (l loader) read(uri string) error {
	return withFile(uri, func(file *safetensors.File) error {
		r, err := l.readFrom(file)
		if err == nil && l.training {
			adoptRun(uri, l.identity(), r)
		}
		return err
	})
}

// readFrom reads only the tensors that the parts need.
func (l loader) readFrom(file *safetensors.File) (run, error) {
	m, err := readManifest(file)
	if err == nil {
		err = l.needIn(m)
	}
	if err != nil {
		return run{}, err
	}
	tensors := map[string]*tensor.Tensor{}
	defer release(tensors)
	for _, entry := range file.Entries {
		if !slices.Contains(l.names, partOf(entry.Name)) {
			continue
		}
		if tensors[entry.Name], err = file.Read(entry); err != nil {
			return run{}, err
		}
		if sum, err := captures.Checksum(tensors[entry.Name]); err != nil {
			return run{}, err
		} else if sum != m.Checksums[entry.Name] {
			return run{}, damaged("the file is damaged: %q does not match its checksum", entry.Name)
		}
	}
	r := restoration{loader: l, manifest: m, saved: tensors, placed: map[placement]*tensor.Tensor{}}
	withSlots, unsaved, leftOut := l.toLoad(&m, tensors)
	if r.parts = withSlots; l.training {
		r.restoreFrozen(leftOut)
	}
	for _, slot := range unsaved {
		r.changes = append(r.changes, func() { slot.Assign(0) })
	}
	return m.Run, r.restore()
}

// needIn refuses parts that a checkpoint has nothing of.
func (p *parts) needIn(m manifest) error {
	held := slices.Collect(maps.Keys(m.Values))
	for key := range m.Checksums {
		held = append(held, partOf(key))
	}
	slices.Sort(held)
	held = slices.Compact(held)
	if absent := slices.DeleteFunc(slices.Clone(p.names), func(name string) bool { return slices.Contains(held, name) }); len(absent) > 0 {
		return status.Errorf(status.InvalidArgument, "", "the checkpoint lacks the parts %q; it has %q", absent, held)
	}
	return nil
}

// A restoration checks everything, and then changes everything.
type restoration struct {
	loader
	manifest
	saved map[string]*tensor.Tensor
	// placed has the tensors that the user will get, so that those which were shared are shared again.
	placed map[placement]*tensor.Tensor

	faults  []string
	changes []func()
	// notes tell the user of what may be a surprise.
	notes []string
}

type placement struct {
	key    string
	device tensor.Device
}

func (r *restoration) faultf(format string, args ...any) {
	r.faults = append(r.faults, fmt.Sprintf(format, args...))
}

func (r *restoration) restore() error {
	r.checkRoles()
	values := maps.Clone(r.saved)
	for _, key := range r.Plain {
		if r.variables[key] == nil { // a field that was a plain tensor may have become a variable
			delete(values, key)
		}
	}
	for key, set := range r.captured {
		r.changes = append(r.changes, func() { set.Expect(r.Captured[key]) })
	}
	for _, opt := range r.optimizers {
		r.noteRate(opt)
		r.changes = append(r.changes, opt.Refresh, func() { opt.Restored.Store(true) })
	}
	for key, variable := range r.variables { // an optimiser of an earlier release had no master weights
		if owner, ok := strings.CutSuffix(key, "/"+optstate.Master); ok && values[key] == nil && r.variables[owner+"/steps"] != nil {
			values[key] = tensor.Zeros().BroadcastTo(variable.Shape()...)
		}
	}
	for _, name := range r.names {
		if target := r.tensors[name]; target != nil && r.saved[name] != nil {
			x := r.place(name, *target)
			r.changes = append(r.changes, func() { *target = x })
			delete(values, name)
		} else if target != nil {
			r.faultf("%q is not a tensor in the checkpoint", name)
		} else if target, ok := r.values[name]; ok {
			r.restoreValue(field{name, target, target.Set}, r.Values[name])
		} else {
			r.restoreFields(name)
		}
	}
	if r.faults = append(r.faults, r.variables.Mismatches(values)...); len(r.faults) == 0 {
		r.restoreSplits()
	}
	if len(r.faults) > 0 {
		return named.MismatchError("", r.faults)
	}
	variables := maps.Clone(r.variables)
	if r.training {
		r.addRandom(r.Random, variables, values)
	}
	err := variables.Assign(values, func() {
		for _, change := range r.changes {
			change()
		}
	})
	if err != nil {
		return err
	}
	for _, note := range r.notes {
		fmt.Fprintln(os.Stderr, "checkpoint:", note)
	}
	return nil
}

// noteRate tells of a saved rate that replaces another, which the user may have edited.
func (r *restoration) noteRate(opt optimizer) {
	saved, own := r.saved[opt.key+"/rate"], math.Float64frombits(opt.Rate.Load())
	if saved != nil && saved.Size() == 1 && saved.DType() == tensor.Float64 && saved.Item() != own {
		r.notes = append(r.notes, fmt.Sprintf("the rate of %q is restored from %v to %v; to go on with your own, call SetRate after the load", opt.key, own, saved.Item()))
	}
}

// place returns a saved tensor on the device of the one that it replaces, which may be nil.
func (r *restoration) place(key string, old *tensor.Tensor) *tensor.Tensor {
	at := placement{key, tensor.Device(r.device.Name())}
	if old != nil {
		at.device = old.Device()
	}
	if r.placed[at] == nil {
		raw.Inner(r.saved[key]).Retain() // the user may get this very tensor
		r.placed[at] = r.saved[key].To(at.device)
	}
	return r.placed[at]
}

// tensorMark begins a storedTensor in JSON.
const tensorMark = `{"gonabla.tensor":`

const excludeAdvice = "tag the field `checkpoint:\"-\"`"

func (r *restoration) restoreFields(name string) {
	text := []byte(r.Fields[name])
	if large := r.saved[fieldsKey(name)]; large != nil {
		var buffer bytes.Buffer
		if err := tensorbytes.Write(&buffer, large); err != nil {
			failf("%w", err)
		}
		text = buffer.Bytes()
	}
	var saved map[string]json.RawMessage
	if len(text) > 0 && json.Unmarshal(text, &saved) != nil {
		r.faultf("the fields of %q are not an object", name)
	}
	fields := r.fieldsOf(name)
	var lacking, unplaced []string
	for _, field := range fields.plain {
		if text, ok := saved[field.key]; ok {
			r.restoreField(field, text)
			delete(saved, field.key)
			continue
		}
		switch _, tensors := contentOf(field); {
		case len(tensors) > 0 && r.Version > 1:
			r.faultf("%q is missing; to keep what the model has there, %s", field.key, excludeAdvice)
		case len(tensors) > 0, r.Version > 1 && !field.value.IsZero():
			lacking = append(lacking, field.key)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(saved)) {
		switch {
		case !fields.hasRoomFor(key) || string(saved[key]) == "null":
		case bytes.Contains(saved[key], []byte(tensorMark)):
			r.faultf("%q has no place in the model; make what holds it before the load, or %s", key, excludeAdvice)
		default:
			unplaced = append(unplaced, key)
		}
	}
	if lacking != nil {
		r.notes = append(r.notes, "the file has nothing for "+quoteFew(lacking)+", so the model keeps what it had there")
	}
	if unplaced != nil {
		r.notes = append(r.notes, "the model has no place for "+quoteFew(unplaced))
	}
}

func (r *restoration) restoreField(f field, text json.RawMessage) {
	faults := len(r.faults)
	changed := r.restoreValue(f, text)
	switch old := f.value; {
	case len(r.faults) > faults:
		r.faults[faults] += "; to keep what the model has there, " + excludeAdvice
	case !changed:
	case f.set == nil:
		r.faultf("%q differs, but the state has only a copy of it, which a load cannot set; give a pointer to it, or to the model", f.key)
	case old.Kind() == reflect.String && !old.IsZero(): // it may be a mode, which must be restored, or a folder to write to, which must not
		r.faultf("%q is %.80q, but was saved as %.80s; set it to that before the load, or to keep your own value, %s", f.key, old, text, excludeAdvice)
	case old.Kind() == reflect.Bool, walk.IsScalar(old.Type()) && !old.IsZero(),
		isShortList(old) && !bytes.Contains(text, []byte(tensorMark)): // it may be a setting that the user has edited
		r.notes = append(r.notes, fmt.Sprintf("%q is restored from %v to %.80s; to keep your own value, %s", f.key, old, text, excludeAdvice))
	}
}

// isShortList reports whether a value may be a list of settings, such as lags. A longer one is data.
func isShortList(v reflect.Value) bool {
	const longest = 16
	return (v.Kind() == reflect.Slice || v.Kind() == reflect.Array) && v.Len() <= longest && v.Len() > 0 && !v.IsZero()
}

// contentOf returns a text that two values share if they are equal and have the very same tensors, and those by their keys.
func contentOf(at field) (text string, tensors map[string]*tensor.Tensor) {
	tensors = map[string]*tensor.Tensor{}
	return string(encoder(func(path string, x *tensor.Tensor) any {
		tensors[path] = x
		return fmt.Sprintf("%p", x)
	}).encode(at.key, at.value)), tensors
}

// restoreValue plans to give a field its saved value, and reports whether it has another now.
// If it has not, it is left alone, and so stays shared with whatever shares it.
func (r *restoration) restoreValue(at field, text json.RawMessage) (changed bool) {
	before, old := contentOf(at)
	loaded, err := decoder(func(path string, text []byte) *tensor.Tensor {
		return r.tensorAt(path, text, old[path])
	}).value(at.key, text, at.value.Type())
	if err != nil {
		r.faultf("%v", err)
		return false
	}
	if after, _ := contentOf(field{key: at.key, value: loaded}); after == before {
		return false
	}
	r.changes = append(r.changes, func() { at.set(loaded) })
	return true
}

// tensorAt returns the tensor that a storedTensor stands for, which is old if that is equal.
func (r *restoration) tensorAt(path string, text []byte, old *tensor.Tensor) *tensor.Tensor {
	var stored storedTensor
	if json.Unmarshal(text, &stored) != nil || stored.Key != "" && r.saved[stored.Key] == nil {
		failf("%q is not a tensor in the checkpoint", path)
	}
	switch {
	case stored.Elements != nil:
		t := reflect.TypeFor[[]string]()
		if stored.Complex {
			t = reflect.TypeFor[[]complex128]()
		}
		elements := reflect.New(t).Elem()
		decoder(nil).decode(path, stored.Elements, elements)
		device := tensor.Device(r.device.Name())
		if old != nil {
			device = old.Device()
		}
		return tensor.Of(elements.Interface()).Reshape(stored.Shape...).To(device)
	case stored.Key == "":
		r.notes = append(r.notes, fmt.Sprintf("%q had no one value to save, so the model keeps what it had there", path))
		return old
	case old != nil && old.DType() != tensor.String:
		if sum, err := captures.Checksum(old); err == nil && sum == r.Checksums[stored.Key] {
			return old
		}
	}
	return r.place(stored.Key, old)
}
