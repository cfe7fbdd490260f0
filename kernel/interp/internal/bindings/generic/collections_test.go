package generic_test

import (
	"cmp"
	"iter"
	"maps"
	"math"
	"slices"
	"testing"

	ourcmp "github.com/gonabla/gonabla/kernel/interp/internal/bindings/generic/cmp"
	ourmaps "github.com/gonabla/gonabla/kernel/interp/internal/bindings/generic/maps"
	ourslices "github.com/gonabla/gonabla/kernel/interp/internal/bindings/generic/slices"
)

type (
	celsius      float32
	list[E any]  []E
	table[V any] map[string]V
	record       struct {
		Key   int8
		Label string
	}
)

func TestOrderedElements(t *testing.T) {
	compareOrdered[int](t)
	compareOrdered[int8](t)
	compareOrdered[int16](t)
	compareOrdered[int32](t)
	compareOrdered[int64](t)
	compareOrdered[uint](t)
	compareOrdered[uint8](t)
	compareOrdered[uint16](t)
	compareOrdered[uint32](t)
	compareOrdered[uint64](t)
	compareOrdered[uintptr](t)
	compareOrdered[celsius](t)
	compareOrdered[float64](t)
	compareOrdered[string](t)
}

func compareOrdered[E cmp.Ordered](t *testing.T) {
	compare(t, ourcmp.Compare[E], cmp.Compare[E])
	compare(t, ourcmp.Less[E], cmp.Less[E])
	compare(t, ourslices.BinarySearch[list[E]], slices.BinarySearch[list[E]])
	compare(t, ourslices.Compare[list[E]], slices.Compare[list[E]])
	compare(t, ourslices.IsSorted[list[E]], slices.IsSorted[list[E]])
	compare(t, ourslices.Max[list[E]], slices.Max[list[E]])
	compare(t, ourslices.Min[list[E]], slices.Min[list[E]])
	compare(t, ourslices.Sort[list[E]], slices.Sort[list[E]])
	compare(t, ourslices.Sorted[E], slices.Sorted[E])
	compareComparable[E](t)
}

func TestComparableElements(t *testing.T) {
	compareComparable[record](t)
	compareComparable[any](t)
	compareComparable[struct{}](t)
}

func compareComparable[E comparable](t *testing.T) {
	compare(t, ourcmp.Or[E], cmp.Or[E])
	compare(t, ourslices.Compact[list[E]], slices.Compact[list[E]])
	compare(t, ourslices.Contains[list[E]], slices.Contains[list[E]])
	compare(t, ourslices.Equal[list[E]], slices.Equal[list[E]])
	compare(t, ourslices.Index[list[E]], slices.Index[list[E]])
}

func TestAnyElements(t *testing.T) {
	compareAny[int](t)
	compareAny[record](t)
}

func compareAny[E any](t *testing.T) {
	compare(t, ourslices.All[list[E]], slices.All[list[E]])
	compare(t, ourslices.AppendSeq[list[E]], slices.AppendSeq[list[E]])
	compare(t, ourslices.Backward[list[E]], slices.Backward[list[E]])
	compare(t, ourslices.Chunk[list[E]], slices.Chunk[list[E]])
	compare(t, ourslices.Clip[list[E]], slices.Clip[list[E]])
	compare(t, ourslices.Clone[list[E]], slices.Clone[list[E]])
	compare(t, ourslices.CompactFunc[list[E]], slices.CompactFunc[list[E]])
	compare(t, ourslices.Concat[list[E]], slices.Concat[list[E]])
	compare(t, ourslices.ContainsFunc[list[E]], slices.ContainsFunc[list[E]])
	compare(t, ourslices.Delete[list[E]], slices.Delete[list[E]])
	compare(t, ourslices.DeleteFunc[list[E]], slices.DeleteFunc[list[E]])
	compare(t, ourslices.Grow[list[E]], slices.Grow[list[E]])
	compare(t, ourslices.IndexFunc[list[E]], slices.IndexFunc[list[E]])
	compare(t, ourslices.Insert[list[E]], slices.Insert[list[E]])
	compare(t, ourslices.IsSortedFunc[list[E]], slices.IsSortedFunc[list[E]])
	compare(t, ourslices.MaxFunc[list[E]], slices.MaxFunc[list[E]])
	compare(t, ourslices.MinFunc[list[E]], slices.MinFunc[list[E]])
	compare(t, ourslices.Repeat[list[E]], slices.Repeat[list[E]])
	compare(t, ourslices.Replace[list[E]], slices.Replace[list[E]])
	compare(t, ourslices.Reverse[list[E]], slices.Reverse[list[E]])
	compare(t, ourslices.SortFunc[list[E]], slices.SortFunc[list[E]])
	compare(t, ourslices.SortStableFunc[list[E]], slices.SortStableFunc[list[E]])
	compare(t, ourslices.Values[list[E]], slices.Values[list[E]])
	compare(t, ourslices.BinarySearchFunc[list[E], E, string], slices.BinarySearchFunc[list[E], E, string])
	compare(t, ourslices.CompareFunc[list[E], []E], slices.CompareFunc[list[E], []E])
	compare(t, ourslices.EqualFunc[list[E], []E], slices.EqualFunc[list[E], []E])
	compare(t, ourslices.Collect[E], slices.Collect[E])
	compare(t, ourslices.SortedFunc[E], slices.SortedFunc[E])
	compare(t, ourslices.SortedStableFunc[E], slices.SortedStableFunc[E])
}

func TestSizesThatOverflow(t *testing.T) {
	huge := make([]struct{}, math.MaxInt)
	compare(t, func() { ourslices.Concat(huge, huge) }, func() { _ = slices.Concat(huge, huge) })
	compare(t, func() { ourslices.Repeat(huge, 2) }, func() { _ = slices.Repeat(huge, 2) })
}

func TestMaps(t *testing.T) {
	compareMaps[float64](t)
	compareMaps[record](t)
	compare(t, ourmaps.Clone[map[int]any], maps.Clone[map[int]any])
	nan := map[float64]int{math.NaN(): 1, -math.NaN(): 2}
	if clone := ourmaps.Clone(nan); len(clone) != 2 || ourmaps.Equal(nan, clone) {
		t.Errorf("the clone of NaN keys is %v", clone)
	}
}

// The order of a map is open, so callbacks and sequences are made indifferent to it.
func compareMaps[V comparable](t *testing.T) {
	compare(t, ourmaps.Clone[table[V]], maps.Clone[table[V]])
	compare(t, ourmaps.Insert[table[V]], maps.Insert[table[V]])
	compare(t, ourmaps.Copy[table[V], map[string]V], maps.Copy[table[V], map[string]V])
	compare(t, ourmaps.Equal[table[V], map[string]V], maps.Equal[table[V], map[string]V])
	compare(t, ourmaps.Collect[string, V], maps.Collect[string, V])
	eq := func(a, b V) bool { return a == b }
	compare(t, func(a, b table[V]) bool { return ourmaps.EqualFunc(a, b, eq) }, func(a, b table[V]) bool { return maps.EqualFunc(a, b, eq) })
	short := func(key string, _ V) bool { return len(key) < 2 }
	compare(t, func(m table[V]) { ourmaps.DeleteFunc(m, short) }, func(m table[V]) { maps.DeleteFunc(m, short) })
	compare(t, func(m table[V]) table[V] { return maps.Collect(ourmaps.All(m)) }, func(m table[V]) table[V] { return maps.Collect(maps.All(m)) })
}

func TestMapSequences(t *testing.T) {
	type numbers = map[int]int
	sorted := func(sequence func(numbers) iter.Seq[int]) any {
		return func(m numbers) []int {
			for range sequence(m) {
				break // which panics if the sequence goes on
			}
			for range ourmaps.All(m) {
				break
			}
			return slices.Sorted(sequence(m))
		}
	}
	compare(t, sorted(ourmaps.Keys), sorted(maps.Keys))
	compare(t, sorted(ourmaps.Values), sorted(maps.Values))
}
