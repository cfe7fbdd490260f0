package generic_test

import (
	"crypto/hkdf"
	"crypto/pbkdf2"
	"crypto/sha256"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"hash"
	"hash/maphash"
	"io"
	"io/fs"
	"math/rand/v2"
	"net"
	"reflect"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"
	"unique"
	"unsafe"
	"weak"

	ouratomic "github.com/gonabla/gonabla/kernel/interp/internal/bindings/generic/atomic"
	ourerrors "github.com/gonabla/gonabla/kernel/interp/internal/bindings/generic/errors"
	ourhkdf "github.com/gonabla/gonabla/kernel/interp/internal/bindings/generic/hkdf"
	ourmaphash "github.com/gonabla/gonabla/kernel/interp/internal/bindings/generic/maphash"
	ourpbkdf2 "github.com/gonabla/gonabla/kernel/interp/internal/bindings/generic/pbkdf2"
	ourrand "github.com/gonabla/gonabla/kernel/interp/internal/bindings/generic/rand"
	ourreflect "github.com/gonabla/gonabla/kernel/interp/internal/bindings/generic/reflect"
	ourruntime "github.com/gonabla/gonabla/kernel/interp/internal/bindings/generic/runtime"
	oursql "github.com/gonabla/gonabla/kernel/interp/internal/bindings/generic/sql"
	oursync "github.com/gonabla/gonabla/kernel/interp/internal/bindings/generic/sync"
	ourunique "github.com/gonabla/gonabla/kernel/interp/internal/bindings/generic/unique"
	ourweak "github.com/gonabla/gonabla/kernel/interp/internal/bindings/generic/weak"
)

func TestOnce(t *testing.T) {
	twice := func(one func(func() int) func() int, two func(func() (int, int)) func() (int, int)) any {
		return func(n int) (log string) {
			calls := 0
			f := func() int { calls++; return 60 / n }
			first, second := one(f), two(func() (int, int) { return f(), calls })
			for range 2 {
				log += outcome(func() string { return fmt.Sprint(first()) }) + outcome(func() string { return fmt.Sprint(second()) })
			}
			return fmt.Sprint(log, calls)
		}
	}
	compare(t, twice(oursync.OnceValue, oursync.OnceValues), twice(sync.OnceValue, sync.OnceValues))
}

type atomicInt interface {
	Load() *int
	Store(*int)
	Swap(*int) *int
	CompareAndSwap(old, new *int) bool
}

func TestAtomicPointer(t *testing.T) {
	pointers := []*int{nil, new(1), new(2)}
	use := func(p atomicInt) any {
		return func(a, b, c, d uint8) string {
			before := p.Load()
			p.Store(pointers[a%3])
			return fmt.Sprint(before, p.Swap(pointers[b%3]), p.CompareAndSwap(pointers[c%3], pointers[d%3]), p.Load())
		}
	}
	compare(t, use(new(ouratomic.Pointer[int])), use(new(atomic.Pointer[int])))
}

func TestTypesHaveTheSizeOfTheRealOnes(t *testing.T) {
	got := [...]uintptr{unsafe.Sizeof(ouratomic.Pointer[int]{}), unsafe.Sizeof(ourweak.Pointer[int]{}), unsafe.Sizeof(ourunique.Handle[int]{})}
	want := [...]uintptr{unsafe.Sizeof(atomic.Pointer[int]{}), unsafe.Sizeof(weak.Pointer[int]{}), unsafe.Sizeof(unique.Handle[int]{})}
	if got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}

// A disguise writes to the target of As, whether or not it then matches.
type disguise bool

func (disguise) Error() string { return "disguise" }

func (d disguise) As(target any) bool {
	p, ok := target.(**fs.PathError)
	if ok {
		*p = &fs.PathError{Op: "disguised", Err: io.EOF}
	}
	return ok && bool(d)
}

func TestAsType(t *testing.T) {
	leaves := []error{nil, io.EOF, &fs.PathError{Op: "open", Err: io.EOF}, &net.DNSError{Err: "dns"}, disguise(true), disguise(false)}
	tree := func(a, b uint8) error {
		if a == 0 {
			return leaves[b%6]
		}
		return errors.Join(fmt.Errorf("wrapped: %w", leaves[a%6]), leaves[b%6])
	}
	compare(t, func(a, b uint8) string { return fmt.Sprint(ourerrors.AsType[*fs.PathError](tree(a, b))) },
		func(a, b uint8) string { return fmt.Sprint(errors.AsType[*fs.PathError](tree(a, b))) })
	compare(t, func(a, b uint8) string { return fmt.Sprint(ourerrors.AsType[net.Error](tree(a, b))) },
		func(a, b uint8) string { return fmt.Sprint(errors.AsType[net.Error](tree(a, b))) })
}

func TestReflect(t *testing.T) {
	compareReflect[int](t)
	compareReflect[any](t)
	compareReflect[fmt.Stringer](t)
}

func compareReflect[T any](t *testing.T) {
	if got, want := ourreflect.TypeFor[T](), reflect.TypeFor[T](); got != want {
		t.Errorf("got %v, want %v", got, want)
	}
	for _, v := range []reflect.Value{
		{}, reflect.ValueOf(1), reflect.ValueOf(time.Second), reflect.ValueOf(new(any)).Elem(),
		reflect.ValueOf([]any{2}).Index(0), reflect.ValueOf(struct{ hidden int }{}).Field(0),
	} {
		got := outcome(func() string { return fmt.Sprint(ourreflect.TypeAssert[T](v)) })
		if want := outcome(func() string { return fmt.Sprint(reflect.TypeAssert[T](v)) }); got != want {
			t.Errorf("%v: got %s, want %s", v, got, want)
		}
	}
}

func TestRandN(t *testing.T) {
	values := func(draw func(int8) int8) any {
		return func(n int8) map[int8]bool {
			seen := map[int8]bool{}
			for range 300 { // misses one of five values once in 1e28 times
				seen[draw(n)] = true
			}
			return seen
		}
	}
	compare(t, values(ourrand.N), values(rand.N))
}

func TestUnique(t *testing.T) {
	compare(t, func(a, b any) (bool, any) { return ourunique.Make(a) == ourunique.Make(b), ourunique.Make(a).Value() },
		func(a, b any) (bool, any) { return unique.Make(a) == unique.Make(b), unique.Make(a).Value() })
	compare(t, func() int { return ourunique.Handle[int]{}.Value() }, func() int { return unique.Handle[int]{}.Value() })
}

func TestMaphash(t *testing.T) {
	seed := maphash.MakeSeed()
	collide := func(sum func(maphash.Seed, any) uint64, write func(*maphash.Hash, any)) any {
		return func(a, b any) (bool, bool) {
			var x, y maphash.Hash
			x.SetSeed(seed)
			y.SetSeed(seed)
			write(&x, a)
			write(&y, b)
			return sum(seed, a) == sum(seed, b), x.Sum64() == y.Sum64()
		}
	}
	compare(t, collide(ourmaphash.Comparable, ourmaphash.WriteComparable), collide(maphash.Comparable, maphash.WriteComparable))
}

func TestWeakPointersAndCleanups(t *testing.T) {
	object, cleaned := new(record), make(chan string, 2)
	pointer := ourweak.Make(object)
	ourruntime.AddCleanup(object, func(s string) { cleaned <- s }, "stopped").Stop()
	ourruntime.AddCleanup(object, func(s string) { cleaned <- s }, "kept")
	runtime.GC()
	if pointer.Value() != object || pointer != ourweak.Make(object) || ourweak.Make[int](nil) != (ourweak.Pointer[int]{}) {
		t.Error("a weak pointer lost its identity")
	}
	runtime.GC()
	if got := <-cleaned; got != "kept" || pointer.Value() != nil {
		t.Errorf("after collection: cleanup %q, pointer %v", got, pointer.Value())
	}
	for _, p := range []*int{nil, new(int)} {
		compare(t, func() { ourruntime.AddCleanup(p, func(*int) {}, p) }, func() { runtime.AddCleanup(p, func(*int) {}, p) })
	}
}

func TestNull(t *testing.T) {
	compareNull[int8](t)
	compareNull[string](t)
	compareNull[any](t)
	compareNull[sql.NullFloat64](t)
}

func compareNull[T any](t *testing.T) {
	use := func(n interface {
		sql.Scanner
		driver.Valuer
	}) any {
		return func(value any) string { return fmt.Sprint(n.Scan(value), n) + fmt.Sprint(n.Value()) }
	}
	compare(t, use(new(oursql.Null[T])), use(new(sql.Null[T])))
}

func TestKeyDerivation(t *testing.T) {
	type (
		newHash = func() hash.Hash
		bytes   = []byte
	)
	derive := func(
		expand func(newHash, bytes, string, int) (bytes, error),
		extract func(newHash, bytes, bytes) (bytes, error),
		key func(newHash, bytes, bytes, string, int) (bytes, error),
		password func(newHash, string, bytes, int, int) (bytes, error),
	) any {
		return func(secret, salt bytes, text string, rounds int, length uint8) string {
			return fmt.Sprint(expand(sha256.New, secret, text, int(length))) + fmt.Sprint(extract(sha256.New, secret, salt)) +
				fmt.Sprint(key(sha256.New, secret, salt, text, int(length))) + fmt.Sprint(password(sha256.New, text, salt, rounds, int(length)))
		}
	}
	compare(t, derive(ourhkdf.Expand, ourhkdf.Extract, ourhkdf.Key, ourpbkdf2.Key), derive(hkdf.Expand, hkdf.Extract, hkdf.Key, pbkdf2.Key))
}
