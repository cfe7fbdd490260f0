package cuda

import "unsafe"

// Capturing restricts only the thread that does it.
const captureThreadLocal = 1

// A Graph is captured work that is ready to launch.
type Graph uintptr

// Capture returns, as a graph, what f queues on the stream. None of it runs. f must
// not wait, allocate or load, and nothing else may use the stream meanwhile.
func (s *Stream) Capture(f func()) (ready Graph) {
	s.c.beginCapture.call(s.handle, captureThreadLocal)
	var graph uintptr
	var result int32
	defer func() {
		if graph != 0 {
			s.c.destroyGraph.raw(graph)
		}
	}()
	func() {
		defer func() { result = int32(s.c.endCapture.raw(s.handle, uintptr(unsafe.Pointer(&graph)))) }() // even if f fails
		f()
	}()
	s.c.endCapture.check(result)
	s.c.instantiate.call(uintptr(unsafe.Pointer(&ready)), graph, 0)
	return ready
}

// LaunchGraph queues a graph that was captured on any stream of the device.
func (s *Stream) LaunchGraph(g Graph) { s.c.launchGraph.call(uintptr(g), s.handle) }

// FreeGraph destroys a graph. Launches of it that are queued still run.
func (s *Stream) FreeGraph(g Graph) { s.c.destroyReadyGraph.call(uintptr(g)) }

// SetWorkspace gives the multiplier its scratch memory, so that it allocates none inside a graph.
func (m *Multiplier) SetWorkspace(address Address, bytes int) {
	m.c.setWorkspace.call(m.handle, uintptr(address), uintptr(bytes))
}
