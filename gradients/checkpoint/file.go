package checkpoint

import (
	"encoding/json"
	"fmt"
	"hash/crc32"
	"io"
	"maps"
	"reflect"
	"slices"

	"github.com/gonabla/gonabla/gradients/internal/named"
	"github.com/gonabla/gonabla/internal/raw"
	"github.com/gonabla/gonabla/internal/safetensors"
	"github.com/gonabla/gonabla/internal/tensorbytes"
	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/tensor"
	"github.com/gonabla/gonabla/runtime/vfs"
)

// A checkpoint is a safetensors file with these two keys in its metadata. Every
// version keeps them, and the manifest's "version", so that damage and a newer
// version can always be told apart.
const (
	manifestKey = "gonabla.checkpoint"
	checksumKey = "gonabla.crc32c"
	version     = 1
)

// A manifest is all that a checkpoint holds besides its tensors.
type manifest struct {
	Version int `json:"version"`
	// Checksums covers each tensor's dtype, shape and bytes.
	Checksums map[string]uint32          `json:"checksums"`
	Values    map[string]json.RawMessage `json:"values"`
	Random    randomState                `json:"random"`
}

func textChecksum(text string) string {
	return fmt.Sprintf("%08x", crc32.Checksum([]byte(text), crc32.MakeTable(crc32.Castagnoli)))
}

func tensorChecksum(x *tensor.Tensor) (uint32, error) {
	sum := crc32.New(crc32.MakeTable(crc32.Castagnoli))
	fmt.Fprintf(sum, "%v%d", x.DType(), []int(x.Shape()))
	err := tensorbytes.Write(sum, x)
	return sum.Sum32(), err
}

func damaged(format string, args ...any) error {
	return status.Errorf(status.DataLoss, "", format, args...)
}

func release(tensors map[string]*tensor.Tensor) {
	raw.Release(slices.Collect(maps.Values(tensors))...)
}

func (p *parts) write(uri string) (err error) {
	// Snapshots cannot change between their checksums and their writing. One
	// that was still held at the next step would cost a copy.
	var tensors map[string]*tensor.Tensor
	raw.Scratch(func() *tensor.Tensor {
		tensors = p.variables.Snapshot()
		for _, x := range tensors {
			raw.Inner(x).Retain()
		}
		return nil
	})
	defer release(maps.Clone(tensors))
	for name, x := range p.tensors {
		if tensors[name] = *x; *x == nil || (*x).DType() == tensor.String {
			failf("%q must point to a tensor of numbers, not to nil or strings", name)
		}
	}
	m := manifest{version, map[string]uint32{}, map[string]json.RawMessage{}, p.randomState()}
	for key, x := range tensors {
		if x.DType() == tensor.String || x.DType() == tensor.Complex128 {
			failf("%q is %v, which safetensors cannot hold", key, x.DType())
		}
		if m.Checksums[key], err = tensorChecksum(x); err != nil {
			return err
		}
	}
	for name, v := range p.values {
		m.Values[name] = encodeValue(name, v)
	}
	text, err := json.Marshal(m)
	if err != nil {
		return err
	}
	if err := vfs.MkdirAll(vfs.Dir(uri)); err != nil {
		return err
	}
	metadata := map[string]string{manifestKey: string(text), checksumKey: textChecksum(string(text))}
	return vfs.Replace(uri, func(w io.Writer) error { return safetensors.Write(w, tensors, metadata) })
}

// withFile calls f with an open safetensors file.
func withFile(uri string, f func(*safetensors.File) error) error {
	source, err := vfs.Open(uri)
	if err != nil {
		return err
	}
	defer source.Close()
	file, err := safetensors.Open(source, source.Size())
	if err != nil {
		return err
	}
	return f(file)
}

func readManifest(file *safetensors.File) (m manifest, err error) {
	text, ok := file.Metadata[manifestKey]
	if !ok {
		return m, damaged("this safetensors file is not a checkpoint; checkpoint.LoadPyTorch reads PyTorch's weights, and dataio.LoadAll any tensors")
	}
	if file.Metadata[checksumKey] != textChecksum(text) {
		return m, damaged("the file is damaged: its header does not match its checksum")
	}
	err = json.Unmarshal([]byte(text), &m) // reads the version even if other fields have changed their types
	if m.Version > version {
		return m, status.Errorf(status.Unimplemented, "", "the checkpoint is of version %d, and this gonabla reads up to version %d; load it with a newer one", m.Version, version)
	}
	if err != nil {
		return m, damaged("the file is damaged: %w", err)
	}
	unlisted := func(e safetensors.Entry) bool { _, ok := m.Checksums[e.Name]; return !ok }
	if len(m.Checksums) != len(file.Entries) || slices.ContainsFunc(file.Entries, unlisted) {
		return m, damaged("the file is damaged: its tensors are not those that it lists")
	}
	return m, nil
}

// read loads a checkpoint into the parts. It reads only the tensors that they need.
func (p *parts) read(uri string, random bool) error {
	return withFile(uri, func(file *safetensors.File) error { return p.readFrom(file, random) })
}

func (p *parts) readFrom(file *safetensors.File, random bool) error {
	m, err := readManifest(file)
	if err != nil {
		return err
	}
	if err := p.needIn(m); err != nil {
		return err
	}
	tensors := map[string]*tensor.Tensor{}
	defer release(tensors)
	for _, entry := range file.Entries {
		if !slices.Contains(p.names, partOf(entry.Name)) {
			continue
		}
		if tensors[entry.Name], err = file.Read(entry); err != nil {
			return err
		}
		if sum, err := tensorChecksum(tensors[entry.Name]); err != nil {
			return err
		} else if sum != m.Checksums[entry.Name] {
			return damaged("the file is damaged: %q does not match its checksum", entry.Name)
		}
	}
	return p.restore(m, maps.Clone(tensors), random)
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

// restore checks everything, and then changes everything.
func (p *parts) restore(m manifest, tensors map[string]*tensor.Tensor, random bool) error {
	var faults []string
	changes := slices.Clone(p.refreshers)
	for _, name := range p.names {
		if target := p.tensors[name]; target != nil && tensors[name] != nil {
			device := p.device
			if *target != nil {
				device = raw.Inner(*target).Device()
			}
			raw.Inner(tensors[name]).Retain() // the user may get this very tensor
			x := tensors[name].To(tensor.Device(device.Name()))
			changes = append(changes, func() { *target = x })
			delete(tensors, name)
		} else if target != nil {
			faults = append(faults, fmt.Sprintf("%q is not a tensor in the checkpoint", name))
		} else if target, ok := p.values[name]; ok {
			v := reflect.New(target.Type()).Elem()
			if err := decodeValue(name, m.Values[name], v); err != nil {
				faults = append(faults, err.Error())
			}
			changes = append(changes, func() { target.Set(v) })
		}
	}
	if faults = append(faults, p.variables.Misfits(tensors)...); len(faults) > 0 {
		return named.Refuse("", faults)
	}
	variables := maps.Clone(p.variables)
	if random {
		p.addRandom(m.Random, variables, tensors)
	}
	return variables.Assign(tensors, func() {
		for _, change := range changes {
			change()
		}
	})
}
