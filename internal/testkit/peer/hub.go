package peer

import (
	"cmp"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"
)

// Hub returns the hf:// URI of a model on the Hugging Face Hub, such as "openai-community/gpt2",
// once the Hub has said that it serves it. It skips a short test. The test imports runtime/vfs/hf.
func Hub(t testing.TB, model string) string {
	t.Helper()
	if testing.Short() {
		t.Skip("downloads " + model)
	}
	endpoint := strings.TrimRight(cmp.Or(os.Getenv("HF_ENDPOINT"), "https://huggingface.co"), "/")
	client := http.Client{Timeout: time.Minute}
	response, err := client.Head(endpoint + "/" + model + "/resolve/main/config.json")
	if err != nil {
		Missing(t, fmt.Sprintf("the Hub cannot be reached: %v", err))
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		Missing(t, fmt.Sprintf("the Hub does not serve %s: %s", model, response.Status))
	}
	return "hf://" + model
}

// HubWeights is Hub for a test that reads one of the model's large files. It skips the test unless that
// file is in the cache already, or GONABLA_DOWNLOAD_MODELS or GONABLA_REQUIRE_PEERS is set.
func HubWeights(t testing.TB, model, file string) string {
	t.Helper()
	if os.Getenv("GONABLA_DOWNLOAD_MODELS")+os.Getenv("GONABLA_REQUIRE_PEERS") == "" && !isCached(model, file) {
		t.Skipf("set GONABLA_DOWNLOAD_MODELS=1 to download the weights of %s", model)
	}
	return Hub(t, model)
}

// HubHome returns the folder in which Hugging Face's libraries keep their files.
func HubHome() string {
	home, _ := os.UserHomeDir() // without one, nothing is cached
	return cmp.Or(os.Getenv("HF_HOME"), filepath.Join(cmp.Or(os.Getenv("XDG_CACHE_HOME"), filepath.Join(home, ".cache")), "huggingface"))
}

func isCached(model, file string) bool {
	cache := cmp.Or(os.Getenv("HF_HUB_CACHE"), filepath.Join(HubHome(), "hub"))
	found, _ := fs.Glob(os.DirFS(cache), path.Join("models--"+strings.ReplaceAll(model, "/", "--"), "snapshots", "*", file)) // the pattern is valid
	return len(found) > 0
}

// HubModelsIn calls Hub for each model that some code names by a quoted hf:// URI, or HubWeights if the code loads a model.
func HubModelsIn(t testing.TB, code string) {
	t.Helper()
	for _, match := range regexp.MustCompile(`"hf://([\w.-]+/[\w.-]+)`).FindAllStringSubmatch(code, -1) {
		if strings.Contains(code, "pretrained.Load(") {
			HubWeights(t, match[1], "model.safetensors")
		} else {
			Hub(t, match[1])
		}
	}
}
