package machine

import (
	"fmt"
	"log"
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
	return nil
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
