package checkpoint

import (
	"fmt"
	"maps"
	"slices"

	"github.com/gonabla/gonabla/internal/model/dataorder"
)

// If a resumed run made a new random train/test split, it would test on rows that it has trained on.
// So a Dataset in the state gets its saved split back. Tensors that dataio.Split has already
// returned cannot be changed, so for those Resume can only check that the split is the same.

// A subset is one of the two sets of a split, as it is stored.
type subset struct {
	dataorder.Split
	Rest bool `json:"rest"`
}

func (s subset) String() string {
	if s.Rest {
		return fmt.Sprintf("the last %d of %d", s.Rows-s.First, s.Rows)
	}
	return fmt.Sprintf("the first %d of %d", s.First, s.Rows)
}

func subsetsOf(progress *dataorder.Progress) []subset {
	subsets := []subset{}
	for _, s := range progress.Subsets {
		subsets = append(subsets, subset{s.Partition.Split(), s.Rest})
	}
	return subsets
}

func describeSubsets(subsets []subset) (text string) {
	for _, s := range slices.Backward(subsets) {
		text += s.String() + " in a split of "
	}
	return text + "the whole data"
}

func (r *restoration) restoreSplits() {
	restored := map[int]bool{} // by their rows
	for _, key := range slices.Sorted(maps.Keys(r.datasets)) {
		progress := r.datasets[key]
		r.changes = append(r.changes, progress.Resumable)
		saved, recorded := r.Datasets[key]
		present := subsetsOf(progress)
		switch {
		case !recorded:
			// Version 1 has only the key, which was drawn just after the split, and so is the same if that is.
			if r.resuming && len(present) > 0 && dataorder.CursorIn(r.saved[key]).Key != progress.FirstKey {
				r.faultf("%q is split under another seed than when it was saved, and a checkpoint of version 1 does not hold the split, so trained rows "+
					"would become test rows; call tensor.Seed as the saved run did, or use Load to accept the new split", partOf(key))
			}
		case !slices.EqualFunc(saved, present, func(a, b subset) bool { return a.Rows == b.Rows && a.First == b.First && a.Rest == b.Rest }):
			r.faultf("%q is %s, but was saved as %s; make it from the same data by the same splits, or leave it out of the state and use Load",
				partOf(key), describeSubsets(present), describeSubsets(saved))
		default:
			for i, s := range saved {
				restored[s.Rows] = true
				r.changes = append(r.changes, func() { progress.Subsets[i].Partition.Restore(s.Split) })
			}
		}
	}
	if r.resuming && len(r.faults) == 0 {
		r.checkOtherSplits(restored)
	}
}

func (r *restoration) checkOtherSplits(restored map[int]bool) {
	byRows := func(splits []dataorder.Split) map[int]dataorder.Split {
		found := map[int]dataorder.Split{}
		for _, s := range splits {
			if !restored[s.Rows] {
				found[s.Rows] = s
			}
		}
		return found
	}
	saved, made := byRows(r.Splits), byRows(dataorder.LatestSplits())
	var toCome []int
	for _, rows := range slices.Sorted(maps.Keys(saved)) {
		was := saved[rows]
		switch now, ok := made[rows]; {
		case !ok:
			toCome = append(toCome, rows)
			r.changes = append(r.changes, func() { dataorder.Expect(was) })
		case now.First != was.First:
			r.faultf("Split has put %d of %d rows in the first set, and the saved run put %d there, so trained rows may become test rows; "+
				"use the same fraction, or use Load to accept the new split", now.First, rows, was.First)
		case now != was:
			dataorder.Expect(was)
			r.faultf("Split has divided %d rows differently from the saved run, so trained rows would become test rows. The next Split will divide them "+
				"as that run did: run it again and then Resume, or in a program call Resume before Split. Load accepts the new split", rows)
		}
		delete(made, rows)
	}
	if len(toCome) > 0 && len(made) > 0 {
		r.faultf("the saved run split %v rows, and this one has split %v, so trained rows may become test rows; "+
			"split the same data, or use Load to accept the new split", toCome, slices.Sorted(maps.Keys(made)))
	}
}
