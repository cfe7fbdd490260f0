package paralleldevice

import (
	"bytes"
	"slices"

	"github.com/gonabla/gonabla/internal/base/lists"
	"github.com/gonabla/gonabla/internal/core/devices"
	"github.com/gonabla/gonabla/internal/core/eager"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/status"
)

// A parallel is the backend of one device over several. Each of its buffers is a
// bundle of theirs, so a view or a variable of it needs nothing special.
type parallel struct {
	name       string
	components []*devices.Device
}

// A bundle is a parallel device's buffer. It holds a tensor for each component.
// They are dense, unless they differ in shape.
type bundle struct{ parts []*eager.Tensor }

func (b *bundle) Parts() []*eager.Tensor { return b.parts }

func (p *parallel) Components() []*devices.Device { return p.components }

func (p *parallel) isSynchronous() bool {
	return !slices.ContainsFunc(p.components, func(d *devices.Device) bool { return !d.IsSynchronous() })
}

// allRemote reports whether the devices, and their components, are all in other processes.
func allRemote(components []*devices.Device) bool {
	return components != nil && !slices.ContainsFunc(components, func(d *devices.Device) bool { return !d.IsRemote() && !allRemote(d.Components()) })
}

// Fetch has workers copy a view straight from another worker, and not through this process.
func (p *parallel) Fetch(op string, from *devices.Device, view backend.View) (copied backend.View, ok bool) {
	if !from.IsRemote() || !allRemote(p.components) {
		return copied, false
	}
	b := new(bundle)
	for _, component := range p.components {
		if component == from {
			b.parts = append(b.parts, eager.New(component, component.Clone(op, view)))
		} else {
			b.parts = append(b.parts, eager.New(component, component.Fetch(op, from, view)))
		}
	}
	return backend.View{Spec: view.Spec, Buffer: b}, true
}

// componentView returns a component's share of a view.
func componentView(v backend.View, i int) backend.View {
	if b, ok := v.Buffer.(*bundle); ok {
		part := b.parts[i].View()
		v.Buffer, v.Offset = part.Buffer, v.Offset+part.Offset
	}
	return v
}

func (p *parallel) Name() string { return p.name }

// Supports counts the CPU's kernels too, since each component falls back on those by itself.
func (p *parallel) Supports(op backend.Op, in []backend.Spec) bool {
	return devices.Host.Supports(op, in) || !slices.ContainsFunc(p.components, func(d *devices.Device) bool { return !d.Supports(op, in) })
}

func (p *parallel) Alloc(dtype backend.DType, n int) (backend.Buffer, error) {
	b, spec := &bundle{make([]*eager.Tensor, 0, len(p.components))}, backend.Spec{DType: dtype, Shape: backend.Shape{n}}
	for i, d := range p.components {
		buffer, err := d.Alloc(dtype, n)
		if err != nil {
			p.Free(b)
			return nil, blame(p.components, i, err)
		}
		b.parts = append(b.parts, eager.New(d, backend.View{Spec: spec, Buffer: buffer}))
	}
	return b, nil
}

func (*parallel) Free(buffer backend.Buffer) {
	for _, part := range buffer.(*bundle).parts {
		part.Release()
	}
}

func (p *parallel) Write(dst backend.View, data any) error {
	return fanOut{components: p.components, inTurn: dst.Shape.Size() < worthAThread}.run(func(i int, _ backend.Canceller) error {
		return p.components[i].Write(componentView(dst, i), data)
	})
}

// Read gives the value that all the components have, and fails if they differ by a bit.
func (p *parallel) Read(data any, src backend.View, cancel backend.Canceller) error {
	values := []any{data}
	for range p.components[1:] {
		values = append(values, src.DType.MakeSlice(src.Shape.Size()))
	}
	inTurn := src.Shape.Size() < worthAThread && p.isSynchronous()
	err := fanOut{components: p.components, inTurn: inTurn}.run(func(i int, _ backend.Canceller) error {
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
	return bytes.Equal(lists.Bytes(a), lists.Bytes(b))
}

// Sync waits for every component, even after one has failed, so that none keeps an error for later.
func (p *parallel) Sync(cancel backend.Canceller) error {
	if p.isSynchronous() {
		return nil
	}
	return fanOut{components: p.components}.run(func(i int, _ backend.Canceller) error { return p.components[i].Sync(cancel) })
}

func (p *parallel) Run(l *backend.Launch) error {
	out, writes := fanOut{components: p.components}, 0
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
		return devices.Try(func() { devices.FallBack(d, own, writes) })
	})
}
