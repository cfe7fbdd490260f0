package jinja

import (
	"bytes"
	"encoding/json"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/gonabla/gonabla/internal/testkit/peer"
	"github.com/gonabla/gonabla/runtime/status"
)

var moreTemplates = flag.String("templates", "", "a pattern of files with more chat templates to compare")

const (
	common = `"bos_token": "<s>", "eos_token": "</s>", "documents": null, `
	tools  = `[{"type": "function", "function": {"name": "weather", "description": "Tells <it> é \"x\"", "parameters": {"type": "object",
		"properties": {"city": {"type": "string", "description": "A city", "enum": ["a", "b"]}, "days": {"type": "integer", "description": "n", "default": 1.0}},
		"required": ["city"]}}}]`
)

var chats = []json.RawMessage{
	[]byte(`{` + common + `"tools": null, "add_generation_prompt": true, "messages": [{"role": "user", "content": "Hi"}]}`),
	[]byte(`{` + common + `"tools": null, "add_generation_prompt": false, "enable_thinking": false, "messages": [
		{"role": "system", "content": " Be brief.\n"}, {"role": "user", "content": "é 😀 {{ 1 }}\u3000\u001f"},
		{"role": "assistant", "content": "<think>\nhm\n</think>\n\nyes "}, {"role": "user", "content": "why?"}, {"role": "assistant", "content": "so"}]}`),
	[]byte(`{` + common + `"tools": ` + tools + `, "add_generation_prompt": true, "messages": [{"role": "user", "content": "a"},
		{"role": "assistant", "content": "", "tool_calls": [{"id": "abcdefghi", "type": "function",
			"function": {"name": "weather", "arguments": {"z": "it's", "days": 2, "list": [1.5, null, true]}}}]},
		{"role": "tool", "name": "weather", "tool_call_id": "abcdefghi", "content": "22"}]}`),
}

func render(source string, chat json.RawMessage) (string, error) {
	var fields map[string]json.RawMessage
	_ = json.Unmarshal(chat, &fields)
	variables := map[string]any{}
	for name, value := range fields {
		variables[name] = value
	}
	template, err := Parse(source)
	if err != nil {
		return "", err
	}
	return template.Render(variables)
}

// samples returns the lines of templates.txt, in which ⏎ stands for a newline. Those after the empty line are faulty.
func samples(t testing.TB) (sources []string) {
	data, err := os.ReadFile("testdata/templates.txt")
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(data)) {
		sources = append(sources, strings.ReplaceAll(strings.TrimRight(line, "\r\n"), "⏎", "\n"))
	}
	return sources
}

func TestTemplatesMatchTransformers(t *testing.T) {
	sources := append(samples(t), "a\r\n{% if true %}\r\n{{ 'b\r\n' }}\r{% endif %}\r\n")
	files, _ := filepath.Glob(*moreTemplates)
	for _, file := range files {
		data, _ := os.ReadFile(file)
		sources = append(sources, string(data))
	}
	job, _ := json.Marshal(map[string]any{"Templates": sources, "Variables": chats})
	cmd := exec.Command(peer.Python(t, "transformers", "jinja2"), "testdata/reference.py")
	cmd.Stdin = bytes.NewReader(job)
	var results [][]*string
	if out, err := cmd.Output(); err != nil || json.Unmarshal(out, &results) != nil {
		t.Fatalf("%v: %s", err, out)
	}
	for i, source := range sources {
		for j, want := range results[i] {
			got, err := render(source, chats[j])
			switch {
			case want == nil && i < slices.Index(sources, ""):
				t.Errorf("transformers refuses %q, so it tests nothing", source)
			case want == nil && err == nil:
				t.Errorf("%.200q gives %.200q for chat %d, and must fail", source, got, j)
			case want != nil && (err != nil || got != *want):
				same := 0
				for same+20 < min(len(got), len(*want)) && got[same+20] == (*want)[same+20] && got[:20] == (*want)[:20] {
					same++
				}
				t.Errorf("%.200q, chat %d: %v\n got %.200q\nwant %.200q", source, j, err, got[same:], (*want)[same:])
			}
		}
	}
}

func TestWhatIsNotImplementedIsRefused(t *testing.T) {
	for source, words := range map[string]string{
		"\n\n{{ 'a' | wordwrap }}": "line 3 of the template: the filter wordwrap is not implemented", "{% raw %}{% endraw %}": "the tag raw",
		"{{ '%d' % 1 }}": "formatting", "{{ 1 is lower }}": "the test lower", "{{ range(2) }}": "printing", "{{ 'a'.split(',', x=1) }}": "the argument x",
		"{{ 2 ** 70 }}": "large integers", "{{ strftime_now('%c') }}": "%c", "{{ '{0}'.format(1) }}": "a format",
	} {
		if got, err := render(source, chats[0]); status.CodeOf(err) != status.Unimplemented || !strings.Contains(err.Error(), words) {
			t.Errorf("%q gives %q, %v", source, got, err)
		}
	}
}

func TestWorkIsBounded(t *testing.T) {
	const doubled = "{% set n = namespace(v=[]) %}{% for i in range(200) %}{% set n.v = [n.v, n.v] %}{% endfor %}"
	sources := []string{
		"{{ 'a' * 10 ** 12 }}", "{{ [1] * 10 ** 12 }}", "{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}", doubled + "{{ n.v }}", doubled + "{{ n.v == n.v }}",
		"{{ ('a' * 10 ** 5).replace('', 'b' * 10 ** 5) }}", "{{ range(10 ** 5) | join('b' * 10 ** 5) }}",
		"{{ " + strings.Repeat("(", 6000), strings.Repeat("{% if 1 %}", 200), strings.Repeat(" ", maxSource+1),
	}
	if !testing.Short() {
		sources = append(sources, "{% set long = 'a' * 9999 %}{% for i in range(99999) %}{% for j in range(99999) %}{% set found = 'b' in long %}{% endfor %}{% endfor %}")
	}
	for _, source := range sources {
		if _, err := render(source, chats[0]); status.CodeOf(err) != status.ResourceExhausted {
			t.Errorf("%.80q gives %v", source, err)
		}
	}
}

// A damaged template is an error, and never a panic.
func TestTemplatesWithAPieceCutOut(t *testing.T) {
	step := 3
	if testing.Short() {
		step = 40
	}
	for _, source := range samples(t) {
		for i := 0; i < len(source); i += step {
			for _, damaged := range []string{source[:i], source[:i] + source[min(i+1+i%5, len(source)):]} {
				if _, err := render(damaged, chats[0]); err != nil && !strings.HasPrefix(err.Error(), "line ") {
					t.Errorf("%q gives %v", damaged, err)
				}
			}
		}
	}
}
