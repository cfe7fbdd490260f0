package manual

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gonabla/gonabla/cmd/internal/command"
	"github.com/gonabla/gonabla/cmd/internal/notebook"
	"github.com/gonabla/gonabla/internal/testkit/peer"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/cpu"
)

// asCommand makes the test binary the gonabla program.
const asCommand = "GONABLA_TEST_AS_COMMAND"

func TestMain(m *testing.M) {
	if os.Getenv(asCommand) != "" {
		backend.RegisterDriver("GPU", hostGPU{})
		command.Main()
	}
	os.Exit(m.Run())
}

// hostGPU lets samples name GPU:0 on any machine.
type hostGPU struct{}

func (hostGPU) Devices() []string { return []string{"GPU:0"} }

func (hostGPU) Open(name string) (backend.Backend, error) {
	if name != "GPU:0" {
		return nil, nil
	}
	return cpu.New(name), nil
}

// gonabla runs a command that must succeed. The folder is its working and home directory.
func gonabla(t *testing.T, folder string, args ...string) string {
	t.Helper()
	if testing.Short() {
		t.Skip("this test starts gonabla")
	}
	program, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	storage := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		t.Errorf("a sample asks Google Cloud Storage for %s", r.URL)
		http.NotFound(w, r)
	}))
	defer storage.Close()
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Dir = folder
	cmd.Env = append(cmd.Environ(), asCommand+"=1", "PATH=", "HOME="+folder, "XDG_CONFIG_HOME=", "GONABLA_DEVICE=",
		"GONABLA_WORKER_TOKEN=a token for the manual", "STORAGE_EMULATOR_HOST="+storage.Listener.Addr().String(),
		"HF_HOME="+peer.HubHome(), "HF_HUB_DISABLE_PROGRESS_BARS=1")
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("gonabla %s: %v\n%s", strings.Join(args, " "), err, out)
	}
	return string(out)
}

// An outcome is a cell's standard output, and its error and standard error together.
type outcome struct{ printed, faults string }

// runCells runs cells in one session, going on after those that fail.
func runCells(t *testing.T, folder string, cells []passage) []outcome {
	t.Helper()
	n := notebook.New()
	n.Cells = nil
	for _, cell := range cells {
		mayFail := map[string]any{"tags": []string{"raises-exception"}}
		n.Cells = append(n.Cells, &notebook.Cell{Kind: notebook.Code, Source: notebook.Text(cell.text), Metadata: mayFail})
	}
	data, err := n.JSON()
	if err != nil {
		t.Fatal(err)
	}
	path := filepath.Join(folder, "page.ipynb")
	writeFile(t, path, data)
	gonabla(t, folder, "run", path, "-o", path)

	var executed struct {
		Cells []struct {
			Outputs []struct {
				Name, Ename, Evalue string
				Text                notebook.Text
			}
		}
	}
	if data, err = os.ReadFile(path); err == nil {
		err = json.Unmarshal(data, &executed)
	}
	if err != nil || len(executed.Cells) != len(cells) {
		t.Fatalf("%d of %d cells came back: %v", len(executed.Cells), len(cells), err)
	}
	outcomes := make([]outcome, len(cells))
	for i, cell := range executed.Cells {
		for _, output := range cell.Outputs {
			if output.Name == "stdout" {
				outcomes[i].printed += string(output.Text)
			} else {
				outcomes[i].faults += string(output.Text) + strings.TrimSpace(output.Ename+" "+output.Evalue)
			}
		}
	}
	return outcomes
}

func writeFile(t *testing.T, path string, data []byte) {
	t.Helper()
	if err := os.WriteFile(path, data, 0o600); err != nil {
		t.Fatal(err)
	}
}
