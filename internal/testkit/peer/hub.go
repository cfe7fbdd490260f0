package peer

import (
	"cmp"
	"fmt"
	"net/http"
	"os"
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

// HubModelsIn calls Hub for each model that some code names by a quoted hf:// URI.
func HubModelsIn(t testing.TB, code string) {
	t.Helper()
	for _, match := range regexp.MustCompile(`"hf://([\w.-]+/[\w.-]+)`).FindAllStringSubmatch(code, -1) {
		Hub(t, match[1])
	}
}
