package gpu

import (
	"math"
	"math/bits"
	"slices"

	"github.com/gonabla/gonabla/gpu/internal/cuda"
	"github.com/gonabla/gonabla/internal/base/ints"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/status"
)

const (
	// blockThreads is the size of every block, as in common.cu.
	blockThreads = 256
	// A pack is the adjacent elements of one vectorised load or store. packBytes is its size, as in common.cu.
	packBytes = 16
	// blocksPerProcessor bounds a grid. Kernels loop over what is left.
	blocksPerProcessor = 32
)

// A job is a launch that is being queued, with the device locked.
type job struct {
	*device
	*backend.Launch
	temporaries []*buffer
	taint       taint
	// builder is set while a CUDA graph is built. It gives the job its memory, and takes its commands.
	builder *builder
}

// temporary returns a dense view, of garbage, that lasts for the job.
func (j *job) temporary(dtype backend.DType, shape ...int) backend.View {
	var b *buffer
	if n := backend.Shape(shape).Size(); j.builder != nil {
		b = j.builder.take(dtype, n)
	} else {
		b = j.newBuffer(dtype, n)
	}
	j.temporaries = append(j.temporaries, b)
	return backend.View{Spec: backend.Spec{DType: dtype, Shape: shape}, Buffer: b}
}

// end frees the temporaries, and lets go of the launch's buffers.
func (j *job) end() {
	for _, b := range j.temporaries {
		j.Free(b)
	}
	clear(j.temporaries)
	j.Launch, j.temporaries = nil, j.temporaries[:0]
}

// dense returns a view without gaps, which is a copy if v has some.
func (j *job) dense(v backend.View) backend.View { return j.denseAs(v, v.DType) }

func (j *job) denseAs(v backend.View, dtype backend.DType) backend.View {
	if v.Strides == nil && v.DType == dtype {
		return v
	}
	copied := j.temporary(dtype, v.Shape...)
	j.copy(copied, v)
	return copied
}

// input returns input i without gaps, or no memory if the op was given no such input.
func (j *job) input(i int) backend.View {
	if i >= len(j.In) {
		return backend.View{}
	}
	return j.dense(j.In[i])
}

// through calls f with a buffer of a dtype to compute a result in, and then converts that into out.
func (j *job) through(dtype backend.DType, out backend.View, f func(backend.View)) {
	room := j.roomFor(out, dtype)
	f(room)
	j.deliver(out, room)
}

// roomFor returns where to make a result in a dtype: in out itself, if that has the dtype.
func (j *job) roomFor(out backend.View, dtype backend.DType) backend.View {
	if dtype == out.DType {
		return out
	}
	return j.temporary(dtype, out.Shape...)
}

func (j *job) deliver(out, room backend.View) {
	if room.DType != out.DType {
		j.copy(out, room)
	}
}

// zero clears a dense view.
func (j *job) zero(v backend.View) {
	if bytes := v.Shape.Size() * v.DType.Size(); j.builder != nil {
		j.builder.zero(addressOf(v), bytes)
	} else {
		j.queue.fill(addressOf(v), 0, bytes)
	}
}

// poll ends a job of many launches if it is cancelled.
func (j *job) poll() {
	if j.Cancel.Cancelled() {
		fail(status.Cancelled, "interrupted")
	}
}

// launch queues a kernel with work for that many threads. The arguments are the
// fields of its struct in order, a view standing for its address.
func (j *job) launch(k kernel, threads int, args ...any) {
	if threads == 0 {
		return
	}
	words := j.words[:0]
	for _, arg := range args {
		switch arg := arg.(type) {
		case backend.View:
			words = append(words, addressOf(arg))
		case []backend.View:
			for _, v := range arg {
				words = append(words, addressOf(v))
			}
		case int:
			words = append(words, uint64(arg))
		case float64:
			words = append(words, math.Float64bits(arg))
		case bool:
			words = append(words, uint64(ints.OneIf(arg)))
		case rows:
			words = append(words, uint64(arg.count), uint64(arg.length), uint64(arg.members), uint64(ints.OneIf(arg.aligned)), uint64(arg.chunks), uint64(arg.chunkLength))
		case lengths:
			words = arg.appendWords(words)
		case cuda.Address:
			words = append(words, arg)
		case [2]uint64:
			words = append(words, arg[:]...)
		case []int:
			for _, n := range arg {
				words = append(words, uint64(n))
			}
		default:
			panic("gpu: a kernel's argument has no layout")
		}
	}
	j.launchWords(k, threads, words)
}

func (j *job) launchWords(k kernel, threads int, words []uint64) {
	j.words = words
	blocks := min(ceilDiv(threads, blockThreads), blocksPerProcessor*j.gpu.Processors)
	switch m := j.moduleOf(k); {
	case j.builder != nil:
		j.builder.launch(m, blocks, words)
	case !compileOnly:
		j.queue.launch(m, blocks, words)
		j.stats.Launches++
	}
}

// compileOnly, which only tests set, drops the launches of kernels.
var compileOnly bool

// require keeps the job's later launches from running unless a kernel can be loaded.
func (j *job) require(k kernel) {
	if m := j.moduleOf(k); j.builder != nil {
		j.builder.modules = append(j.builder.modules, m)
	} else {
		j.queue.require(m)
	}
}

// packOf returns the length of a full pack.
func packOf(dtype backend.DType) int { return packBytes / dtype.Size() }

// aligned reports whether each view starts on a full pack. Every buffer does.
func aligned(views ...backend.View) bool {
	return !slices.ContainsFunc(views, func(v backend.View) bool { return addressOf(v)%packBytes != 0 })
}

// packAcross returns the length of the packs that a dense view's runs of n elements can be moved in.
func packAcross(v backend.View, n int) int {
	if pack := packOf(v.DType); n%pack == 0 && aligned(v) {
		return pack
	}
	return 1
}

// powerOfTwo returns the least one that is n or more.
func powerOfTwo(n int) int { return 1 << bits.Len(uint(max(n, 1)-1)) }

func ceilDiv(n, d int) int { return (n + d - 1) / d }
