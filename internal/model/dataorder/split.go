// Package dataorder holds what dataio and checkpoints must both know of the order of
// training data: how its rows were split, and how far a Dataset has been read.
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
	eager.Unhandled(func() {
		start := eager.FromHost("Split", devices.Host, backend.Spec{DType: tensor.Uint64, Shape: tensor.Shape{2}}, s.Random[:])
		order = raw.Public(eager.Apply(backend.NewOp("RandomPerm", s.Rows), eager.NewVariable("Split", start))).Ints()
	})
	return order
}

// A Deal is a Split that has been carried out. The two Datasets of a split share one, so
// a checkpoint that restores either restores both.
type Deal struct{ current atomic.Pointer[dealt] }

type dealt struct {
	Split
	order []int
}

const (
	// unseededKey shuffles the splits of a program that chooses no seed. Were it random, a
	// restart would test on rows that were trained on, and tensors cannot be dealt again.
	unseededKey = 0x676f6e61626c61
	// remembered is how many of the latest splits a checkpoint notes.
	remembered = 16
)

// history holds the splits of this process. A number of rows stands for the data, which it cannot see.
var history = struct {
	sync.Mutex
	// latest has the last split of each number of rows, the newest last.
	latest []Split
	// unseeded counts, by their rows, the splits that were made with no seed.
	unseeded map[int]uint64
	// expected holds, by their rows, the splits that a resumed run has yet to make.
	expected map[int]Split
}{unseeded: map[int]uint64{}, expected: map[int]Split{}}

// NewDeal deals rows at random into a set of first rows and the rest.
func NewDeal(rows, first int) *Deal {
	d := new(Deal)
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

// Restore deals the rows as a Split says.
func (d *Deal) Restore(s Split) {
	if old := d.current.Load(); old == nil || old.Split != s {
		d.current.Store(&dealt{s, s.shuffle()})
	}
	history.Lock()
	defer history.Unlock()
	others := slices.DeleteFunc(history.latest, func(old Split) bool { return old.Rows == s.Rows })
	history.latest = append(others[max(len(others)+1-remembered, 0):], s)
}

// Split returns how the rows are dealt.
func (d *Deal) Split() Split { return d.current.Load().Split }

// A Share is one of the two sets of a Deal.
type Share struct {
	Deal *Deal
	// Rest is set for the second.
	Rest bool
}

// Rows returns the indices of the share's rows, which must not be modified.
func (s Share) Rows() []int {
	d := s.Deal.current.Load()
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
