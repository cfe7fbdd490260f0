package command

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"

	"github.com/gonabla/gonabla/internal/core/rng"
	"github.com/gonabla/gonabla/internal/system/mpi"
	"github.com/gonabla/gonabla/internal/system/stdio"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// asRank calls run as this process's part in mpirun's job, if there is one. A rank that
// fails exits without waiting for the others, and mpirun then ends them.
func asRank(run func() error) error {
	w, err := mpi.Join()
	if err != nil {
		return fmt.Errorf("rank %d: %w", mpi.Rank(), err)
	}
	if w == nil {
		return run()
	}
	if err = tensor.Try(func() { shareSeed(w) }); err == nil && w.Rank == 0 {
		err = run()
	} else if err == nil {
		err = quietly(w.Rank, run)
	}
	if succeeded(err) {
		err = tensor.Try(func() { w.Leave("run") })
	}
	status, isStatus := errors.AsType[exitStatus](err)
	switch {
	case err == nil, status == interruptedStatus: // as mpirun does to the others when one has failed
		return err
	case isStatus:
		fmt.Fprintf(os.Stderr, "gonabla: rank %d of %d failed with status %d\n", w.Rank, w.Size, status)
		return status
	}
	return fmt.Errorf("rank %d: %w", w.Rank, err)
}

func succeeded(err error) bool { return err == nil || errors.Is(err, exitStatus(0)) }

// shareSeed has the ranks draw the same random numbers, so that their data and their shuffles agree.
func shareSeed(w *mpi.World) {
	seed := binary.LittleEndian.AppendUint64(nil, rand.Uint64())
	w.Rendezvous("run", mpi.Collective{Activity: "starting gonabla run"}, func(m mpi.Comm) { m.Broadcast(seed) })
	rng.Seed(binary.LittleEndian.Uint64(seed))
}

// quietly calls run with its output hidden. If it fails, the end of its standard error is shown.
func quietly(rank int, run func() error) error {
	const kept = 16 << 10
	var tail string
	capture, err := stdio.CaptureOutput(func(stream, text string) {
		if stream == stdio.Stderr {
			tail += text
			tail = tail[max(len(tail)-kept, 0):]
		}
	})
	if err != nil {
		return err
	}
	err = run()
	capture.Close()
	if !succeeded(err) && !errors.Is(err, exitStatus(interruptedStatus)) {
		for line := range strings.Lines(tail) {
			fmt.Fprintf(os.Stderr, "rank %d: %s\n", rank, strings.TrimSuffix(line, "\n"))
		}
	}
	return err
}

func mpiFinding() finding {
	description, err := mpi.Find()
	if err != nil {
		return finding{"MPI", err.Error(), mpi.Remedy}
	}
	return finding{name: "MPI", detail: description}
}
