package main

import (
	"cmp"
	"fmt"
	"iter"
	"reflect"
	"slices"
	"strconv"
)

type List[E any] []E

func (l List[E]) Map[R any](f func(E) R) (out List[R]) {
	for _, e := range l {
		out = append(out, f(e))
	}
	return out
}

func (l List[E]) Fold[A any](a A, f func(A, E) A) A {
	if len(l) == 0 {
		return a
	}
	return l[1:].Fold(f(a, l[0]), f)
}

func (l *List[E]) SortBy[K cmp.Ordered](key func(E) K) {
	slices.SortFunc(*l, func(a, b E) int { return cmp.Compare(key(a), key(b)) })
}

func (l List[E]) Zip[F any](other List[F]) iter.Seq2[E, F] {
	return func(yield func(E, F) bool) {
		for i := range min(len(l), len(other)) {
			if !yield(l[i], other[i]) {
				return
			}
		}
	}
}

func (l List[E]) Len() int { return len(l) }

type Store struct{ values map[string]any }

func (s *Store) Put[T any](key string, values ...T) { s.values[key] = values[0] }

func (s Store) Get[T any](key string) (T, bool) {
	value, ok := s.values[key].(T)
	return value, ok
}

func (s Store) Wrap[T any](value T) any {
	type box struct{ Value T }
	return box{value}
}

func (s Store) String() string { return fmt.Sprint(len(s.values), " values") }

type Named struct {
	*Store
	List[int]
}

func lengths[E any](l List[E]) List[int] { return l.Map(func(e E) int { return len(fmt.Sprint(e)) }) }

func main() {
	numbers := List[int]{30, 1, 200}
	fmt.Printf("%#v\n", numbers.Map(strconv.Itoa).Map(func(s string) []byte { return []byte(s) }))
	fmt.Println(numbers.Fold("", func(a string, e int) string { return a + strconv.Itoa(e) }), lengths(numbers))
	numbers.SortBy(func(e int) float64 { return -float64(e) })
	for n, s := range numbers.Zip(List[string]{"a", "b"}) {
		fmt.Println(n, s)
	}

	value, expression := numbers.Map[string], List[int].Map[bool]
	var inferred func(func(int) int) List[int] = numbers.Map
	numbers = nil
	fmt.Println(value(strconv.Itoa), expression(List[int]{1, 2}, func(e int) bool { return e > 1 }), inferred(func(e int) int { return -e }))

	store := &Store{map[string]any{}}
	named := Named{store, List[int]{4}}
	named.Put("n", 1.5, 2)
	(*Store).Put[string](store, "s", "text")
	fmt.Println(named.Get[float64]("n"))
	fmt.Println(Named.Get[int](named, "s"))
	fmt.Println(named.Map(strconv.Itoa), named.Wrap(1) == store.Wrap(1), store.Wrap(1) == store.Wrap(int8(1)))

	// Generic methods are in no method set at run time.
	fmt.Println(reflect.TypeOf(named).NumMethod(), reflect.TypeOf(store).NumMethod(), reflect.TypeOf(numbers).Method(0).Name, store)
	_, gets := any(store).(interface{ Get(string) (int, bool) })
	fmt.Println(gets)

	done := make(chan bool)
	go List[bool]{true}.Map(func(b bool) int { done <- b; return 0 })
	fmt.Println(<-done)
	defer List[int]{7}.Map(func(e int) error { _, err := fmt.Println("deferred", e, recover()); return err })
}
