// Package dataorder is the state of training data that dataio keeps and checkpoints save:
// how the rows were split into training and test sets, and how far a Dataset has been read.
package dataorder

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/gonabla/gonabla/internal/core/devices"
	"github.com/gonabla/gonabla/internal/core/eager"
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/internal/core/rng"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// A Split says which rows go to which of two sets. Checkpoints store it.
type Split struct {
	Rows int `json:"rows"`
	// First is the size of the first set.
	First int `json:"first"`
	// Random is the Philox key and counter that the rows are shuffled from.
	Random [2]uint64 `json:"random"`
}

func (s Split) shuffle() (order []int) {
	raw.Unhandled(func() {
		start := eager.FromHost("Split", devices.Host, backend.Spec{DType: tensor.Uint64, Shape: tensor.Shape{2}}, s.Random[:])
		order = raw.Public(eager.Apply(backend.NewOp("RandomPerm", s.Rows), eager.NewVariable("Split", start))).Ints()
	})
	return order
}

// A Partition is a Split that has been carried out. The two Datasets of a split share one, so
// a checkpoint that restores either restores both.
type Partition struct{ current atomic.Pointer[shuffled] }

type shuffled struct {
	Split
	order []int
}

const (
	// unseededKey shuffles the splits of a program that chooses no seed. Were it random, a
	// restart would test on rows that were trained on, since a checkpoint cannot change tensors that Split has returned.
	unseededKey = 0x676f6e61626c61
	// remembered is how many of the latest splits a checkpoint notes.
	remembered = 16
)

// history holds the splits of this process. It tells data sets apart only by their numbers of rows.
var history = struct {
	sync.Mutex
	// latest has the last split of each number of rows, the newest last.
	latest []Split
	// unseeded counts, by their rows, the splits that were made with no seed.
	unseeded map[int]uint64
	// expected holds, by their rows, the splits that a resumed run has yet to make.
	expected map[int]Split
}{unseeded: map[int]uint64{}, expected: map[int]Split{}}

// NewPartition divides rows at random into two sets, of which one has first rows.
func NewPartition(rows, first int) *Partition {
	d := new(Partition)
	d.Restore(Split{rows, first, nextRandom(rows)})
	return d
}

func nextRandom(rows int) [2]uint64 {
	history.Lock()
	defer history.Unlock()
	if s, ok := history.expected[rows]; ok {
		delete(history.expected, rows)
		return s.Random
	}
	if !rng.SeedChosen.Load() {
		history.unseeded[rows]++
		return [2]uint64{unseededKey + history.unseeded[rows], 0}
	}
	random := [2]uint64(rng.State(devices.Default()).Read("Split", nil).([]uint64))
	tensor.Perm(rows) // takes from the generator the numbers that the shuffle will use
	return random
}

// Restore divides the rows as a Split says.
func (d *Partition) Restore(s Split) {
	if old := d.current.Load(); old == nil || old.Split != s {
		d.current.Store(&shuffled{s, s.shuffle()})
	}
	history.Lock()
	defer history.Unlock()
	others := slices.DeleteFunc(history.latest, func(old Split) bool { return old.Rows == s.Rows })
	history.latest = append(others[max(len(others)+1-remembered, 0):], s)
}

// Split returns how the rows are divided.
func (d *Partition) Split() Split { return d.current.Load().Split }

// A Subset is one of the two sets of a Partition.
type Subset struct {
	Partition *Partition
	// Rest is set for the second.
	Rest bool
}

// Rows returns the indices of the subset's rows, which must not be modified.
func (s Subset) Rows() []int {
	d := s.Partition.current.Load()
	if s.Rest {
		return d.order[d.First:]
	}
	return d.order[:d.First:d.First]
}

// LatestSplits returns the last split of each number of rows that this process has made.
func LatestSplits() []Split {
	history.Lock()
	defer history.Unlock()
	return slices.Clone(history.latest)
}

// Expect has the next split of as many rows repeat s.
func Expect(s Split) {
	history.Lock()
	defer history.Unlock()
	history.expected[s.Rows] = s
}
