// This program uses every generic of the standard library. The engine's tests
// compare what it prints with what it prints when compiled.
package main

import (
	"cmp"
	"crypto/hkdf"
	"crypto/pbkdf2"
	"crypto/sha256"
	"crypto/sha3"
	"database/sql"
	"errors"
	"fmt"
	"hash/maphash"
	"io"
	"io/fs"
	"iter"
	"maps"
	"math"
	"math/rand/v2"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
	"unique"
	"weak"
)

type (
	celsius     float64
	list[E any] []E
	person      struct {
		name string
		Age  int
	}
	problem struct{ code int }
)

func (c celsius) String() string { return fmt.Sprint(float64(c), "°") }
func (p problem) Error() string  { return fmt.Sprint("problem ", p.code) }

func (p *person) Scan(value any) error {
	p.name = fmt.Sprint("scanned ", value)
	return nil
}

func show(values ...any) { fmt.Println(values...) }

func try(f func()) {
	defer func() { show("recovered:", recover()) }()
	f()
}

func main() {
	for _, part := range []func(){
		func() { ordered(3, 1, 4, 1, 1, 5) },
		func() { ordered[uint8](200, 7, 7, 9) },
		func() { ordered(2, celsius(math.NaN()), -1, -1) },
		func() { ordered("b", "", "a", "a") },
		func() { comparables(person{"a", 1}, person{"b", 2}, person{"b", 2}) },
		func() { comparables[any](1, nil, "a", "a") },
		func() { comparables[error](io.EOF, problem{1}, problem{1}) },
		func() { comparables[any]([]int{1}, 2, []int{1}) },
		func() { edits(1, 2, 3, 4, 5) },
		func() { edits(person{"a", 1}, person{"b", 2}, person{"c", 3}, person{"d", 4}) },
		callbacks, mapsOfAll, pulls, concurrency, types, identities, databases, keys,
	} {
		try(part)
	}
}

func ordered[E cmp.Ordered](elements ...E) {
	s := list[E](slices.Clone(elements))
	show(cmp.Compare(s[0], s[1]), cmp.Less(s[1], s[0]), slices.Min(s), slices.Max(s), slices.IsSorted(s))
	slices.Sort(s)
	fmt.Printf("%T %v %v %v\n", s, s, slices.IsSorted(s), slices.Compare(s, elements))
	show(slices.BinarySearch(s, elements[0]))
	show(slices.Sorted(slices.Values(elements)))
	try(func() { slices.Min(s[:0]) })
	comparables(elements...)
}

func comparables[E comparable](s ...E) {
	var zero E
	show(slices.Index(s, s[2]), slices.Contains(s, zero), slices.Equal(s, s), slices.Equal(s, nil), cmp.Or(zero, s[1], s[0]))
	show(slices.Compact(s), s)
}

func edits[E any](elements ...E) {
	roomy := func() list[E] { return append(make(list[E], 0, 8), elements...) }
	whole := func(s list[E]) { show(len(s), s[:cap(s)], s == nil) }
	s := roomy()
	whole(slices.Insert(s, 1, s[2:]...))
	whole(slices.Delete(roomy(), 1, 3))
	whole(slices.Replace(roomy(), 1, 2, elements[:3]...))
	whole(slices.Clip(roomy()))
	whole(slices.Grow(roomy(), 2))
	whole(slices.Repeat(roomy(), 2))
	whole(slices.Clone(list[E](nil)))
	whole(slices.Concat[list[E]]())
	show(slices.Concat(s, nil, s), cap(slices.Grow(s, 50)) >= 50+len(s), slices.Insert(elements, 0, elements...))
	slices.Reverse(s)
	for i, e := range slices.All(s) {
		fmt.Print(i, e, ";")
	}
	for i, e := range slices.Backward(s) {
		if fmt.Print(i, e, ";"); i == 2 {
			break
		}
	}
	show(slices.Collect(slices.Chunk(s, 2)), slices.AppendSeq(s[:1:1], slices.Values(s)))
	try(func() { _ = slices.Delete(s, 2, 1) })
	try(func() { _ = slices.Insert(s, 7) })
	try(func() { slices.Chunk(s, 0) })
}

func callbacks() {
	var people []person
	for i := range 30 {
		people = append(people, person{string(rune('A' + i)), i * 7 % 5})
	}
	byAge := func(a, b person) int { return cmp.Compare(a.Age, b.Age) }
	sameAge := func(a, b person) bool { return a.Age == b.Age }
	old := func(p person) bool { return p.Age > 3 }
	show(slices.MinFunc(people, byAge), slices.MaxFunc(people, byAge), slices.IndexFunc(people, old), slices.ContainsFunc(people, old))
	show(slices.SortedFunc(slices.Values(people), byAge), slices.SortedStableFunc(slices.Values(people), byAge))
	stable := slices.Clone(people)
	slices.SortStableFunc(stable, byAge)
	show(slices.IsSortedFunc(people, byAge), slices.CompareFunc(people, stable, byAge))
	slices.SortFunc(people, byAge)
	show(people, slices.EqualFunc(people, stable, sameAge))
	show(slices.BinarySearchFunc(people, 3, func(p person, age int) int { return p.Age - age }))
	show(slices.CompactFunc(people, sameAge), slices.DeleteFunc(stable[20:], old), stable[20:])
	words := []string{"b", "c", "a"}
	slices.SortFunc(words, strings.Compare)
	show(words, slices.Collect(strings.SplitSeq("x,y", ",")))
	try(func() { slices.SortFunc(words, func(a, b string) int { panic(problem{2}) }) })
}

func mapsOfAll() {
	type table map[string]person
	m := table{"a": {"x", 1}, "b": {"y", 2}}
	clone := maps.Clone(m)
	maps.Copy(clone, map[string]person{"c": {"z", 3}})
	fmt.Printf("%T %v %v\n", clone, clone, maps.Clone(table(nil)) == nil)
	show(maps.Equal(m, clone), maps.EqualFunc(m, m, func(a, b person) bool { return a == b }))
	maps.DeleteFunc(clone, func(_ string, p person) bool { return p.Age == 1 })
	maps.Insert(m, maps.All(clone))
	show(m, slices.Sorted(maps.Keys(m)), maps.Collect(slices.All([]celsius{1, 2})))
	show(slices.Sorted(maps.Values(map[int]celsius{1: 5, 2: 3})), maps.Clone(map[any]error{1: nil, nil: io.EOF})[nil])
	try(func() { maps.Copy(table(nil), m) })
}

func pulls() {
	next, stop := iter.Pull(func(yield func(person) bool) {
		defer show("over")
		for i := 0; yield(person{"p", i}); i++ {
		}
	})
	show(next())
	show(next())
	stop()
	show(next())
	pairs, stopPairs := iter.Pull2(func(yield func(int, error) bool) {
		yield(1, io.EOF)
		panic(problem{3})
	})
	defer stopPairs()
	show(pairs())
	try(func() { pairs() })
	show(pairs())
	lines, stopLines := iter.Pull(strings.Lines("one"))
	defer stopLines()
	show(lines())
	show(lines())
}

func concurrency() {
	calls := 0
	one := sync.OnceValue(func() person { calls++; return person{"once", calls} })
	two := sync.OnceValues(func() (int, error) { calls++; panic(problem{calls}) })
	show(one(), one())
	try(func() { two() })
	try(func() { two() })

	var holder struct{ current atomic.Pointer[person] }
	show(holder.current.Load() == nil)
	holder.current.Store(&person{"counter", 0})
	var group sync.WaitGroup
	for range 8 {
		group.Go(func() {
			for old := holder.current.Load(); !holder.current.CompareAndSwap(old, &person{old.name, old.Age + 1}); {
				old = holder.current.Load()
			}
		})
	}
	group.Wait()
	fmt.Printf("%v %T\n", holder.current.Swap(nil), &holder.current)
}

func types() {
	err := fmt.Errorf("outer: %w", errors.Join(io.EOF, problem{4}))
	show(errors.AsType[problem](err))
	show(errors.AsType[*fs.PathError](err))
	show(errors.AsType[interface {
		error
		Unwrap() []error
	}](err))
	show(reflect.TypeFor[person](), reflect.TypeFor[error](), reflect.TypeFor[list[celsius]]())
	show(reflect.TypeAssert[fmt.Stringer](reflect.ValueOf(celsius(1))))
	show(reflect.TypeAssert[float64](reflect.ValueOf(celsius(1))))
	try(func() { reflect.TypeAssert[string](reflect.ValueOf(person{}).Field(0)) })
	show(rand.N(time.Nanosecond), rand.N[uint8](9) < 9)
	try(func() { rand.N(0) })
}

func identities() {
	var a, b unique.Handle[person] = unique.Make(person{"a", 1}), unique.Make(person{"a", 1})
	fmt.Printf("%v %v %v %T\n", a == b, a == unique.Make(person{}), a.Value(), a)
	seed := maphash.MakeSeed()
	var x, y maphash.Hash
	y.SetSeed(x.Seed())
	maphash.WriteComparable(&x, a.Value())
	maphash.WriteComparable(&y, b.Value())
	show(x.Sum64() == y.Sum64(), maphash.Comparable(seed, a) == maphash.Comparable(seed, b), maphash.Comparable(seed, 1) == maphash.Comparable(seed, 2))

	cleaned := make(chan string, 1)
	pointer := watch(cleaned)
	for range 200 {
		runtime.GC()
		select {
		case name := <-cleaned:
			show(name, pointer.Value() == nil)
			return
		case <-time.After(10 * time.Millisecond):
		}
	}
	show("never collected")
}

func watch(cleaned chan<- string) weak.Pointer[person] {
	p := &person{name: "watched"}
	pointer := weak.Make(p)
	show(pointer.Value() == p, pointer == weak.Make(p))
	runtime.AddCleanup(p, send, message{cleaned, p.name})
	return pointer
}

type message struct {
	to   chan<- string
	text string
}

func send(m message) { m.to <- m.text }

func databases() {
	var temperature sql.Null[celsius]
	show(temperature.Value())
	show(temperature.Scan("21.5"))
	show(temperature.Value())
	show(temperature.Scan("warm"))
	var who sql.Null[person]
	show(who.Scan(7))
	fmt.Printf("%+v %T\n", who, who)
	show(who.Scan(nil))
	show(who)
}

func keys() {
	secret, salt := []byte("secret"), []byte("salt")
	show(hkdf.Extract(sha256.New, secret, salt))
	show(hkdf.Expand(sha3.New256, secret, "info", 4))
	show(hkdf.Key(sha256.New, secret, salt, "info", 4))
	show(pbkdf2.Key(sha256.New, "password", salt, 2, 4))
}
