package tokenizer

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/tensor"
)

const tinyVocabulary = "[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\na\nb\n##s\n'\n.\nn\nt\n"

func tinyBERT(t *testing.T, settings string) string {
	return writeFolder(t, map[string]string{"vocab.txt": tinyVocabulary, configFile: `{"tokenizer_class": "BertTokenizerFast"` + settings + "}"})
}

// tinyLlama has "▁", "a" and "▁a", and spells all else in bytes.
func tinyLlama(t *testing.T) *Tokenizer {
	vocabulary := withBytes()
	vocabulary["▁"], vocabulary["a"], vocabulary["▁a"] = 259, 260, 261
	model := object{"type": "BPE", "vocab": vocabulary, "merges": []string{"▁ a"}, "byte_fallback": true}
	return mustLoad(t, writeTokenizer(t, model, mistral+", "+addedTokens("<s>|S")))
}

func want(t *testing.T, got any, text string) {
	t.Helper()
	if fmt.Sprint(got) != text {
		t.Errorf("got %v, want %s", got, text)
	}
}

func wantPanic(t *testing.T, words string, f func()) {
	t.Helper()
	if err := tensor.Try(f); err == nil || !strings.Contains(err.Error(), words) {
		t.Errorf("got %v, want %q", err, words)
	}
}

func TestCharactersOfSeveralTokens(t *testing.T) {
	tok := tinyLlama(t)
	ids := tok.Encode("a😀 a")
	want(t, ids, "[1 261 243 162 155 131 261]")
	want(t, fmt.Sprintf("%q", slices.Collect(tok.Stream(slices.Values(ids)))), `["a" "😀" " a"]`)
	want(t, fmt.Sprintf("%q", slices.Collect(tok.Stream(slices.Values(ids[4:]), After(ids[:4])))), `["😀" " a"]`)
	want(t, fmt.Sprintf("%q", slices.Collect(tok.Stream(slices.Values(ids[6:]), After(ids[:6])))), `[" a"]`)
	want(t, fmt.Sprintf("%+q", slices.Collect(tok.Stream(slices.Values(ids[:4])))), `["a" "\ufffd"]`)
	want(t, tok.Decode(ids[2:4])+tok.Decode(ids[4:6]), "😀")
	want(t, strings.Join(tok.Tokens(ids), "|"), `<s>| a|\xf0|\x9f|\x98|\x80| a`)
	want(t, tok.Decode(append(tok.EncodePlain("a\xff"), 9999)), "a\ufffd")
	for range tok.Stream(slices.Values(ids)) {
		break
	}
	wantPanic(t, "negative", func() { tok.Decode([]int{-100}) })
	wantPanic(t, "check the error", func() { (*Tokenizer)(nil).Encode("a") })
}

func TestStreamWaitsForTheCleanUpOfSpaces(t *testing.T) {
	tok := mustLoad(t, tinyBERT(t, `, "clean_up_tokenization_spaces": true`))
	ids := tok.Encode("a b's n't abs. a")
	want(t, tok.DecodePlain(tok.Encode("a n't b.")), "an't b.")
	for i := range ids {
		checkStream(t, tok, ids[i:])
	}
}

func TestBatch(t *testing.T) {
	tok := mustLoad(t, tinyBERT(t, `, "model_max_length": 4`))
	texts := []string{"a b as", "B"}
	batch := tok.Batch(texts)
	want(t, batch.IDs.Ints(), "[2 5 6 5 7 3 2 6 3 0 0 0]")
	want(t, []any{batch.Mask.Shape(), batch.Mask.DType() == tensor.Bool, batch.Mask.Ints()}, "[[2 6] true [1 1 1 1 1 1 1 1 1 0 0 0]]")
	want(t, tok.Batch(texts, MaxLength(tok.MaxLength()), PadTo(5), PadLeft()).IDs.Ints(), "[0 2 5 6 3 0 0 2 6 3]")
	batch = tok.Batch(texts, Pairs([]string{"a", "a a a a"}), MaxLength(6))
	want(t, []any{batch.IDs.Ints(), batch.Types.Ints()}, "[[2 5 6 3 5 3 2 6 3 5 5 3] [0 0 0 0 1 1 0 0 0 1 1 1]]")
	want(t, tok.Batch(nil).IDs.Shape(), "[0 0]")
	wantPanic(t, "add MaxLength(4)", func() { tok.Batch(texts, PadTo(4)) })
	wantPanic(t, "no room", func() { tok.Batch(texts, MaxLength(2)) })
	wantPanic(t, "and 0 in Pairs", func() { tok.Batch(texts, Pairs(nil)) })
	wantPanic(t, "NoReply does not apply", func() { tok.Batch(texts, NoReply()) })
}

func TestChat(t *testing.T) {
	const template = `{% for m in messages %}{{ raise_exception('Only users') if m.role != 'user' }}{{ cls_token + m.content }}{% endfor %}` +
		`{{ sep_token if add_generation_prompt }}{{ extra | tojson if extra }}`
	folder := tinyBERT(t, `, "chat_template": [{"name": "default", "template": "`+template+`"}, {"name": "tool_use", "template": "{{ tools }}"}]`)
	tok := mustLoad(t, folder)
	text := func(options ...Option) string { return fmt.Sprint(tok.ChatText([]Message{{"user", "a"}}, options...)) }
	want(t, fmt.Sprint(tok.Chat(Message{"user", "a"})), "[2 5 3] <nil>")
	want(t, text(NoReply(), Var("extra", struct{ Z, A int }{1, 2})), `[CLS]a{"Z": 1, "A": 2}<nil>`)
	want(t, text(Var("tools", []string{"x"})), "['x']<nil>")
	want(t, fmt.Sprint(tok.Chat(Message{"system", "a"})), "[] Chat: line 1 of the template: Only users")
	want(t, fmt.Sprint(tok.Chat()), "[] Chat: there are no messages")

	_ = os.WriteFile(filepath.Join(folder, templateFile), []byte("{{ messages | length }}\r\n"), 0o666)
	tok = mustLoad(t, folder)
	want(t, text(), "1<nil>")

	// Saving another tokenizer there must not leave it this one's template.
	if err := tinyLlama(t).Save(folder); err != nil {
		t.Fatal(err)
	}
	if _, err := mustLoad(t, folder).Chat(Message{"user", "a"}); status.CodeOf(err) != status.FailedPrecondition {
		t.Errorf("got %v", err)
	}
}

func TestLoadFromAnywhere(t *testing.T) {
	saved := filepath.Join(t.TempDir(), "new", "folder")
	windows := writeFolder(t, map[string]string{
		"vocab.txt": "\ufeff" + strings.ReplaceAll(tinyVocabulary, "\n", "\r\n"), configFile: "\ufeff" + `{"do_lower_case": false}`, "config.json": `{"model_type": "distilbert"}`,
	})
	if err := mustLoad(t, windows).Save(saved); err != nil {
		t.Fatal(err)
	}
	server := httptest.NewServer(http.FileServer(http.Dir(saved)))
	defer server.Close()
	var group sync.WaitGroup
	for _, uri := range []string{windows, saved, filepath.Join(saved, mainFile), server.URL, server.URL + "/tokenizer.json?download=true"} {
		tok := mustLoad(t, uri)
		for range 2 {
			group.Go(func() {
				mask, _ := tok.Special("mask")
				want(t, []any{tok, tok.Encode("as A[MASK]"), mask}, "[Tokenizer(WordPiece, 12 tokens) [2 5 7 1 4 3] 4]")
			})
		}
	}
	group.Wait()
}

func TestWhatIsUnknownIsRefused(t *testing.T) {
	split := func(pattern string) string {
		return fmt.Sprintf(`"pre_tokenizer": {"type": "Split", "behavior": "Isolated", "pattern": {"Regex": %q}}`, pattern)
	}
	for fields, words := range map[string]string{
		`"normalizer": {"type": "Sequence", "normalizers": [{"type": "Rot13"}]}`: `in the normalizer, the type "Rot13" is not implemented`,
		`"normalizer": {"type": "NFC", "strict": true}`:                          `NFC: the setting "strict"`,
		`"pre_tokenizer": {"type": "UnicodeScripts"}`:                            "UnicodeScripts",
		`"pre_tokenizer": {"type": "Punctuation", "behavior": "Doubled"}`:        "Doubled",
		`"post_processor": {"type": "Other"}`:                                    "post-processor",
		`"decoder": {"type": "CTC"}`:                                             "CTC",
		`"version": "2.0"`:                                                       "version 2.0",
		`"model": {"type": "BPE", "vocab": {}, "merges": [], "dropout": 0.1}`:    "dropout",
		`"model": {"type": "BPE", "vocab": {}, "merges": [], "greedy": true}`:    "greedy",
		`"model": {"type": "Morfessor", "vocab": {}}`:                            "Morfessor",
		split(`\w+`): `the syntax at "\\w+"`, split(`[\p{L}&&[^a]]`): "&&", split(`\p{Han}`): "Han", split(`(?m:.)`): "(?m", split(`a{1,3}+`): "{1,3}+", split(`(`): "cannot be used",
	} {
		if _, err := Load(writeTokenizer(t, transparent(), fields)); status.CodeOf(err) != status.Unimplemented || !strings.Contains(err.Error(), words) {
			t.Errorf("%s: got %v", fields, err)
		}
	}
}

func TestBadFilesAreExplained(t *testing.T) {
	main := func(text string) map[string]string { return map[string]string{mainFile: text} }
	for words, files := range map[string]map[string]string{
		"tokenizer.json: ":                {},
		"call save_pretrained":            {configFile: `{"tokenizer_class": "LlamaTokenizer"}`, "tokenizer.model": "x"},
		"merges.txt is missing":           {"config.json": `{"model_type": "gpt2"}`, "vocab.json": "{}"},
		"the vocabulary lacks [SEP]":      {"config.json": `{"model_type": "bert"}`, "vocab.txt": "a"},
		"tokenizer_config.json: it is no": {mainFile: "{}", configFile: "{"},
		"not valid JSON, at line 2":       main("{\n\"model\": {"),
		"git lfs pull":                    main("version https://git-lfs.github.com/spec/v1"),
		"no model with a vocabulary":      main("{}"),
		"run from 0 to 2000000000":        main(`{"model": {"vocab": {"a": 2000000000}}}`),
		"vocabulary lacks":                main(`{"model": {"vocab": {"a": 0}, "merges": ["a b"]}}`),
		"not of two tokens":               main(`{"model": {"vocab": {"a": 0}, "merges": [["a"]]}}`),
		"unk_id is 1":                     main(`{"model": {"vocab": [["a", 0]], "unk_id": 1}}`),
		"charsmap is damaged":             main(`{"model": {"vocab": {}}, "normalizer": {"type": "Precompiled", "precompiled_charsmap": "AAAAAQ=="}}`),
	} {
		if _, err := Load(writeFolder(t, files)); err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("got %v, want %q", err, words)
		}
	}
	tok := mustLoad(t, writeTokenizer(t, object{"vocab": [][]any{{"a", 0}}}, ""))
	wantPanic(t, `neither "b" nor a token for unknown text`, func() { tok.Encode("ab") })
}

func TestANameWithNoSchemeIsExplained(t *testing.T) {
	for name, want := range map[string]string{"openai-community/gpt2": "write hf://openai-community/gpt2", "gpt2": "write hf://OWNER/gpt2"} {
		if _, err := Load(name); err == nil || !strings.HasSuffix(err.Error(), want) {
			t.Errorf("got %v, want an error that ends with %q", err, want)
		}
	}
}
