package machine

import (
	"fmt"
	"io"
	"log"
	"reflect"
	"slices"
	"strings"

	"github.com/gonabla/gonabla/internal/display"
	"github.com/gonabla/gonabla/internal/version"
	"github.com/gonabla/gonabla/kernel/interp/internal/typemap"
	"github.com/gonabla/gonabla/viz"
)

// How fmt reads an operand depends on its verb.
var (
	formatter = reflect.TypeFor[fmt.Formatter]()

	asText     = &traversal{methods: []reflect.Type{formatter, reflect.TypeFor[error](), reflect.TypeFor[fmt.Stringer]()}}
	asGoSyntax = &traversal{methods: []reflect.Type{formatter, reflect.TypeFor[fmt.GoStringer]()}}
	asNumbers  = &traversal{methods: []reflect.Type{formatter}}
	asBadVerb  = &traversal{}
)

func printOverrides() map[string]any {
	return map[string]any{
		"fmt.Print":   func(v ...any) (int, error) { return fmt.Fprint(display.Stdout(), printable(v)...) },
		"fmt.Println": func(v ...any) (int, error) { return fmt.Fprintln(display.Stdout(), printable(v)...) },
		"fmt.Printf": func(format string, v ...any) (int, error) {
			return fmt.Fprintf(display.Stdout(), format, formattable(format, v)...)
		},
		"fmt.Sprint":   sprint,
		"fmt.Sprintln": sprintln,
		"fmt.Sprintf":  sprintf,
		"fmt.Fprint":   func(w io.Writer, v ...any) (int, error) { return fmt.Fprint(boundedWriter(w), printable(v)...) },
		"fmt.Fprintln": func(w io.Writer, v ...any) (int, error) { return fmt.Fprintln(boundedWriter(w), printable(v)...) },
		"fmt.Fprintf": func(w io.Writer, format string, v ...any) (int, error) {
			return fmt.Fprintf(boundedWriter(w), format, formattable(format, v)...)
		},
		"fmt.Append":   func(b []byte, v ...any) []byte { return fmt.Append(b, printable(v)...) },
		"fmt.Appendln": func(b []byte, v ...any) []byte { return fmt.Appendln(b, printable(v)...) },
		"fmt.Appendf": func(b []byte, format string, v ...any) []byte {
			return fmt.Appendf(b, format, formattable(format, v)...)
		},
		"fmt.Errorf": func(format string, v ...any) error {
			if !wrapsPlainly(format, v) {
				v = formattable(format, v)
			}
			return fmt.Errorf(format, v...)
		},

		version.Module + "/viz.Show": func(v any) { viz.Show(Displayable(v)) },
	}
}

func sprint(v ...any) string                 { return fmt.Sprint(printable(v)...) }
func sprintln(v ...any) string               { return fmt.Sprintln(printable(v)...) }
func sprintf(format string, v ...any) string { return fmt.Sprintf(format, formattable(format, v)...) }

// logOverrides covers Print, Panic and Fatal, each in three forms, for the standard logger and any other.
func logOverrides() map[string]any {
	overrides := map[string]any{}
	for name, output := range map[string]func(l *log.Logger, message func() string){
		"Print": func(l *log.Logger, message func() string) {
			if l.Writer() != io.Discard { // for which log formats nothing
				l.Print(message())
			}
		},
		"Panic": func(l *log.Logger, message func() string) { l.Panic(message()) },
		"Fatal": func(l *log.Logger, message func() string) { fatal(l, message()) },
	} {
		plain := func(l *log.Logger, v ...any) { output(l, func() string { return sprint(v...) }) }
		line := func(l *log.Logger, v ...any) { output(l, func() string { return sprintln(v...) }) }
		formatted := func(l *log.Logger, format string, v ...any) {
			output(l, func() string { return sprintf(format, v...) })
		}
		overrides["(*log.Logger)."+name] = plain
		overrides["(*log.Logger)."+name+"ln"] = line
		overrides["(*log.Logger)."+name+"f"] = formatted
		overrides["log."+name] = func(v ...any) { plain(log.Default(), v...) }
		overrides["log."+name+"ln"] = func(v ...any) { line(log.Default(), v...) }
		overrides["log."+name+"f"] = func(format string, v ...any) { formatted(log.Default(), format, v...) }
	}
	return overrides
}

func fatal(logger *log.Logger, message string) {
	logger.Print(message)
	abort(&Failure{Kind: Exited, Message: "log.Fatal ended the cell: " + strings.TrimSpace(message), ExitCode: 1})
}

// Displayable returns what to show in place of a cell's result or a panic's value.
func Displayable(value any) any {
	snapshot, ok := asText.snapshot(value)
	if !ok {
		return fmt.Sprintf("a %T that contains itself", value)
	}
	// A renderer may know a pointer to a compiled type, such as a figure, by its address.
	if t := reflect.TypeOf(value); t != nil && t.Kind() == reflect.Pointer && t.Elem().PkgPath() != "" && t.Elem().PkgPath() != typemap.CellPackage {
		return value
	}
	return snapshot
}

// printed returns a snapshot of an operand of fmt, and panics if printing it would never end.
func (t *traversal) printed(value any) any {
	if reflected, ok := value.(reflect.Value); ok && reflected.IsValid() && reflected.CanInterface() && mayHoldMapOrCycle(reflected.Type()) {
		if reflected.Kind() != reflect.Interface { // fmt prints what it holds
			return reflect.ValueOf(t.printed(reflected.Interface()))
		}
	}
	snapshot, ok := t.snapshot(value)
	if !ok {
		panic(runtimeError(fmt.Sprintf("cannot print a %T that contains itself", value)))
	}
	return snapshot
}

func needsSnapshot(value any) bool {
	_, isFormatter := value.(fmt.Formatter)
	t := reflect.TypeOf(value)
	return t != nil && (!isFormatter && mayHoldMapOrCycle(t) || typemap.Latest(t) != t)
}

// areBasic is the quick way past the snapshots, for the commonest operands.
func areBasic(values []any) bool {
	for _, value := range values {
		switch value.(type) {
		case string, int, float64, bool, float32, int64, int32, uint8:
		default:
			return false
		}
	}
	return true
}

// wrapsPlainly is areBasic for the usual Errorf("...: %w", ..., err), where fmt only asks err for its message.
func wrapsPlainly(format string, values []any) bool {
	last := len(values) - 1
	if last < 0 || !strings.HasSuffix(format, "%w") || !areBasic(values[:last]) {
		return false
	}
	_, isError := values[last].(error)
	verbsAreInOrder := strings.Count(format, "%") == len(values) && !strings.Contains(format, "%%") && !strings.ContainsAny(format, "[*")
	return isError && verbsAreInOrder && typemap.Latest(reflect.TypeOf(values[last])) == reflect.TypeOf(values[last])
}

// printable returns snapshots of the operands of Print.
func printable(values []any) []any {
	if areBasic(values) {
		return values
	}
	if values = withOwnAddresses(values); !slices.ContainsFunc(values, needsSnapshot) {
		return values
	}
	snapshots := make([]any, len(values))
	for i, value := range values {
		snapshots[i] = asText.printed(value)
	}
	return snapshots
}

// formattable returns snapshots of the operands of Printf. It learns their verbs from
// fmt itself, by formatting a probe in place of each.
func formattable(format string, values []any) []any {
	if areBasic(values) {
		return values
	}
	if values = withOwnAddresses(values); !slices.ContainsFunc(values, needsSnapshot) {
		return values
	}
	snapshots := make([]any, len(values))
	for i := range values {
		snapshots[i] = new(verbProbe)
	}
	text := fmt.Errorf(format, snapshots...).Error()
	for i, value := range values {
		probe := snapshots[i].(*verbProbe)
		snapshots[i] = value
		if !needsSnapshot(value) {
			continue
		}
		// For %p, fmt calls no method and prints the probe's address.
		keepsAddress := strings.Contains(format, "p") && strings.Contains(text, fmt.Sprintf("%#p", probe))
		if kind := reflect.TypeOf(value).Kind(); keepsAddress && (kind == reflect.Struct || kind == reflect.Array) {
			keepsAddress, probe.traversals = false, append(probe.traversals, asBadVerb)
		}
		for _, t := range probe.traversals {
			if snapshot := t.printed(snapshots[i]); !keepsAddress {
				snapshots[i] = snapshot
			}
		}
	}
	return snapshots
}

// A verbProbe notes how fmt would read an operand. It is an error, so that %w takes it.
type verbProbe struct{ traversals []*traversal }

func (*verbProbe) Error() string { return "" }

func (p *verbProbe) Format(state fmt.State, verb rune) {
	t := asNumbers
	if verb == 'v' && state.Flag('#') {
		t = asGoSyntax
	} else if strings.ContainsRune("vsxXq", verb) {
		t = asText
	}
	p.traversals = append(p.traversals, t)
}
