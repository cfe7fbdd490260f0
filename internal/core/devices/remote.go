package devices

import (
	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/runtime/backend"
)

// A Remote is the backend of a device in another process. If that worker is
// restarted the device stays, but its buffers are lost.
type Remote interface {
	backend.Backend
	// Epoch changes when the buffers are lost. It is 0 until the next one is allocated.
	Epoch() uint64
	// Receive fills a dense view from one of another device, without passing
	// the host. It does nothing, and returns false, if it cannot.
	Receive(dst, src backend.View) (bool, error)
	// AwaitRoom waits until the send queue has room for an op.
	AwaitRoom(cancel backend.Canceller) error
}

// AwaitRoom is called before scope.Atomically, so that a full queue is waited for while an interrupt can still end the wait.
func (d *Device) AwaitRoom(op string) {
	if remote, ok := d.Backend.(Remote); ok {
		Check(op, remote.AwaitRoom(scope.Current().Task))
	}
}

// IsRemote reports whether the device is in another process.
func (d *Device) IsRemote() bool {
	_, ok := d.Backend.(Remote)
	return ok
}

// receive returns a dense copy of a view that lies on another remote device, if that can go straight from there.
func (d *Device) receive(op string, from *Device, view backend.View) (copied backend.View, ok bool) {
	remote, ok := d.Backend.(Remote)
	if !ok || !from.IsRemote() {
		return copied, false
	}
	copied = d.NewBuffer(op, view.Spec)
	ok, err := remote.Receive(copied, view)
	if Check(op, err); !ok {
		d.Free(copied.Buffer)
	}
	return copied, ok
}
