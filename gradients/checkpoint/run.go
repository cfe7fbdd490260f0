package checkpoint

import (
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/internal/format/safetensors"
	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/vfs"
)

// defaultKeep is how many checkpoints a Save with no Keep leaves.
const defaultKeep = 3

// A run is the checkpoints in a folder that one training has written, over all its
// restarts. A save removes no others. Each checkpoint holds its run, for Resume to take over.
type run struct {
	ID string `json:"id"`
	// Numbers are those of its checkpoints, in order.
	Numbers []int `json:"numbers"`
	// Kept is the last number that was saved with Keep. Only another such save removes those up to it.
	Kept int `json:"kept"`
}

// An identity tells the states of two trainings in one process apart.
type identity [sha256.Size]byte

// identity is that of the variables. A state that has none is known by its names.
func (p *parts) identity() identity {
	ids := map[uint64]bool{}
	for _, variable := range p.variables {
		ids[raw.Inner(variable).Variable().ID()] = true
	}
	if len(ids) == 0 {
		return sha256.Sum256(fmt.Appendf(nil, "%q", p.names))
	}
	return sha256.Sum256(fmt.Append(nil, slices.Sorted(maps.Keys(ids))))
}

type runKey struct {
	folder string
	state  identity
}

func runKeyOf(checkpoint string, state identity) runKey { return runKey{vfs.Dir(checkpoint), state} }

// runs holds the runs of this process.
var runs = struct {
	sync.Mutex
	byKey map[runKey]run
}{byKey: map[runKey]run{}}

// saving is held while a checkpoint is added to a folder, so that numbers follow the order of the saves.
var saving sync.Mutex

// adoptRun makes a state's saves continue the run of a checkpoint that it has loaded.
func adoptRun(checkpoint string, state identity, r run) {
	if r.ID == "" {
		return
	}
	runs.Lock()
	defer runs.Unlock()
	key := runKeyOf(checkpoint, state)
	if known := runs.byKey[key]; known.ID == r.ID { // it has gone back to an earlier checkpoint
		r.Numbers, r.Kept = append(r.Numbers, known.Numbers...), max(r.Kept, known.Kept)
	}
	slices.Sort(r.Numbers)
	r.Numbers = slices.Compact(r.Numbers)
	runs.byKey[key] = r
}

// runIn returns a state's run, with the checkpoints that a folder still has.
func runIn(folder string, state identity, found listing) run {
	runs.Lock()
	defer runs.Unlock()
	known := runs.byKey[runKeyOf(vfs.Join(folder, nameOf(1)), state)]
	r := run{ID: known.ID}
	for _, uri := range found.checkpoints {
		number := numberOf(vfs.Base(uri))
		if _, own := slices.BinarySearch(known.Numbers, number); own {
			if r.Numbers = append(r.Numbers, number); number <= known.Kept {
				r.Kept = number
			}
		}
	}
	if len(r.Numbers) == 0 {
		r.ID = rand.Text()
	}
	return r
}

// addToFolder has write make the next checkpoint, and then removes the run's old ones. keep is 0 if there was no Keep.
// Numbers count saves and not steps, so the newest is last even after a return to an earlier step.
func addToFolder(folder string, state identity, keep int, write func(uri string, r run) error) error {
	saving.Lock()
	defer saving.Unlock()
	found, err := scan(folder)
	if err != nil {
		return err
	}
	for _, uri := range found.abandoned {
		_ = vfs.Remove(uri) // it only takes room, which is no reason not to save
	}
	r := runIn(folder, state, found)
	err = withNextNumber(folder, found, func(number int) error {
		if r.Numbers = append(r.Numbers, number); keep > 0 {
			r.Kept = number
		}
		return write(vfs.Join(folder, nameOf(number)), r)
	})
	if err != nil {
		return err
	}
	runs.Lock()
	runs.byKey[runKeyOf(vfs.Join(folder, nameOf(1)), state)] = r
	runs.Unlock()

	removable := r.Numbers
	if keep == 0 {
		keep, removable = defaultKeep, removable[slices.Index(removable, r.Kept)+1:]
	}
	for _, number := range removable[:max(len(removable)-keep, 0)] {
		if err := r.remove(vfs.Join(folder, nameOf(number))); err != nil {
			return fmt.Errorf("the checkpoint is saved, but an old one stays: %w", err)
		}
	}
	return nil
}

// remove removes a checkpoint if its header shows that it is the run's. Another file may have taken its name.
func (r run) remove(uri string) error {
	var m manifest
	err := withFile(uri, func(file *safetensors.File) (err error) {
		m, err = readManifest(file)
		return err
	})
	if err == nil && m.Run.ID == r.ID {
		err = vfs.Remove(uri)
	}
	if code := status.CodeOf(err); code == status.NotFound || code == status.DataLoss || code == status.Unimplemented {
		return nil
	}
	return err
}
