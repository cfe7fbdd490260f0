package mpijobs

import (
	"bytes"
	"encoding/json"
	"errors"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/gonabla/gonabla/cmd/internal/command"
	"github.com/gonabla/gonabla/internal/testkit/mpitest"
	"github.com/gonabla/gonabla/internal/testkit/peer"
)

// asGonabla names the environment variable that makes the test binary the gonabla command.
const asGonabla = "GONABLA_TEST_AS_COMMAND"

func TestMain(m *testing.M) {
	if os.Getenv(asGonabla) != "" {
		command.Main()
	}
	os.Exit(m.Run())
}

// A job is one run of gonabla.
type job struct {
	ranks int // 0 means without mpirun
	env   []string
}

type outcome struct {
	stdout, stderr string
	status         int
}

func (j job) run(t testing.TB, args ...string) outcome {
	t.Helper()
	cmd := exec.Command(os.Args[0], args...)
	if j.ranks > 0 {
		cmd = mpitest.Command(t, j.ranks, cmd.Args...)
	}
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr, cmd.Env = &stdout, &stderr, slices.Concat(os.Environ(), j.env, []string{asGonabla + "=1"})
	err := cmd.Run()
	if _, exited := errors.AsType[*exec.ExitError](err); err != nil && !exited {
		t.Fatal(err)
	}
	return outcome{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

// succeed returns the standard output of a job that must not fail.
func (j job) succeed(t testing.TB, args ...string) string {
	t.Helper()
	o := j.run(t, args...)
	if o.status != 0 {
		t.Fatalf("the status is %d\n%s%s", o.status, o.stdout, o.stderr)
	}
	return o.stdout
}

func (o outcome) needFailure(t *testing.T, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if o.status <= 0 || !strings.Contains(o.stderr, text) {
			t.Fatalf("want a failure with %q, but the status is %d\n%s%s", text, o.status, o.stdout, o.stderr)
		}
	}
}

// notebookOf writes a notebook in a new folder. Lines of "// %%" divide the source into cells.
func notebookOf(t testing.TB, source string) string {
	t.Helper()
	var cells []any
	for cell := range strings.SplitSeq(source, "// %%\n") {
		cells = append(cells, map[string]any{"cell_type": "code", "source": cell, "metadata": struct{}{}, "outputs": []any{}, "execution_count": nil})
	}
	data, err := json.Marshal(map[string]any{"nbformat": 4, "nbformat_minor": 4, "metadata": struct{}{}, "cells": cells})
	path := filepath.Join(t.TempDir(), "train.ipynb")
	if err = errors.Join(err, os.WriteFile(path, data, 0o666)); err != nil {
		t.Fatal(err)
	}
	return path
}

func read(t testing.TB, path ...string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(path...))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// numbersAfter returns the numbers on the one line that begins with a word.
func numbersAfter(t testing.TB, word, output string) (numbers []float64) {
	t.Helper()
	parts := strings.Split("\n"+output, "\n"+word+" ")
	if len(parts) != 2 {
		t.Fatalf("want one line of %s in\n%s", word, output)
	}
	line, _, _ := strings.Cut(parts[1], "\n")
	for _, field := range strings.Fields(strings.Trim(line, "[]")) {
		number, err := strconv.ParseFloat(field, 64)
		if err != nil {
			t.Fatal(err)
		}
		numbers = append(numbers, number)
	}
	return numbers
}

func needSame(t *testing.T, word, got, want string) {
	t.Helper()
	a, b := numbersAfter(t, word, got), numbersAfter(t, word, want)
	if len(a) == 0 || !slices.EqualFunc(a, b, func(a, b float64) bool { return math.Abs(a-b) < 2e-5 }) {
		t.Errorf("the %s are\n%v\nwant\n%v", word, a, b)
	}
}

func TestOneNotebookRunsEverywhere(t *testing.T) {
	if testing.Short() {
		t.Skip("it trains five times")
	}
	source := read(t, "testdata", "train.cell")
	want := job{}.succeed(t, "run", notebookOf(t, source))
	pair := []string{"GONABLA_DEVICE=Parallel(CPU:0,CPU:1)"}
	for name, j := range map[string]job{"a parallel device": {0, pair}, "two ranks": {2, nil}, "four ranks": {4, nil}, "two ranks on parallel devices": {2, pair}} {
		t.Run(name, func(t *testing.T) {
			notebook := notebookOf(t, source)
			output := filepath.Join(filepath.Dir(notebook), "out.ipynb")
			o := j.run(t, "run", notebook, "-o", output)
			if o.status != 0 || strings.Count(o.stderr, "Wrote") != 1 {
				t.Fatalf("the status is %d\n%s%s", o.status, o.stdout, o.stderr)
			}
			needSame(t, "weights", o.stdout, want)
			needSame(t, "losses", o.stdout, want)
			if files, err := os.ReadDir(filepath.Join(filepath.Dir(notebook), "log")); len(files) != 1 {
				t.Errorf("Watch wrote %v (%v), want one file", files, err)
			}
			greeting := "rank 0 of " + strconv.Itoa(max(j.ranks, 1))
			if strings.Count(o.stdout, "rank ") != 1 || !strings.Contains(o.stdout, greeting) || !strings.Contains(read(t, output), greeting) {
				t.Errorf("want only %q in the output and the notebook\n%s", greeting, o.stdout)
			}
		})
	}
}

// barrier is a cell that waits for every rank.
const barrier = `x := tensor.Randn(8) // alike on all ranks, though there is no seed
replicas := parallel.NewReplicas(tensor.Variable(x))
wait := func() { replicas.Mean(func(b []*tensor.Tensor) *tensor.Tensor { return b[0].Mean() }, x) }
wait()
// %%
`

func TestARankThatStopsEndsTheJob(t *testing.T) {
	for _, c := range []struct {
		name, code string
		messages   []string
	}{
		{"panic", `log.Print("last words"); panic("broken")`, []string{"last words", "rank 1: Panic: broken", "rank 1 of 2 failed with status 2"}},
		{"early end", `os.Exit(0)`, []string{"rank 1 is at its end"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			notebook := notebookOf(t, barrier+"if parallel.Rank() == 1 { "+c.code+" }\nwait()")
			job{ranks: 2}.run(t, "run", notebook).needFailure(t, c.messages...)
		})
	}
}

func TestRanksDivideTheCores(t *testing.T) {
	if os.Getenv("GOMAXPROCS") != "" {
		t.Skip("GOMAXPROCS is set")
	}
	notebook := notebookOf(t, barrier+`fmt.Println("threads", runtime.GOMAXPROCS(0))`)
	cores := runtime.GOMAXPROCS(0)
	for want, env := range map[int][]string{max(cores/2, 1): nil, cores + 1: {"GOMAXPROCS=" + strconv.Itoa(cores+1)}} {
		if got := numbersAfter(t, "threads", job{2, env}.succeed(t, "run", notebook)); got[0] != float64(want) {
			t.Errorf("with %v a rank has %v threads, want %d", env, got, want)
		}
	}
}

func TestRanksThatCannotConnectRunNothing(t *testing.T) {
	notebook := notebookOf(t, `fmt.Println("ran")`)
	for message, j := range map[string]job{
		"another MPI":         {0, []string{"PMI_SIZE=4", "PMI_RANK=2"}},
		"srun --mpi=pmix":     {0, []string{"SLURM_STEP_NUM_TASKS=4", "SLURM_PROCID=0"}},
		"conda-forge openmpi": {2, []string{"GONABLA_MPI_LIBRARY=" + notebook + ".absent"}},
	} {
		t.Run(message, func(t *testing.T) {
			o := j.run(t, "run", notebook)
			if o.needFailure(t, message, "rank "); o.stdout != "" {
				t.Errorf("the notebook printed %q", o.stdout)
			}
		})
	}
}

func TestAProcessThatIsAloneNeedsNoMPI(t *testing.T) {
	for _, variables := range []string{"PMIX_RANK=1", "SLURM_NTASKS=4 SLURM_PROCID=0"} {
		notebook := notebookOf(t, `fmt.Println("alone", parallel.Rank(), parallel.Size())`)
		j := job{env: append(strings.Fields(variables), "GONABLA_MPI_LIBRARY="+notebook+".absent")}
		if j.succeed(t, "run", notebook, "-o", notebook); !strings.Contains(read(t, notebook), "alone 0 1") {
			t.Errorf("with %s the output was not written", variables)
		}
	}
}

// UCX handles errors by default, though conda-forge's build has to be asked to.
func TestARankRecoversFromANilDereference(t *testing.T) {
	notebook := notebookOf(t, `func() {
	defer func() { fmt.Println(recover()) }()
	var b *bytes.Buffer
	b.Reset()
}()`)
	if got := (job{2, []string{"UCX_HANDLE_ERRORS=bt"}}).succeed(t, "run", notebook); !strings.Contains(got, "nil pointer dereference") {
		t.Errorf("got %q", got)
	}
}

func TestDoctorFindsOpenMPI(t *testing.T) {
	peer.Program(t, "mpirun")
	if report := (job{}).succeed(t, "doctor"); !strings.Contains(strings.Join(strings.Fields(report), " "), "ok MPI Open MPI v") {
		t.Error(report)
	}
}

func TestAJobResumesAfterARankIsKilled(t *testing.T) {
	source, j := read(t, "testdata", "resume.cell"), job{ranks: 2}
	want := j.succeed(t, "run", notebookOf(t, source))
	notebook := notebookOf(t, source)
	j.run(t, "run", notebook, "die").needFailure(t, "signal 9")
	got := j.succeed(t, "run", notebook)
	if epoch := numbersAfter(t, "epoch", got); epoch[0] != 2 {
		t.Errorf("the rerun began at epoch %v", epoch)
	}
	needSame(t, "outputs", got, want)
	for folder, count := range map[string]int{"saved": 4, "elsewhere": 0} {
		if files, err := os.ReadDir(filepath.Join(filepath.Dir(notebook), folder)); err != nil || len(files) != count {
			t.Errorf("%s has %v (%v), want %d checkpoints", folder, files, err, count)
		}
	}
}

func TestAllRanksHearOfADamagedCheckpoint(t *testing.T) {
	job{ranks: 2}.succeed(t, "run", notebookOf(t, `epoch := 0
if parallel.Rank() == 0 { os.WriteFile("bad.safetensors", []byte("not one"), 0o666) }
if _, err := checkpoint.Resume("bad.safetensors", checkpoint.State{"epoch": &epoch}); status.CodeOf(err) != status.DataLoss { panic(err) }`))
}
