package gpu

import "maps"

// Stats counts what a GPU has done since it was opened.
type Stats struct {
	// InUse is the bytes that tensors hold, Cached those kept for reuse, and Peak
	// the most that the two have come to. Collections counts the garbage
	// collections that an op had to wait for, to get memory back.
	InUse, Cached, Peak, Collections int
	// Launches counts kernels and matrix products, and Compiles the kernels that were not cached.
	Launches, Compiles int
	// Replays counts the compiled calls that ran as one CUDA graph, whose kernels
	// are not among the Launches. Recorded is the bytes that such graphs hold.
	Replays, Recorded int
	// ToDevice and ToHost are the bytes copied in each direction.
	ToDevice, ToHost int
	// ThroughCPU counts, by name, the ops that had no kernel. Their inputs and
	// results are among the bytes copied.
	ThroughCPU map[string]int
}

// StatsOf returns the counts of a device, such as "GPU:0". They are zero if it has not been used.
func StatsOf(device string) Stats {
	system.mu.Lock()
	d := system.opened[device]
	system.mu.Unlock()
	if d == nil {
		return Stats{}
	}
	memory := d.MemoryStats()
	d.mu.Lock()
	defer d.mu.Unlock()
	s := d.stats
	s.InUse, s.Cached, s.Peak, s.Collections = memory.InUse, memory.Cached, memory.Peak, memory.Collections
	s.Compiles, s.ThroughCPU = int(d.compiles.Load()), maps.Clone(s.ThroughCPU)
	return s
}

// RanOnCPU counts a CPU fallback. The dispatcher calls it for each op that had no kernel here.
func (d *device) RanOnCPU(op string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.stats.ThroughCPU[op]++
}
