package gpu

import "github.com/gonabla/gonabla/runtime/backend"

// warpThreads and heldElements are as in teams.cu.
const warpThreads, heldElements = 32, 16

// rows is Rows in teams.cu.
type rows struct {
	count, length, members int
	aligned                bool
	chunks, chunkLength    int
	pack                   int // which the kernel knows from its dtype
}

// rowsOf divides a shape along its last axis. A row has a warp if it has a pack for each thread, and more
// only if they could not hold it. The views are the inputs that the kernel reads in packs; results are always aligned.
func rowsOf(dtype backend.DType, shape backend.Shape, views ...backend.View) rows {
	last, pack := len(shape)-1, packOf(dtype)
	length := shape[last]
	members := max(min(warpThreads, powerOfTwo(length/pack)), powerOfTwo(ceilDiv(length, heldElements)))
	return rows{shape[:last].Size(), length, min(blockThreads, members), aligned(views...), 1, length, pack}
}

// split cuts long rows into chunks, for a block each, if they are too few to fill the
// device, or so long that one thread's running sum would lose accuracy.
func (j *job) split(r rows) rows {
	const leastChunk, mostChunks, longestRow = blockThreads * heldElements, 1024, 1 << 18
	if r.length > 2*leastChunk && (r.count < 4*j.gpu.Processors || r.length > longestRow && r.count <= arrivalCounters) {
		r.chunkLength = ceilDiv(r.length, leastChunk*mostChunks) * leastChunk
		r.chunks = ceilDiv(r.length, r.chunkLength)
	}
	return r
}

func (r rows) threads() int { return r.count * r.chunks * r.members }

// held reports whether a team can keep a row in registers.
func (r rows) held() bool {
	return r.aligned && r.length%r.pack == 0 && r.length <= r.members*heldElements
}

// byChunk returns room for so many values of each chunk, or no memory if the rows are whole.
func (j *job) byChunk(r rows, dtype backend.DType, values int) backend.View {
	if r.chunks == 1 {
		return backend.View{}
	}
	return j.temporary(dtype, r.count, r.chunks, values)
}
