package gpu

import (
	"math/big"
	"slices"

	"github.com/gonabla/gonabla/gpu/internal/cuda"
	"github.com/gonabla/gonabla/internal/core/tf32"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/status"
)

// A script becomes a CUDA graph in two passes. The first runs its launchers on a
// draft, which places the buffers, loads the kernels and notes the commands. The
// second captures those, and so calls nothing that a capture forbids.

// recordedShare bounds the memory of all recordings, which no other work can use, to
// that part of the device's. A step that needs more spends little of its time on launches.
const recordedShare = 4

// A studio is where a device captures. It has its own stream, since the allocator
// waits on the device's without the device's lock.
type studio struct {
	driver     *cuda.Driver
	blas       *cuda.BLAS
	stream     *cuda.Stream
	multiplier *cuda.Multiplier
}

func (s *studio) open(gpu cuda.Device) {
	if s.stream == nil {
		s.stream = s.driver.NewStream(gpu)
	}
	if s.multiplier == nil {
		bytes := 4 << 20 // the sizes that cuBLAS's manual advises
		if gpu.Arch >= 90 {
			bytes = 32 << 20
		}
		workspace := s.stream.Alloc(bytes)
		multiplier := s.blas.NewMultiplier(s.stream)
		multiplier.SetWorkspace(workspace, bytes)
		s.multiplier = multiplier
	}
}

// A draft is a recording that is being made.
type draft struct {
	*recording
	commands []func(*studio)
	idle     map[int][]*buffer // by bytes
	sizes    map[*buffer]int
	placed   map[*backend.Slot]*buffer
	origins  map[backend.Buffer]*origin
}

// An origin tells which doubts a value inherits.
type origin struct {
	// inputs has a bit for each argument, and then for each fixed buffer.
	inputs big.Int
	check  uint64 // the latest of the script's own, from 1
}

// Record implements [backend.Recorder].
func (d *device) Record(script *backend.Script) (backend.Recording, error) {
	r := &recording{device: d, tf32: tf32.Allowed.Load(), ops: len(script.Launches)}
	err := d.do(func() {
		t := &draft{
			recording: r, idle: map[int][]*buffer{}, sizes: map[*buffer]int{},
			placed: map[*backend.Slot]*buffer{}, origins: map[backend.Buffer]*origin{},
		}
		t.follow(script)
		d.studio.open(d.gpu)
		r.keep(d.studio.stream.Capture(func() {
			for _, command := range t.commands {
				command(&d.studio)
			}
		}))
	})
	if err != nil {
		r.freeBuffers()
		return nil, err
	}
	return r, nil
}

func (t *draft) follow(script *backend.Script) {
	lastUse := map[backend.Buffer]int{}
	for i, l := range script.Launches {
		for _, v := range slices.Concat(l.In, l.Out) {
			lastUse[v.Buffer] = i
		}
	}
	for _, v := range script.Results {
		lastUse[v.Buffer] = len(script.Launches)
	}
	t.arguments = t.place(script.Arguments)
	for i, v := range script.Arguments {
		t.origins[v.Buffer] = originAt(i)
	}
	for i, l := range script.Launches {
		j := job{device: t.device, draft: t, Launch: &backend.Launch{Op: l.Op, In: t.place(l.In), Out: t.place(l.Out), Cancel: l.Cancel}}
		launcherOf(l.Op.Def())(&j)
		made := t.originOf(l.In...)
		made.check = max(made.check, j.doubt.check)
		for _, v := range l.Out {
			t.origins[v.Buffer] = made
		}
		for _, v := range slices.Concat(l.In, l.Out) {
			if slot, _ := v.Buffer.(*backend.Slot); t.placed[slot] != nil && lastUse[v.Buffer] == i {
				j.temporaries = append(j.temporaries, t.placed[slot])
				delete(t.placed, slot)
			}
		}
		for _, b := range j.temporaries {
			t.idle[t.sizes[b]] = append(t.idle[t.sizes[b]], b)
		}
	}
	// What a replay queues after the graph is loaded now, so that it cannot fail with the variables written.
	t.load(renumber)
	t.results = t.place(script.Results)
	for _, v := range script.Results {
		t.resultOrigins = append(t.resultOrigins, t.originOf(v))
	}
	for _, v := range t.results {
		(&job{device: t.device, draft: new(draft)}).copy(backend.View{Spec: v.Spec}, v)
	}
}

// place returns the views with buffers for their slots.
func (t *draft) place(views []backend.View) []backend.View {
	views = slices.Clone(views)
	for i, v := range views {
		if slot, ok := v.Buffer.(*backend.Slot); ok {
			if t.placed[slot] == nil {
				t.placed[slot] = t.take(slot.DType, slot.Len)
			}
			views[i].Buffer = t.placed[slot]
		}
	}
	return views
}

// take returns a buffer of the recording that holds nothing at this point of the script.
func (t *draft) take(dtype backend.DType, n int) *buffer {
	bytes := n * dtype.Size()
	if idle := t.idle[bytes]; len(idle) > 0 {
		t.idle[bytes] = idle[:len(idle)-1]
		return idle[len(idle)-1]
	}
	if t.bytes += bytes; t.stats.Recorded+t.bytes > t.gpu.Memory/recordedShare {
		fail(status.ResourceExhausted, "recordings may hold no more memory")
	}
	b := t.newBuffer(dtype, n)
	t.buffers, t.sizes[b] = append(t.buffers, b), bytes
	return b
}

func originAt(input int) *origin {
	o := new(origin)
	o.inputs.SetBit(&o.inputs, input, 1)
	return o
}

// originOf joins the origins of views of the script.
func (t *draft) originOf(views ...backend.View) *origin {
	joined := new(origin)
	for _, v := range views {
		if b, ok := v.Buffer.(*buffer); ok && t.origins[b] == nil {
			t.origins[b] = originAt(len(t.arguments) + len(t.fixed))
			t.fixed = append(t.fixed, b)
		}
		if o := t.origins[v.Buffer]; o != nil {
			joined.inputs.Or(&joined.inputs, &o.inputs)
			joined.check = max(joined.check, o.check)
		}
	}
	return joined
}

func (t *draft) launch(k cuda.Kernel, blocks int, words []uint64) {
	words = slices.Clone(words)
	t.commands = append(t.commands, func(s *studio) { s.stream.Launch(k, blocks, blockThreads, words) })
}

func (t *draft) multiply(p cuda.Product) {
	p.TF32 = t.tf32
	t.commands = append(t.commands, func(s *studio) { s.multiplier.Multiply(p) })
}

func (t *draft) zero(address cuda.Address, bytes int) {
	t.commands = append(t.commands, func(s *studio) { s.stream.Fill(address, 0, bytes) })
}

// guard is job.guard with a serial that Renumber, in replay.cu, completes.
func (t *draft) guard(j *job) [2]uint64 {
	t.checks++
	j.doubt.check = t.checks
	return [2]uint64{j.faults.record, 1<<63 | t.checks<<opBits | uint64(j.Op.Def().Index())}
}
