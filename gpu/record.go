package gpu

import (
	"math/big"
	"slices"

	"github.com/gonabla/gonabla/gpu/internal/cuda"
	"github.com/gonabla/gonabla/internal/core/tf32"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/status"
)

// A script becomes a CUDA graph in two passes, because CUDA forbids allocating memory and loading kernels
// during a stream capture. The first pass runs the ops' launchers on a builder, which allocates the
// buffers, and lists the kernels and the commands. The second loads those kernels and captures the commands.

// recordedShare bounds the memory of all recordings, which no other work can use, to
// that part of the device's. A step that needs more spends little of its time on launches.
const recordedShare = 4

// A capturer has the stream on which a device captures CUDA graphs. That cannot be the device's own, since
// the allocator waits on that one without the device's lock.
type capturer struct {
	driver     *cuda.Driver
	blas       *cuda.BLAS
	stream     *cuda.Stream
	multiplier *cuda.Multiplier
}

func (s *capturer) open(gpu cuda.Device) {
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

// A builder is a recording that is being made.
type builder struct {
	*recording
	commands []func(*capturer)
	modules  []*module
	idle     map[int][]*buffer // by bytes
	sizes    map[*buffer]int
	placed   map[*backend.Slot]*buffer
	origins  map[backend.Buffer]*origin
}

// An origin says which taints a value inherits in a replay.
type origin struct {
	// inputs has a bit for each argument, and then for each fixed buffer.
	inputs big.Int
	check  uint64 // the latest of the script's own, from 1
}

// Record implements [backend.Recorder].
func (d *device) Record(script *backend.Script) (backend.Recording, error) {
	r := &recording{device: d, tf32: tf32.Allowed.Load(), ops: len(script.Launches)}
	err := d.do(func() {
		g := &builder{
			recording: r, idle: map[int][]*buffer{}, sizes: map[*buffer]int{},
			placed: map[*backend.Slot]*buffer{}, origins: map[backend.Buffer]*origin{},
		}
		g.follow(script)
		for _, m := range g.modules {
			m.load(d.stream)
		}
		d.capturer.open(d.gpu)
		r.keep(d.capturer.stream.Capture(func() {
			for _, command := range g.commands {
				command(&d.capturer)
			}
		}))
	})
	if err != nil {
		r.freeBuffers()
		return nil, err
	}
	return r, nil
}

func (g *builder) follow(script *backend.Script) {
	lastUse := map[backend.Buffer]int{}
	for i, l := range script.Launches {
		for _, v := range slices.Concat(l.In, l.Out) {
			lastUse[v.Buffer] = i
		}
	}
	for _, v := range script.Results {
		lastUse[v.Buffer] = len(script.Launches)
	}
	g.arguments = g.place(script.Arguments)
	for i, v := range script.Arguments {
		g.origins[v.Buffer] = originAt(i)
	}
	for i, l := range script.Launches {
		j := job{device: g.device, builder: g, Launch: &backend.Launch{Op: l.Op, In: g.place(l.In), Out: g.place(l.Out), Cancel: l.Cancel}}
		launcherOf(l.Op.Def())(&j)
		made := g.originOf(l.In...)
		made.check = max(made.check, j.taint.check)
		for _, v := range l.Out {
			g.origins[v.Buffer] = made
		}
		for _, v := range slices.Concat(l.In, l.Out) {
			if slot, _ := v.Buffer.(*backend.Slot); g.placed[slot] != nil && lastUse[v.Buffer] == i {
				j.temporaries = append(j.temporaries, g.placed[slot])
				delete(g.placed, slot)
			}
		}
		for _, b := range j.temporaries {
			g.idle[g.sizes[b]] = append(g.idle[g.sizes[b]], b)
		}
	}
	// What a replay queues after the graph is loaded now, so that it cannot fail with the variables written.
	after := &job{device: g.device, builder: new(builder)}
	after.require(renumber)
	g.results = g.place(script.Results)
	for _, v := range script.Results {
		g.resultOrigins = append(g.resultOrigins, g.originOf(v))
	}
	for _, v := range g.results {
		after.copy(backend.View{Spec: v.Spec}, v)
	}
	g.modules = append(g.modules, after.builder.modules...)
}

// place returns the views with buffers for their slots.
func (g *builder) place(views []backend.View) []backend.View {
	views = slices.Clone(views)
	for i, v := range views {
		if slot, ok := v.Buffer.(*backend.Slot); ok {
			if g.placed[slot] == nil {
				g.placed[slot] = g.take(slot.DType, slot.Len)
			}
			views[i].Buffer = g.placed[slot]
		}
	}
	return views
}

// take returns a buffer of the recording that holds nothing at this point of the script.
func (g *builder) take(dtype backend.DType, n int) *buffer {
	bytes := n * dtype.Size()
	if idle := g.idle[bytes]; len(idle) > 0 {
		g.idle[bytes] = idle[:len(idle)-1]
		return idle[len(idle)-1]
	}
	if g.bytes += bytes; g.stats.Recorded+g.bytes > g.gpu.Memory/recordedShare {
		fail(status.ResourceExhausted, "recordings may hold no more memory")
	}
	b := g.newBuffer(dtype, n)
	g.buffers, g.sizes[b] = append(g.buffers, b), bytes
	return b
}

func originAt(input int) *origin {
	o := new(origin)
	o.inputs.SetBit(&o.inputs, input, 1)
	return o
}

// originOf joins the origins of views of the script.
func (g *builder) originOf(views ...backend.View) *origin {
	joined := new(origin)
	for _, v := range views {
		if b, ok := v.Buffer.(*buffer); ok && g.origins[b] == nil {
			g.origins[b] = originAt(len(g.arguments) + len(g.fixed))
			g.fixed = append(g.fixed, b)
		}
		if o := g.origins[v.Buffer]; o != nil {
			joined.inputs.Or(&joined.inputs, &o.inputs)
			joined.check = max(joined.check, o.check)
		}
	}
	return joined
}

func (g *builder) launch(m *module, blocks int, words []uint64) {
	words, g.modules = slices.Clone(words), append(g.modules, m)
	g.commands = append(g.commands, func(s *capturer) { s.stream.Launch(m.kernel, blocks, blockThreads, words) })
}

func (g *builder) multiply(p cuda.Product) {
	p.TF32 = g.tf32
	g.commands = append(g.commands, func(s *capturer) { s.multiplier.Multiply(p) })
}

func (g *builder) zero(address cuda.Address, bytes int) {
	g.commands = append(g.commands, func(s *capturer) { s.stream.Fill(address, 0, bytes) })
}

// guard is job.guard with a serial that Renumber, in replay.cu, completes.
func (g *builder) guard(j *job) [2]uint64 {
	g.checks++
	j.taint.check = g.checks
	return [2]uint64{j.faults.record, 1<<63 | g.checks<<opBits | uint64(j.Op.Def().Index())}
}
