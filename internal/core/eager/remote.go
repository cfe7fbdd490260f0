package eager

import (
	"strings"
	"sync"
	"sync/atomic"

	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/status"
)

// A Remote is the backend of a device in another process. It outlives that
// process: the buffers are then lost, and new ones go to its successor.
type Remote interface {
	backend.Backend
	// Epoch changes when the buffers are lost. It is 0 until the next one is allocated.
	Epoch() uint64
	// Receive fills a dense view from one of another device, without passing
	// the host. It does nothing, and returns false, if it cannot.
	Receive(dst, src backend.View) (bool, error)
	// AwaitRoom waits until an op could be queued. What no interrupt may cancel then has room to spare.
	AwaitRoom(cancel backend.Canceller) error
}

// AwaitRoom comes before work that holds interrupts off, so that a remote device's queue does not keep that waiting.
func (d *Device) AwaitRoom(op string) {
	if remote, ok := d.Backend.(Remote); ok {
		check(op, remote.AwaitRoom(scope.Current().Task))
	}
}

// IsRemote reports whether the device is in another process.
func (d *Device) IsRemote() bool {
	_, ok := d.Backend.(Remote)
	return ok
}

// resolveName turns a full name, one that begins with a job, into the name that its device is opened by.
var resolveName = func(name string) (string, error) { return strings.TrimPrefix(name, localTask), nil }

// SetNameResolver replaces the meaning of full names. It may be called only during initialisation.
func SetNameResolver(resolve func(name string) (string, error)) { resolveName = resolve }

// IsLocalName reports whether a name is of the form of "GPU:0", and so means one device of this process if any.
func IsLocalName(name string) bool {
	return strings.Count(name, ":") == 1 && !strings.ContainsAny(name, "/(")
}

// receive returns a dense copy of a view that lies on another remote device, if that can go straight from there.
func (d *Device) receive(op string, from *Device, view backend.View) (copied backend.View, ok bool) {
	remote, ok := d.Backend.(Remote)
	if !ok || !from.IsRemote() {
		return copied, false
	}
	copied = d.alloc(op, view.Spec)
	ok, err := remote.Receive(copied, view)
	if check(op, err); !ok {
		d.Free(copied.Buffer)
	}
	return copied, ok
}

// A remoteGenerator is a remote device's random state, which is made again when it is lost.
type remoteGenerator struct {
	mu    sync.Mutex
	epoch uint64
	state atomic.Pointer[Tensor]
}

func (d *Device) remoteRandomState(remote Remote) *Tensor {
	g := &d.generator
	g.mu.Lock()
	defer g.mu.Unlock()
	if epoch := remote.Epoch(); g.state.Load() == nil || g.epoch != epoch || epoch == 0 {
		g.state.Store(d.newRandomState())
		g.epoch = remote.Epoch()
	}
	return g.state.Load()
}

// seedRemote lets no absent worker stand in the way of seeding the others. It gets its seed when it is next used.
func (d *Device) seedRemote(remote Remote, key uint64) {
	if remote.Epoch() == 0 {
		return
	}
	if err := try(func() { d.seed(key) }); status.CodeOf(err) == status.Unavailable {
		d.generator.state.Store(nil)
	} else {
		check("Seed", err)
	}
}
