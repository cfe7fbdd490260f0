package checkpoint

import (
	"bytes"
	"fmt"

	"github.com/gonabla/gonabla/internal/format/safetensors"
	"github.com/gonabla/gonabla/internal/system/mpi"
	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/vfs"
)

// load loads the newest checkpoint, and reports whether there is one. In an MPI job rank 0
// sends it to the others, which may see other files, or the same ones before a save has ended.
func load(uri string, l loader) (found bool, err error) {
	w := mpi.Joined()
	if w == nil {
		file, err := loadNewest(uri, l)
		return file != "", err
	}
	var data []byte
	if w.Rank == 0 {
		data, err = loadAndKeep(uri, l)
	}
	var failure []byte
	if err != nil {
		failure = fmt.Append([]byte{byte(status.CodeOf(err))}, err)
	}
	collective := mpi.Collective{Activity: "loading a checkpoint", Signature: []byte(uri), Mismatch: "the ranks are loading different checkpoints; only rank 0 saves any"}
	w.Rendezvous("", collective, func(m mpi.Comm) { failure, data = m.BroadcastAnyLength(failure), m.BroadcastAnyLength(data) })
	switch {
	case w.Rank == 0:
		return len(data) > 0, err
	case len(failure) > 0:
		return false, status.Errorf(status.Code(failure[0]), "", "on rank 0: %s", failure[1:])
	case len(data) == 0:
		return false, nil
	}
	file, err := safetensors.Open(bytes.NewReader(data), int64(len(data)))
	if err == nil {
		_, err = l.readFrom(file)
	}
	return err == nil, err
}

// loadAndKeep returns the contents of the file that it loads, if there is one.
func loadAndKeep(uri string, l loader) (_ []byte, err error) {
	defer status.Catch(&err)
	file, err := loadNewest(uri, l)
	if file == "" {
		return nil, err
	}
	return vfs.ReadFile(file)
}
