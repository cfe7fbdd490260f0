package eager

import (
	"bytes"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/status"
)

// A parallel is the backend of one device over several. Each of its buffers is a
// bundle of theirs, so a view or a variable of it needs nothing special.
type parallel struct {
	name       string
	components []*Device
}

// A bundle is a parallel device's buffer. It holds a tensor for each component.
// They are dense, unless they differ in shape.
type bundle struct{ parts []*Tensor }

// A parallel device's name lists its components, as in "Parallel(CPU:0,CPU:1)".
const parallelPrefix, parallelSuffix = "Parallel(", ")"

// mostNameBytes bounds the components of a device, and how deep they nest.
const mostNameBytes = 1 << 16

var (
	// parallelUsed spares programs that have no parallel device the search for one.
	parallelUsed atomic.Bool

	// These are not among the open devices, since all their state is their components'.
	parallelsMu sync.Mutex
	parallels   = map[string]*Device{}
)

// Parallel returns the device over the named ones.
func Parallel(op string, names []string) *Device {
	if len(names) == 0 {
		panic(status.Errorf(status.InvalidArgument, op, "a parallel device needs at least one component"))
	}
	p, canonical := new(parallel), make([]string, len(names))
	for i, name := range names {
		p.components = append(p.components, Open(op, name))
		canonical[i] = p.components[i].Name()
	}
	p.name = parallelPrefix + strings.Join(canonical, ",") + parallelSuffix
	needShortName(op, p.name)
	parallelsMu.Lock()
	defer parallelsMu.Unlock()
	// A name can come to mean another device, when a worker is replaced.
	if known := parallels[p.name]; known == nil || !slices.Equal(known.Components(), p.components) {
		parallels[p.name] = &Device{Backend: p}
	}
	parallelUsed.Store(true)
	return parallels[p.name]
}

func needShortName(op, name string) {
	if len(name) > mostNameBytes {
		panic(status.Errorf(status.InvalidArgument, op, "the device has too many components: their names may take %d bytes", mostNameBytes))
	}
}

// openParallel returns the parallel device of a name, or nil if it is of another kind.
func openParallel(op, name string) *Device {
	list, ok := strings.CutPrefix(name, parallelPrefix)
	if !ok {
		return nil
	}
	needShortName(op, name)
	var names []string
	depth, start := 1, 0
	for i, letter := range list {
		switch letter {
		case '(':
			depth++
		case ')':
			depth--
		}
		if depth == 0 || depth == 1 && letter == ',' {
			names, start = append(names, strings.TrimSpace(list[start:i])), i+1
		}
		if depth == 0 {
			break
		}
	}
	if depth != 0 || start != len(list) || slices.Contains(names, "") {
		panic(status.Errorf(status.InvalidArgument, op, `%q is no name of a parallel device, such as "Parallel(CPU:0,CPU:1)"`, name))
	}
	return Parallel(op, names)
}

// Components returns the devices under a parallel one, which must not be modified, and nil for any other.
func (d *Device) Components() []*Device {
	if p, ok := d.Backend.(*parallel); ok {
		return p.components
	}
	return nil
}

// IsParallel reports whether the device stands for several.
func (d *Device) IsParallel() bool { return d.Components() != nil }

// LeafCount returns how many components the device has, with those of nested ones in their place.
func (d *Device) LeafCount() int {
	count := 0
	for _, component := range d.Components() {
		count += component.LeafCount()
	}
	return max(count, 1)
}

// immediate reports whether the device's ops have run when they return.
func (d *Device) immediate() bool {
	if components := d.Components(); components != nil {
		return allImmediate(components)
	}
	return d.IsCPU() && !d.queue.active.Load()
}

func allImmediate(devices []*Device) bool {
	for _, d := range devices {
		if !d.immediate() {
			return false
		}
	}
	return true
}

// allRemote reports whether the device is parallel, with all its components in other processes.
func (d *Device) allRemote() bool {
	return d.IsParallel() && !slices.ContainsFunc(d.Components(), func(c *Device) bool { return !c.IsRemote() && !c.allRemote() })
}

// fetchEach is fetch in which each component gets its copy by itself, so that workers can spare this process.
func (d *Device) fetchEach(op string, from *Device, view backend.View) backend.View {
	b := new(bundle)
	for _, component := range d.Components() {
		if component == from {
			b.parts = append(b.parts, New(component, view.Spec, component.clone(op, view).Buffer))
		} else {
			b.parts = append(b.parts, New(component, view.Spec, component.fetch(op, from, view).Buffer))
		}
	}
	return backend.View{Spec: view.Spec, Buffer: b}
}

// componentView returns a component's share of a view.
func componentView(v backend.View, i int) backend.View {
	if b, ok := v.Buffer.(*bundle); ok {
		v.Buffer, v.Offset = b.parts[i].storage.buffer, v.Offset+b.parts[i].offset
	}
	return v
}

func (p *parallel) Name() string { return p.name }

// Supports counts the CPU's kernels too, since each component falls back on those by itself.
func (p *parallel) Supports(op backend.Op, in []backend.Spec) bool {
	return Host.Supports(op, in) || !slices.ContainsFunc(p.components, func(d *Device) bool { return !d.Supports(op, in) })
}

func (p *parallel) Alloc(dtype backend.DType, n int) (backend.Buffer, error) {
	b, spec := &bundle{make([]*Tensor, 0, len(p.components))}, backend.Spec{DType: dtype, Shape: backend.Shape{n}}
	for i, d := range p.components {
		buffer, err := d.Alloc(dtype, n)
		if err != nil {
			p.Free(b)
			return nil, blame(p.components, i, err)
		}
		b.parts = append(b.parts, New(d, spec, buffer))
	}
	return b, nil
}

func (*parallel) Free(buffer backend.Buffer) {
	for _, part := range buffer.(*bundle).parts {
		part.Release()
	}
}

func (p *parallel) Write(dst backend.View, data any) error {
	return fanOut{devices: p.components, inTurn: dst.Shape.Size() < worthAThread}.run(func(i int, _ backend.Canceller) error {
		return p.components[i].Write(componentView(dst, i), data)
	})
}

// Read gives the value that all the components have, and fails if they differ by a bit.
func (p *parallel) Read(data any, src backend.View, cancel backend.Canceller) error {
	values := []any{data}
	for range p.components[1:] {
		values = append(values, src.DType.MakeSlice(src.Shape.Size()))
	}
	inTurn := src.Shape.Size() < worthAThread && allImmediate(p.components)
	err := fanOut{devices: p.components, inTurn: inTurn}.run(func(i int, _ backend.Canceller) error {
		return p.components[i].Read(values[i], componentView(src, i), cancel)
	})
	if err != nil {
		return err
	}
	for i := 1; i < len(values); i++ {
		if !sameBits(data, values[i]) {
			return status.Errorf(status.FailedPrecondition, "",
				"components 0 and %d of a tensor on %s differ, so it has no one value; use parallel.Unpack, Gather or AllReduce", i, p.name)
		}
	}
	return nil
}

func sameBits(a, b any) bool {
	if texts, ok := a.([]string); ok {
		return slices.Equal(texts, b.([]string))
	}
	bitsOf := func(data any) []byte {
		v := reflect.ValueOf(data)
		return unsafe.Slice((*byte)(v.UnsafePointer()), v.Len()*int(v.Type().Elem().Size()))
	}
	return bytes.Equal(bitsOf(a), bitsOf(b))
}

// Sync hears every component out, so that none keeps an error for later.
func (p *parallel) Sync(cancel backend.Canceller) error {
	if allImmediate(p.components) {
		return nil
	}
	return fanOut{devices: p.components}.run(func(i int, _ backend.Canceller) error { return p.components[i].Sync(cancel) })
}

func (p *parallel) Run(l *backend.Launch) error {
	out, writes := fanOut{devices: p.components}, 0
	if count := l.Op.Def().Writes; count == nil {
		out.cancel = l.Cancel
	} else {
		writes = count(len(l.In))
	}
	specs, size := make([]backend.Spec, len(l.In)), 0
	for i, v := range l.In {
		specs[i], size = v.Spec, size+v.Shape.Size()
	}
	for _, v := range l.Out {
		size += v.Shape.Size()
	}
	out.inTurn = size < worthAThread
	return out.run(func(i int, cancel backend.Canceller) error {
		views := slices.Concat(l.In, l.Out)
		for j, v := range views {
			views[j] = componentView(v, i)
		}
		own, d := &backend.Launch{Op: l.Op, In: views[:len(l.In):len(l.In)], Out: views[len(l.In):], Cancel: cancel}, p.components[i]
		if d.Supports(l.Op, specs) {
			return d.Run(own)
		}
		return try(func() { RunOnHost(d, own, writes) })
	})
}
