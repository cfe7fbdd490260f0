package interp

import (
	"strings"
	"testing"
)

func TestEnvListsOnlyHarmlessValues(t *testing.T) {
	secrets := map[string]string{
		"DATABASE_URL": "postgres://ada:hunter2@db/main", "HTTPS_PROXY": "http://ada:hunter2@proxy:3128", "GOPROXY": "https://hunter2@proxy",
		"DB_PASS": "hunter2", "GITHUB_PAT": "hunter2", "GONABLA_WORKER_TOKEN": "hunter2", "X": "one\nhunter2",
	}
	for name, value := range secrets {
		t.Setenv(name, value)
	}
	t.Setenv("CUDA_HOME", "/opt/cuda")
	t.Setenv("CELL_EMPTY", "")
	listed := "\n" + newNotebook(t).run("%env").stdout
	if strings.Contains(listed, "hunter2") {
		t.Error("the list shows a secret")
	}
	lines := []string{"CUDA_HOME=/opt/cuda", "CELL_EMPTY="}
	for name := range secrets {
		lines = append(lines, name+"=<hidden>")
	}
	for _, line := range lines {
		if !strings.Contains(listed, "\n"+line+"\n") {
			t.Errorf("the list lacks %s", line)
		}
	}
}
