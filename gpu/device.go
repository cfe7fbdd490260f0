package gpu

import (
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/gonabla/gonabla/gpu/internal/cuda"
	"github.com/gonabla/gonabla/internal/core/alloc"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/status"
)

// A device is one GPU. All its work goes through one stream, so memory that is
// freed can be handed out again at once: its next use is queued after its last.
type device struct {
	name      string
	gpu       cuda.Device
	stream    *cuda.Stream
	queue     *queue
	compiler  *cuda.Compiler
	allocator *alloc.Allocator[cuda.Address]

	// arrivals is arrivalCounters zeros, for arrivesLast in teams.cu.
	arrivals cuda.Address

	ops      atomic.Uint64 // counts them, for awaitRoom
	compiles atomic.Int64

	// mu guards the rest. It is taken before the allocator's lock.
	mu         sync.Mutex
	multiplier *cuda.Multiplier
	modules    map[kernel]*module
	progress   progress
	staging    staging
	faults     faults
	capturer   capturer
	stats      Stats

	// These spare each op some allocations.
	running  job
	words    []uint64 // the arguments of the launch being made
	walk     walk
	operands map[string]string // each programKernel's, by itself
}

const arrivalCounters = 1 << 16

func (in *installation) newDevice(name string, gpu cuda.Device) *device {
	d := &device{name: name, gpu: gpu, stream: in.driver.NewStream(gpu), compiler: in.compiler, modules: map[kernel]*module{}}
	d.stream.Enter()
	defer d.stream.Leave()
	d.queue, d.arrivals = &queue{stream: d.stream}, d.stream.Alloc(4*arrivalCounters)
	d.stream.Fill(d.arrivals, 0, 4*arrivalCounters)
	d.allocator = alloc.New(newMemory(d.queue, gpu), gpu.Memory)
	d.multiplier = in.blas.NewMultiplier(d.stream)
	d.progress.open(d.queue)
	d.staging, d.faults = newStaging(d.stream), newFaults(d.stream)
	d.capturer = capturer{driver: in.driver, blas: in.blas}
	d.stats.ThroughCPU, d.operands = map[string]int{}, map[string]string{}
	return d
}

func (d *device) Name() string { return d.name }

// do runs f with the device to itself and its context current, and returns the error that f panics with.
func (d *device) do(f func()) (err error) {
	defer status.Catch(&err)
	d.mu.Lock()
	defer d.mu.Unlock()
	d.stream.Enter()
	defer d.stream.Leave()
	f()
	return nil
}

// fail ends the present call with an error. The dispatcher adds the op's name.
func fail(code status.Code, format string, args ...any) {
	panic(status.Errorf(code, "", format, args...))
}

// launchers holds what queues the kernels of each op that is not elementwise. It
// is written only during initialisation.
var launchers = map[*backend.Def]func(*job){}

// register gives ops their launcher. Each family calls it from its file's init.
func register(launcher func(*job), ops ...string) {
	for _, op := range ops {
		def := backend.Lookup(op)
		if def == nil || launchers[def] != nil {
			panic("gpu: op " + op + " is unknown, or has two launchers")
		}
		launchers[def] = launcher
	}
}

var castDef = backend.Lookup("Cast")

func isElementwise(def *backend.Def) bool { return def.Elementwise() != 0 || def.Name == "Fused" }

func launcherOf(def *backend.Def) func(*job) {
	if isElementwise(def) {
		return elementwise
	}
	return launchers[def]
}

func (*device) Supports(op backend.Op, in []backend.Spec) bool {
	switch def := op.Def(); {
	case def == castDef:
		return true
	case slices.ContainsFunc(in, func(spec backend.Spec) bool { return spec.DType == backend.String }):
		return false
	case (def.Name == "MatMul" || def.Name == "FusedMatMul") && in[0].DType != in[1].DType:
		return false
	case isElementwise(def) || def.Name == "FusedMatMul":
		return len(in) <= operandsAtMost && planOf(op).supported
	default:
		return launchers[def] != nil
	}
}

func (d *device) Run(l *backend.Launch) error {
	def := l.Op.Def()
	if def == castDef && l.Out[0].DType == backend.String {
		gatherStrings(stringsOf(l.Out[0]), l.In[0])
		return nil
	}
	launcher := launcherOf(def)
	if launcher == nil {
		return status.Errorf(status.Unimplemented, "", "there is no kernel for the GPU")
	}
	if err := d.awaitRoom(1, l.Cancel); err != nil {
		return err
	}
	defer runtime.KeepAlive(l) // until the work is queued, a collection must not hand its buffers out
	return d.do(func() {
		j := &d.running
		*j = job{device: d, Launch: l, temporaries: j.temporaries}
		defer j.end()
		if j.inheritTaint() {
			launcher(j)
		}
		for _, out := range l.Out {
			out.Buffer.(*buffer).taint = j.taint
		}
		d.queue.produced(l.Out...)
	})
}
