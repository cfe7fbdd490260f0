package modules

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	goversion "go/version"
	"os"
	"os/exec"
	"runtime"
	"strings"

	"github.com/gonabla/gonabla/internal/system/shell"
)

// language is the release of Go that cells have, such as "go1.26", and oldestPatch that as go.mod writes it.
var (
	language    = goversion.Lang(runtime.Version())
	oldestPatch = strings.TrimPrefix(language, "go") + ".0"
)

// ErrNoGo is the error when the go command is missing.
var ErrNoGo = errors.New("that needs the go command, which is not on PATH; get it from https://go.dev/dl, and restart gonabla")

// settings are the go command's own.
type settings struct{ version, flags string }

// knownSettings has them by all that they depend on. Only one import runs at a time.
var knownSettings = map[[3]string]settings{}

func readSettings(ctx context.Context) (settings, error) {
	program, err := exec.LookPath("go")
	if err != nil {
		return settings{}, ErrNoGo
	}
	key := [3]string{program, os.Getenv("GOFLAGS"), os.Getenv("GOTOOLCHAIN")}
	if _, ok := knownSettings[key]; !ok {
		output, err := runGo(ctx, os.TempDir(), []string{"GOWORK=off"}, "env", "GOVERSION", "GOFLAGS")
		if err != nil {
			return settings{}, err
		}
		version, flags, _ := strings.Cut(string(output), "\n")
		knownSettings[key] = settings{strings.TrimSpace(version), strings.TrimSpace(flags)}
	}
	return knownSettings[key], nil
}

// tags returns the build tags: those that choose portable code, and the user's.
func (s settings) tags() []string {
	tags := []string{"purego", "noasm"}
	for flag := range strings.FieldsSeq(s.flags) {
		if list, ok := strings.CutPrefix(strings.TrimLeft(flag, "-"), "tags="); ok {
			tags = append(tags, strings.Split(list, ",")...)
		}
	}
	return tags
}

// run runs the go command in a folder, with a value for GOWORK.
func run(ctx context.Context, folder, workFile string, arguments ...string) ([]byte, error) {
	s, err := readSettings(ctx)
	if err != nil {
		return nil, err
	}
	environment := []string{"GOWORK=" + workFile, "GO111MODULE=on", "CGO_ENABLED=0", "GOOS=" + runtime.GOOS, "GOARCH=" + runtime.GOARCH}
	// Another release would choose files that were written for another standard library.
	if goversion.Lang(s.version) != language {
		toolchain, _, _ := strings.Cut(runtime.Version(), "-")
		environment = append(environment, "GOTOOLCHAIN="+toolchain)
	}
	return runGo(ctx, folder, environment, arguments...)
}

func runGo(ctx context.Context, folder string, environment []string, arguments ...string) ([]byte, error) {
	var output bytes.Buffer
	var messages progress
	command := exec.Command("go", arguments...)
	command.Dir, command.Stdout, command.Stderr = folder, &output, &messages
	command.Env = append(command.Environ(), environment...)
	err := shell.Run(command, ctx.Done())
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	if _, ran := errors.AsType[*exec.ExitError](err); ran {
		return nil, errors.New(strings.TrimPrefix(strings.TrimSpace(messages.others+messages.partial), "go: "))
	}
	return output.Bytes(), err
}

// progress prints the go command's lines about downloads as they come, and keeps the others.
type progress struct{ others, partial string }

func (p *progress) Write(data []byte) (int, error) {
	text := p.partial + string(data)
	p.partial = ""
	for line := range strings.Lines(text) {
		switch {
		case !strings.HasSuffix(line, "\n"):
			p.partial = line
		case strings.HasPrefix(line, "go: downloading "):
			fmt.Fprint(os.Stderr, strings.TrimPrefix(line, "go: "))
		default:
			p.others += line
		}
	}
	return len(data), nil
}
