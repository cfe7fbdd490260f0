//go:build linux && !nogpu

package gpu

import (
	"bytes"
	"compress/gzip"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"
)

// This is the first stage of gpu/check.
func TestTheDeviceOpens(t *testing.T) {
	if *Hardware {
		for _, part := range Parts() {
			t.Logf("%s: %s", part.Name, part.Detail)
		}
	}
	must(t, Open(t, "GPU:0").Sync(never))
}

// In the stage quick, these tests ruin the context until their culprit is skipped.
const mockTests = `#!/bin/sh
case "$*" in
*'|^TestA$|^TestConformance$/^Take$'*) echo '--- PASS: TestAfter (0.00s)' ;;
*-test.short*) printf '%s\n' '=== RUN   TestA' '--- PASS: TestA (0.00s)' '=== RUN   TestConformance' '=== RUN   TestConformance/Take' \
	'    the GPU may be unusable until the process restarts' '=== RUN   TestConformance/Sum'; exit 1 ;;
*) echo '--- PASS: TestOther (0.00s)' ;;
esac
`

const (
	mockBench  = "#!/bin/sh\n[ $2 != cnn_step ] && printf '1\\t0.5'"
	mockPython = "#!/bin/sh\nprintf 'name\\teager\\t1\\t0.25'"
)

func TestCheckGoesOnAfterAFailure(t *testing.T) {
	if *Hardware {
		t.Skip("this test reads the script")
	}
	folder := t.TempDir()
	script, err := os.ReadFile("check")
	must(t, err)
	must(t, os.WriteFile(filepath.Join(folder, "check"), script, 0o600))
	must(t, os.WriteFile(filepath.Join(folder, "python3"), []byte(mockPython), 0o700))
	for name, text := range map[string]string{"gpu.test": mockTests, "bench": mockBench, "torch_bench.py": ""} {
		var packed bytes.Buffer
		w := gzip.NewWriter(&packed)
		_, err := w.Write([]byte(text))
		must(t, err)
		must(t, w.Close())
		must(t, os.WriteFile(filepath.Join(folder, name+".gz"), packed.Bytes(), 0o600))
	}
	for _, c := range []struct {
		stages []string
		status int
		want   string
	}{
		{[]string{"device", "quick", "steps", "behaviour"}, 1, `TestAfter.*gpt_step_bf16_compiled +0.5 s.*\ndevice +passed.*\nquick +FAILED.*\nsteps +FAILED.*\nbehaviour +passed`},
		{[]string{"--minutes", "1", "conformance"}, 0, `^\n== conformance\n--- PASS: TestOther[^=]*== conformance +passed[^=]*$`},
		{[]string{"pytorch"}, 1, `gpt_step +0.5 s, and in PyTorch 0.25 s: a ratio of 2.00`},
		{[]string{"nonsense"}, 2, "The stages are: device quick"},
	} {
		check := exec.Command("bash", append([]string{filepath.Join(folder, "check")}, c.stages...)...)
		check.Env = append(os.Environ(), "XDG_CACHE_HOME="+folder, "PATH="+folder+":"+os.Getenv("PATH"))
		output, _ := check.CombinedOutput()
		if status := check.ProcessState.ExitCode(); status != c.status || !regexp.MustCompile("(?s)"+c.want).Match(output) {
			t.Errorf("%v gave status %d and:\n%s", c.stages, status, output)
		}
	}
}
