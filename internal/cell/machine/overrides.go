package machine

import (
	"bytes"
	"context"
	"fmt"
	"log"
	"math/bits"
	"math/rand/v2"
	"strings"
	"sync"
	"time"

	"github.com/gonabla/gonabla/internal/scope"
)

// Override returns what cells call in place of a compiled function, given its
// full name, or nil. These would end the process, or wait through an interrupt.
func Override(name string) any {
	switch name {
	case "os.Exit", "syscall.Exit":
		return func(code int) {
			abort(&Failure{Kind: Exited, Message: fmt.Sprintf("os.Exit(%d) ended the cell", code), ExitCode: code})
		}
	case "log.Fatal":
		return func(v ...any) { fatal(log.Default(), fmt.Sprint(v...)) }
	case "log.Fatalf":
		return func(format string, v ...any) { fatal(log.Default(), fmt.Sprintf(format, v...)) }
	case "log.Fatalln":
		return func(v ...any) { fatal(log.Default(), fmt.Sprintln(v...)) }
	case "(*log.Logger).Fatal":
		return func(l *log.Logger, v ...any) { fatal(l, fmt.Sprint(v...)) }
	case "(*log.Logger).Fatalf":
		return func(l *log.Logger, format string, v ...any) { fatal(l, fmt.Sprintf(format, v...)) }
	case "(*log.Logger).Fatalln":
		return func(l *log.Logger, v ...any) { fatal(l, fmt.Sprintln(v...)) }
	case "strings.Repeat":
		return func(s string, count int) string { return strings.Repeat(s, fitting(name, count, len(s))) }
	case "bytes.Repeat":
		return func(b []byte, count int) []byte { return bytes.Repeat(b, fitting(name, count, len(b))) }
	case "(*strings.Builder).Grow":
		return func(b *strings.Builder, n int) { b.Grow(fitting(name, n, 1)) }
	case "(*bytes.Buffer).Grow":
		return func(b *bytes.Buffer, n int) { b.Grow(fitting(name, n, 1)) }
	case "math/rand/v2.Perm":
		return func(n int) []int { return rand.Perm(fitting(name, n, bits.UintSize/8)) }
	case "(*sync.WaitGroup).Go":
		return goInGroup
	case "time.AfterFunc":
		return func(d time.Duration, f func()) *time.Timer { return time.AfterFunc(d, func() { runThread(f, nil) }) }
	case "context.AfterFunc":
		return func(ctx context.Context, f func()) func() bool {
			return context.AfterFunc(ctx, func() { runThread(f, nil) })
		}
	case "time.Sleep":
		return sleep
	case "(*sync.WaitGroup).Wait":
		return func(group *sync.WaitGroup) { block(group.Wait, func() {}) }
	case "(*sync.Mutex).Lock":
		return func(m *sync.Mutex) { lock(m.TryLock, m.Lock, m.Unlock) }
	case "(*sync.RWMutex).Lock":
		return func(m *sync.RWMutex) { lock(m.TryLock, m.Lock, m.Unlock) }
	case "(*sync.RWMutex).RLock":
		return func(m *sync.RWMutex) { lock(m.TryRLock, m.RLock, m.RUnlock) }
	case "(*sync.Mutex).Unlock":
		return func(m *sync.Mutex) { unlock(m.TryLock, m.Unlock, m.Unlock) }
	case "(*sync.RWMutex).Unlock":
		return func(m *sync.RWMutex) { unlock(m.TryRLock, m.RUnlock, m.Unlock) }
	case "(*sync.RWMutex).RUnlock":
		return func(m *sync.RWMutex) { unlock(m.TryLock, m.Unlock, m.RUnlock) }
	}
	return overridePrinting(name)
}

// fitting returns a count of elements, and panics if they could never fit in memory.
func fitting(function string, count, size int) int {
	if count > 0 && exceedsMemory(count, uintptr(size)) {
		panic(runtimeError(function + ": the result would be larger than the machine's memory"))
	}
	return count
}

// goInGroup is WaitGroup.Go. Its Done panics if f has called Done too.
func goInGroup(group *sync.WaitGroup, f func()) {
	group.Add(1)
	go func() {
		defer runThread(group.Done, nil)
		runThread(f, nil)
	}()
}

func fatal(logger *log.Logger, message string) {
	logger.Print(message)
	abort(&Failure{Kind: Exited, Message: "log.Fatal ended the cell: " + strings.TrimSpace(message), ExitCode: 1})
}

func sleep(duration time.Duration) {
	timer := time.NewTimer(duration)
	defer timer.Stop()
	select {
	case <-timer.C:
	case <-scope.Current().Task.Done():
		scope.Exit()
	}
}

// block waits in another goroutine, so that an interrupt can end this one. If
// it does, undo is called once the wait is over.
func block(wait, undo func()) {
	task := scope.Current().Task
	over := make(chan any)
	go func() {
		defer func() {
			misuse := recover()
			select {
			case over <- misuse:
			case <-task.Done():
				if misuse == nil {
					undo()
				}
			}
		}()
		wait()
	}()
	select {
	case misuse := <-over:
		if misuse != nil {
			panic(misuse)
		}
	case <-task.Done():
		scope.Exit()
	}
}

func lock(try func() bool, acquire, release func()) {
	if !try() {
		block(acquire, release)
	}
}

// unlock releases a lock, unless probe can take it, which shows that it is not held.
func unlock(probe func() bool, undoProbe, release func()) {
	if probe() {
		undoProbe()
		abort(&Failure{Kind: Panicked, Message: "sync: unlock of unlocked mutex"})
	}
	release()
}
