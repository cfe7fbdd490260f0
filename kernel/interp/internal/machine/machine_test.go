package machine

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
	"unsafe"

	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/kernel/interp/internal/rtype"
	"github.com/gonabla/gonabla/kernel/interp/internal/syntax"
)

var plainFunction = reflect.TypeFor[func()]()

// newCode stands in for package lower and yaegi. The code's body is compiled Go, said to be at a line.
func newCode(name string, line int, body func(frame unsafe.Pointer)) *Code {
	made := reflect.MakeFunc(plainFunction, func([]reflect.Value) []reflect.Value {
		frame := currentThread().top
		frame.interpreted.line = &line
		body(unsafe.Pointer(frame))
		return nil
	})
	return &Code{Name: name, Source: &syntax.Source{Name: "cell"}, Signature: SignatureOf(plainFunction), Compile: func() (reflect.Value, error) { return made, nil }}
}

func function(name string, line int, body func(frame unsafe.Pointer)) func() {
	return newCode(name, line, body).Value().Interface().(func())
}

// deferIn is the statement defer f().
func deferIn(frame unsafe.Pointer, f func()) {
	helper := Defer(reflect.TypeFor[func(frame, f unsafe.Pointer)](), SignatureOf(plainFunction)).Interface().(func(frame, f unsafe.Pointer))
	helper(frame, rtype.FuncPointer(reflect.ValueOf(f)))
}

// runCell runs body as the engine does, and returns how it failed, or nil.
func runCell(task *scope.Task, body func(frame unsafe.Pointer)) (failure *Failure) {
	Supervise(func(*Failure) {})
	var cell sync.WaitGroup
	cell.Go(func() {
		scope.Set(scope.State{Task: task})
		Run(function("", 1, body), func(f *Failure) { failure = f })
	})
	cell.Wait()
	return failure
}

func override[F any](name string) F { return Override(name).(F) }

func TestPanicRunsDeferredCallsAndKeepsItsTraceback(t *testing.T) {
	var order []int
	inner := function("inner", 7, func(frame unsafe.Pointer) {
		deferIn(frame, func() { order = append(order, 2) })
		deferIn(frame, func() { order = append(order, 1) })
		Panic(rtype.Split(errors.New("broken")))
	})
	failure := runCell(nil, func(frame unsafe.Pointer) {
		deferIn(frame, func() { order = append(order, 3) })
		function("outer", 4, func(unsafe.Pointer) { inner() })()
	})
	var trace []string
	for _, location := range failure.Trace {
		trace = append(trace, fmt.Sprint(location.Function, ":", location.Line))
	}
	if got := fmt.Sprint(order, trace, failure.Message); got != "[1 2 3] [inner:7 outer:4 :1]broken" || failure.Kind != Panicked {
		t.Error("got", got, failure.Kind)
	}
}

func TestOnlyTheDeferredFunctionRecovers(t *testing.T) {
	var recovered []any
	recoverer := func(frame unsafe.Pointer) { recovered = append(recovered, Recover(frame).Any()) }
	failure := runCell(nil, func(frame unsafe.Pointer) {
		deferIn(frame, function("deferred", 2, func(frame unsafe.Pointer) {
			function("helper", 3, recoverer)()
			recoverer(frame)
			recoverer(frame)
		}))
		panic("once")
	})
	if failure != nil || !slices.Equal(recovered, []any{nil, "once", nil}) {
		t.Errorf("recovered %v, and failed with %v", recovered, failure)
	}
}

func TestExitSkipsDeferredCalls(t *testing.T) {
	failure := runCell(nil, func(frame unsafe.Pointer) {
		deferIn(frame, func() { t.Error("a deferred call ran") })
		override[func(int)]("os.Exit")(3)
	})
	if failure == nil || failure.Kind != Exited || failure.ExitCode != 3 {
		t.Errorf("got %+v", failure)
	}
}

func TestInterruptEndsAWaitAndRunsDeferredCalls(t *testing.T) {
	var held sync.Mutex
	held.Lock()
	defer held.Unlock()
	receive := Channel{reflect.TypeFor[chan int]()}.Receive(reflect.TypeFor[func(unsafe.Pointer) int]()).Interface().(func(unsafe.Pointer) int)
	for name, wait := range map[string]func(){
		"sleep":   func() { override[func(time.Duration)]("time.Sleep")(time.Hour) },
		"lock":    func() { override[func(*sync.Mutex)]("(*sync.Mutex).Lock")(&held) },
		"receive": func() { receive(nil) },
	} {
		task, cleanedUp := scope.NewTask(), false
		failure := runCell(task, func(frame unsafe.Pointer) {
			deferIn(frame, function("cleanup", 2, func(unsafe.Pointer) { cleanedUp = true }))
			go task.Cancel()
			wait()
		})
		if failure == nil || failure.Kind != Goexit || !cleanedUp {
			t.Errorf("%s gave %+v, and cleaned up: %v", name, failure, cleanedUp)
		}
	}
}

func TestSlotRedirectsCallsButNotCopies(t *testing.T) {
	var calls []string
	version := func(name string) *Code { return newCode(name, 1, func(unsafe.Pointer) { calls = append(calls, name) }) }
	slot := NewSlot(SignatureOf(plainFunction))
	call := slot.Forwarder().Interface().(func())
	slot.SetCode(version("first"))
	copied := rtype.FuncAt(plainFunction, slot.Current()).Interface().(func())
	slot.SetCode(version("second"))
	call()
	copied()
	variable := func() { calls = append(calls, "variable") }
	slot.SetVariable(unsafe.Pointer(&variable))
	call()
	if got := strings.Join(calls, " "); got != "second first variable" {
		t.Error("got", got)
	}
}

func TestSnapshotCopiesOnlyTheMapsThatAreRead(t *testing.T) {
	type holder struct {
		Shown, hidden map[int]int
		Omitted       map[int]int `json:"-"`
	}
	for want, reader := range map[string]*traversal{"0 0 0": asText, "0 1 1": asJSON, "0 1 0": asGob} {
		m := map[int]int{}
		snapshot, _ := reader.snapshot(&holder{m, m, m})
		m[1] = 1
		if h := snapshot.(*holder); fmt.Sprint(len(h.Shown), len(h.hidden), len(h.Omitted)) != want {
			t.Errorf("got %v, want the lengths %s", h, want)
		}
	}
}

func TestSnapshotTellsCyclesFromSharing(t *testing.T) {
	shared, cyclic, prefix := []any{1}, []any{nil}, []any{1, nil}
	cyclic[0], prefix[1] = cyclic, prefix[:1]
	for i, test := range []struct {
		value any
		want  string
	}{
		{[]any{shared, shared}, "[[1] [1]]"},
		{prefix, "[1 [1]]"},
		{cyclic, "a []interface {} that contains itself"},
	} {
		if got := fmt.Sprint(Displayable(test.value)); got != test.want {
			t.Errorf("value %d shows as %s", i, got)
		}
	}
}

func TestRuntimeErrorsHaveGosWords(t *testing.T) {
	for want, fail := range map[string]func(){
		"index out of range [5] with length 3":           func() { FailIndex(5, 3) },
		"index out of range [18446744073709551615]":      func() { FailUnsignedIndex(-1, 3) },
		"slice bounds out of range [:4] with capacity 3": func() { FailSlice(0, 4, 3) },
		"slice bounds out of range [:4] with length 3":   func() { FailSubstring(0, 4, 3) },
		"negative shift amount":                          func() { FailShift(-1) },
		"larger than the machine's memory":               func() { Reserve(1<<62, 8) },
	} {
		if failure := runCell(nil, func(unsafe.Pointer) { fail() }); failure == nil || !strings.Contains(failure.Message, want) {
			t.Errorf("got %+v, want %s", failure, want)
		}
	}
}

func TestLongLinkedListIsNotEncoded(t *testing.T) {
	if testing.Short() {
		t.Skip("it fills a large stack")
	}
	type node struct{ Next *node }
	var list *node
	for range 5_000_000 {
		list = &node{list}
	}
	failure := runCell(nil, func(unsafe.Pointer) { _, _ = override[func(any) ([]byte, error)]("encoding/json.Marshal")(list) })
	if failure == nil || !strings.Contains(failure.Message, "nested more than") {
		t.Errorf("got %+v", failure)
	}
}
