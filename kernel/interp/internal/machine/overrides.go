package machine

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"reflect"
	"strings"
	"sync"
	"time"
	"unsafe"

	"github.com/gonabla/gonabla/internal/version"
	"github.com/gonabla/gonabla/kernel/interp/internal/rtype"
)

// overrides holds, by full name, what cells call in place of the compiled functions
// that would end the process or wait through an interrupt.
var overrides = sync.OnceValue(func() map[string]any {
	all := map[string]any{
		"os.Exit":                          exit,
		"syscall.Exit":                     exit,
		"flag.Parse":                       func() { _ = ParseFlags(flag.CommandLine, os.Args[1:]) },
		"(*flag.FlagSet).Parse":            ParseFlags,
		"(*sync.Once).Do":                  doOnce,
		"(*sync.WaitGroup).Go":             goInGroup,
		"runtime/pprof.Do":                 doLabelled,
		"runtime/pprof.SetGoroutineLabels": setGoroutineLabels,
		"time.AfterFunc": func(d time.Duration, f func()) *time.Timer {
			return time.AfterFunc(d, func() { runThread(f, nil) })
		},
		"context.AfterFunc": func(ctx context.Context, f func()) func() bool {
			return context.AfterFunc(ctx, func() { runThread(f, nil) })
		},
	}
	for _, family := range []map[string]any{
		waitOverrides(), growthOverrides(), mapOverrides(), finalizerOverrides(), sortOverrides(), stdinOverrides(),
		printOverrides(), logOverrides(), slogOverrides(), encoderOverrides(), callerOverrides(), testingOverrides(), substitutes(),
	} {
		maps.Copy(all, family)
	}
	return all
})

// genericsPrefix starts the full names of the compiled helpers of the standard library's generic functions.
const genericsPrefix = version.Module + "/kernel/interp/internal/bindings/generic/compiled."

// Override returns what cells call in place of a compiled function, given its
// full name, or nil.
func Override(name string) any { return overrides()[name] }

// OverridableMethod returns a helper that gives method i of a method table or, if
// the table's type has one, its override. It returns nil if no method with that
// name and number of parameters, the receiver included, has an override.
func OverridableMethod(name string, parameters, i int) func(table unsafe.Pointer) unsafe.Pointer {
	type typeName struct{ path, name string }
	byReceiver := map[typeName]unsafe.Pointer{}
	for fullName, override := range overrides() {
		function := reflect.ValueOf(override)
		receiver, ok := strings.CutSuffix(fullName, ")."+name)
		if ok && function.Type().NumIn() == parameters {
			dot := strings.LastIndex(receiver, ".")
			byReceiver[typeName{strings.TrimPrefix(receiver[:dot], "(*"), receiver[dot+1:]}] = rtype.FuncPointer(function)
		}
	}
	if len(byReceiver) == 0 {
		return nil
	}
	var byTable sync.Map
	return func(table unsafe.Pointer) unsafe.Pointer {
		if known, ok := byTable.Load(notNil(table)); ok {
			return known.(unsafe.Pointer)
		}
		method := TableMethod(table, i)
		if t := rtype.Concrete(table); t.Kind() == reflect.Pointer {
			method = cmp.Or(byReceiver[typeName{t.Elem().PkgPath(), t.Elem().Name()}], method)
		}
		byTable.Store(table, method)
		return method
	}
}

func exit(code int) {
	abort(&Failure{Kind: Exited, Message: fmt.Sprintf("os.Exit(%d) ended the cell", code), ExitCode: code})
}

// ParseFlags is FlagSet.Parse, where ExitOnError ends only the cell.
func ParseFlags(set *flag.FlagSet, arguments []string) error {
	if set.ErrorHandling() != flag.ExitOnError {
		return set.Parse(arguments)
	}
	set.Init(set.Name(), flag.ContinueOnError)
	defer set.Init(set.Name(), flag.ExitOnError)
	if err := set.Parse(arguments); err != nil {
		failure := &Failure{Kind: Exited, Message: "flag.ExitOnError ended the cell: " + err.Error(), ExitCode: 2}
		if errors.Is(err, flag.ErrHelp) {
			failure.ExitCode = 0
		}
		abort(failure)
	}
	return nil
}

// goInGroup is WaitGroup.Go. Its Done panics if f has called Done too.
func goInGroup(group *sync.WaitGroup, f func()) {
	group.Add(1)
	go func() {
		defer runThread(group.Done, nil)
		runThread(f, nil)
	}()
}
