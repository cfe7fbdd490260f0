package kernel

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestInstallCopiesOnlyATemporaryProgram(t *testing.T) {
	for folder, copied := range map[string]bool{"go-build123/b001/exe": true, strings.Repeat("ab", 32) + "-d": true, "bin": false} {
		t.Run(folder, func(t *testing.T) {
			root := t.TempDir()
			t.Setenv("TMPDIR", filepath.Join(root, "temporary"))
			t.Setenv("TMP", filepath.Join(root, "temporary"))
			program, entry := filepath.Join(root, folder, "gonabla"), filepath.Join(root, "entry")
			if err := os.MkdirAll(filepath.Dir(program), 0o700); err != nil {
				t.Fatal(err)
			}
			if err := os.WriteFile(program, []byte("program"), 0o700); err != nil {
				t.Fatal(err)
			}
			if err := install(entry, program); err != nil {
				t.Fatal(err)
			}
			var spec struct{ Argv []string }
			data, _ := os.ReadFile(filepath.Join(entry, "kernel.json"))
			if err := json.Unmarshal(data, &spec); err != nil {
				t.Fatal(err)
			}
			started, _ := os.ReadFile(spec.Argv[0])
			if string(started) != "program" || (filepath.Dir(spec.Argv[0]) == entry) != copied {
				t.Errorf("Jupyter would start %v", spec.Argv)
			}
		})
	}
}
