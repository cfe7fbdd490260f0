package tokenizer

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/gonabla/gonabla/internal/testkit/peer"
	"github.com/gonabla/gonabla/runtime/tensor"
	"github.com/gonabla/gonabla/runtime/vfs"
)

var (
	moreFolders = flag.String("tokenizers", "", "a pattern of folders to compare and time, in place of the published tokenizers")
	exhaustive  = flag.Bool("exhaustive", false, "compare on every character, in place of seeded strings")
)

func sampleTexts(n int) []string {
	if *exhaustive {
		return everyCharacter()
	}
	return randomTexts(n)
}

// ask runs a task of reference.py for each path, on one thread.
func ask[T any](t testing.TB, task string, paths, texts []string) (results []T) {
	t.Helper()
	job, _ := json.Marshal(object{"Paths": paths, "Texts": texts})
	cmd := exec.Command(peer.Python(t, "tokenizers", "transformers", "jinja2"), "testdata/reference.py", task)
	cmd.Env = append(cmd.Environ(), "TOKENIZERS_PARALLELISM=false", "RAYON_NUM_THREADS=1", "HF_HUB_OFFLINE=1")
	cmd.Stdin, cmd.Stderr = bytes.NewReader(job), os.Stderr
	out, err := cmd.Output()
	if err == nil {
		err = json.Unmarshal(out, &results)
	}
	if err != nil {
		t.Fatal(err)
	}
	return results
}

// compare checks each tokenizer.json against the tokenizers library.
func compare(t *testing.T, paths map[string]string, texts []string) {
	type result struct {
		IDs             [][]int
		Texts, Reversed []string
		Pairs           []Encoding
	}
	var files []string
	names := slices.Sorted(maps.Keys(paths))
	for _, name := range names {
		files = append(files, paths[name])
	}
	for i, want := range ask[result](t, "encode", files, texts) {
		t.Run(names[i], func(t *testing.T) {
			tok := mustLoad(t, files[i])
			compareIDs(t, tok, texts, want.IDs)
			for j, text := range want.Texts {
				reversed := slices.Clone(want.IDs[j])
				slices.Reverse(reversed)
				checkDecoding(t, tok, want.IDs[j], text)
				checkDecoding(t, tok, reversed, want.Reversed[j])
			}
			for j, pair := range want.Pairs {
				if got := tok.EncodePair(texts[j], texts[50+j]); !reflect.DeepEqual(got, pair) {
					t.Fatalf("pair %d: got %v, want %v", j, got, pair)
				}
			}
		})
	}
}

func compareIDs(t *testing.T, tok *Tokenizer, texts []string, want [][]int) {
	t.Helper()
	var wrong []int
	for i, text := range texts {
		if !slices.Equal(tok.Encode(text), want[i]) {
			wrong = append(wrong, i)
		}
	}
	if len(wrong) > 0 {
		i := slices.MinFunc(wrong, func(a, b int) int { return len(texts[a]) - len(texts[b]) })
		got, want := tok.Encode(texts[i]), want[i]
		for len(got) > 4 && len(want) > 4 && slices.Equal(got[:5], want[:5]) {
			got, want = got[1:], want[1:]
		}
		t.Fatalf("%d of %d texts differ, such as %+.60q\n got %q\nwant %q", len(wrong), len(texts), texts[i],
			tok.Tokens(got[:min(len(got), 16)]), tok.Tokens(want[:min(len(want), 16)]))
	}
}

// checkDecoding allows for the bytes of a broken character, which the library replaces and Decode keeps.
func checkDecoding(t *testing.T, tok *Tokenizer, ids []int, want string) {
	t.Helper()
	if got := tok.Decode(ids); got != want && (utf8.ValidString(got) || !strings.ContainsRune(want, utf8.RuneError)) {
		t.Fatalf("got %+q, want %+q", got, want)
	}
	checkStream(t, tok, ids)
}

func checkStream(t *testing.T, tok *Tokenizer, ids []int) {
	t.Helper()
	pieces := slices.Collect(tok.Stream(slices.Values(ids)))
	if want := valid(tok.DecodePlain(ids)); strings.Join(pieces, "") != want || slices.ContainsFunc(pieces, func(s string) bool { return !utf8.ValidString(s) }) {
		t.Fatalf("%v streams as %+q, want %+q", ids, pieces, want)
	}
}

// download copies some of a model's files from the Hub into a local folder.
func download(t testing.TB, model string, names ...string) string {
	uri, folder := peer.Hub(t, model), t.TempDir()
	for _, name := range names {
		if err := vfs.Copy(vfs.Join(uri, name), filepath.Join(folder, name)); err != nil {
			t.Fatal(err)
		}
	}
	return folder
}

// published returns the tokenizer.json of some models, by name.
func published(t testing.TB) map[string]string {
	paths := map[string]string{}
	if *moreFolders != "" {
		files, _ := filepath.Glob(filepath.Join(*moreFolders, mainFile))
		for _, file := range files {
			paths[filepath.Base(filepath.Dir(file))] = file
		}
		return paths
	}
	for _, model := range []string{
		"openai-community/gpt2", "HuggingFaceTB/SmolLM2-135M-Instruct", "google-bert/bert-base-uncased", "google-bert/bert-base-cased",
		"FacebookAI/roberta-base", "google-t5/t5-small", "FacebookAI/xlm-roberta-base",
	} {
		paths[vfs.Base(model)] = filepath.Join(download(t, model, mainFile), mainFile)
	}
	return paths
}

func TestPublishedTokenizersMatchTheReference(t *testing.T) {
	t.Parallel()
	compare(t, published(t), sampleTexts(10_000))
}

func TestOtherModelsFormsMatchTheReference(t *testing.T) {
	peer.Python(t, "tokenizers")
	t.Parallel()
	vocabulary, merges := learn(marked)
	pieces := object{"type": "BPE", "vocab": vocabulary, "merges": merges, "byte_fallback": true, "fuse_unk": true, "unk_token": "<unk>"}
	speller := mustLoad(t, writeTokenizer(t, transparent(), `"normalizer": {"type": "ByteLevel"}, "decoder": {"type": "ByteFallback"}`))
	vocabulary, merges = learn(func(text string) string { return strings.TrimSuffix(speller.Decode(speller.Encode(text)), "\x02") })
	bytes := object{"type": "BPE", "vocab": vocabulary, "merges": merges}
	special := ", " + addedTokens("<unk>|S", "<s>|S", "</s>|S", "<|im_end|>|S")
	compare(t, map[string]string{
		"Llama 2": writeTokenizer(t, pieces, llama2+", "+addedTokens("<unk>|Sn", "<s>|Sn", "</s>|Sn", "café|n")),
		"Mistral": writeTokenizer(t, pieces, mistral+special),
		"Llama 3": writeTokenizer(t, with(bytes, object{"ignore_merges": true}), llama3+special),
		"Qwen2":   writeTokenizer(t, bytes, qwen2+special),
	}, sampleTexts(2000))
}

func TestEveryStageMatchesTheReference(t *testing.T) {
	peer.Python(t, "tokenizers")
	t.Parallel()
	paths := map[string]string{}
	for _, normalizer := range []string{
		`"NFC"`, `"NFD"`, `"NFKC"`, `"NFKD"`, `"Lowercase"`, `"StripAccents"`, `"Nmt"`, `"ByteLevel"`, `"Prepend", "prepend": "x"`,
		`"Strip", "strip_left": true, "strip_right": true`, `"Replace", "pattern": {"Regex": " {2,}|^\\d|e$"}, "content": "_"`,
		`"Replace", "pattern": {"String": "a"}, "content": ""`, `"Replace", "pattern": {"Regex": "a*"}, "content": "-"`,
		`"BertNormalizer", "clean_text": true, "handle_chinese_chars": true, "strip_accents": null, "lowercase": true`,
	} {
		paths[normalizer] = writeTokenizer(t, transparent(), `"normalizer": {"type": `+normalizer+`}, "pre_tokenizer": `+firstMetaspace)
	}
	splitters := []string{
		`"Whitespace"`, `"BertPreTokenizer"`, `"Punctuation"`, `"Digits", "individual_digits": false`, `"CharDelimiterSplit", "delimiter": "a"`,
		`"Metaspace", "replacement": "▁"`, `"ByteLevel", "add_prefix_space": true, "trim_offsets": true`,
		`"Sequence", "pretokenizers": [{"type": "WhitespaceSplit"}, ` + firstMetaspace + `]`,
		`"Split", "pattern": {"Regex": " ?[^(\\s|[.,!?…。，、।۔،])]+"}, "behavior": "Isolated", "invert": false`,
		`"Split", "pattern": {"Regex": "[\\p{Lu}\\p{Lt}\\p{M}]*\\p{Ll}+(?i:'s)?|\\p{P}+|\\p{S}|\\d+|\\s+$"}, "behavior": "Isolated", "invert": false`,
	}
	for _, behavior := range []string{"Removed", "Contiguous", "MergedWithPrevious", "MergedWithNext"} {
		for _, invert := range []bool{false, true} {
			splitters = append(splitters, fmt.Sprintf(`"Split", "pattern": {"Regex": "\\s|(?=e)"}, "behavior": %q, "invert": %t`, behavior, invert))
		}
	}
	for _, splitter := range splitters {
		paths[splitter] = writeTokenizer(t, transparent(), `"pre_tokenizer": {"type": `+splitter+`}`)
	}
	paths["added tokens"] = writeTokenizer(t, transparent(), `"normalizer": {"type": "Lowercase"}, `+
		addedTokens("<mask>|Sl", "[MASK]|Sn", "</s>|Sr", "<s>|Slr", "a|s", "THE|ns", "\n|", "<|im_|", "<|im_end|>|S", "你|ns", "don|r", "don't|"))

	vocabulary, merges := learn(marked)
	pairs := object{"type": "BPE", "vocab": vocabulary, "merges": merges, "unk_token": "<unk>"}
	scored := make([][]any, len(vocabulary))
	affixed := maps.Clone(vocabulary)
	for _, token := range slices.Sorted(maps.Keys(vocabulary)) {
		scored[vocabulary[token]] = []any{token, -float64(float32(1+vocabulary[token]%97) / 7)}
		for _, form := range []string{"##" + token, token + "</w>"} {
			if _, ok := affixed[form]; !ok {
				affixed[form] = len(affixed)
			}
		}
	}
	unigram := object{"type": "Unigram", "vocab": scored, "unk_id": 0}
	const metaspace, words = `{"type": "Metaspace", "replacement": "▁"}`, `"pre_tokenizer": {"type": "Whitespace"}`
	for name, c := range map[string]struct {
		model  object
		fields string
	}{
		"BPE":          {pairs, `"pre_tokenizer": ` + metaspace + `, "decoder": ` + metaspace},
		"BPE fused":    {with(pairs, object{"fuse_unk": true}), `"post_processor": {"type": "BertProcessing", "sep": ["</s>", 2], "cls": ["<s>", 1]}`},
		"BPE suffix":   {with(pairs, object{"vocab": affixed, "end_of_word_suffix": "</w>"}), words + `, "decoder": {"type": "BPEDecoder", "suffix": "</w>"}`},
		"BPE prefix":   {with(pairs, object{"vocab": affixed, "merges": []string{}, "continuing_subword_prefix": "##"}), words},
		"Unigram":      {unigram, `"pre_tokenizer": ` + metaspace},
		"Unigram byte": {with(unigram, object{"byte_fallback": true}), mistral},
		"WordLevel":    {object{"type": "WordLevel", "vocab": vocabulary, "unk_token": "<unk>"}, words},
		"WordPiece": {
			object{"type": "WordPiece", "vocab": affixed, "unk_token": "<unk>", "continuing_subword_prefix": "##", "max_input_chars_per_word": 9},
			words + `, "decoder": {"type": "WordPiece", "prefix": "##", "cleanup": true}`,
		},
	} {
		paths[name] = writeTokenizer(t, c.model, c.fields)
	}
	compare(t, paths, sampleTexts(*stageTexts))
}

var stageTexts = flag.Int("texts", 300, "how many seeded strings each stage is compared on")

// Each folder is given to transformers as it was published, or as Save wrote it.
func TestFoldersMatchTransformers(t *testing.T) {
	t.Parallel()
	const config = "config.json"
	sst2 := download(t, "distilbert/distilbert-base-uncased-finetuned-sst-2-english", config, configFile, "vocab.txt")
	cased := download(t, "google-bert/bert-base-cased", config, configFile, mainFile)
	olderGPT2 := download(t, "openai-community/gpt2", config, "vocab.json", "merges.txt")
	chat := download(t, "HuggingFaceTB/SmolLM2-135M-Instruct", config, configFile, mainFile, specialFile)
	edited := download(t, "FacebookAI/roberta-base", config, mainFile)
	_ = vfs.WriteFile(filepath.Join(edited, configFile), []byte(`{"add_prefix_space": true, "padding_side": "left", "truncation_side": "left",
		"pad_token": "[MASK]", "additional_special_tokens": ["<|im_end|>"]}`))
	originals := []string{sst2, cased, olderGPT2, chat, edited}
	folders := slices.Clone(originals)
	for _, original := range []string{sst2, edited} {
		saved := filepath.Join(t.TempDir(), "new")
		if err := mustLoad(t, original).Save(saved); err != nil {
			t.Fatal(err)
		}
		originals, folders = append(originals, original), append(folders, saved)
	}
	// transformers 5 drops the step of SmolLM2's tokenizer.json that splits digits, with which the model was trained.
	texts := slices.DeleteFunc(randomTexts(600), func(text string) bool { return strings.ContainsFunc(text, unicode.IsNumber) })
	type result struct {
		IDs     [][]int
		Special map[string]int
		Batch   [3][][]int
		Chat    []int
	}
	for i, want := range ask[result](t, "auto", folders, texts) {
		for _, folder := range slices.Compact([]string{originals[i], folders[i]}) {
			tok := mustLoad(t, folder)
			compareIDs(t, tok, texts, want.IDs)
			for _, role := range roles {
				wanted, has := want.Special[role]
				if id, ok := tok.Special(role); id != wanted || ok != has {
					t.Errorf("folder %d: %s is %d, %t", i, role, id, ok)
				}
			}
			batch := tok.Batch(texts[:40], Pairs(texts[40:80]), MaxLength(31))
			for j, got := range []*tensor.Tensor{batch.IDs, batch.Mask, batch.Types} {
				if !slices.Equal(got.Ints(), slices.Concat(want.Batch[j]...)) {
					t.Errorf("folder %d: tensor %d of the batch differs", i, j)
				}
			}
			ids, err := tok.Chat(Message{"user", texts[0]}, Message{"assistant", texts[1]}, Message{"user", texts[2]})
			if !slices.Equal(ids, want.Chat) {
				t.Errorf("folder %d: the chat is %q, %v; want %q", i, tok.Decode(ids), err, tok.Decode(want.Chat))
			}
		}
	}
}

// BenchmarkEncode reports the time for 10,000 seeded strings as a ratio to the tokenizers library's, each on one thread.
func BenchmarkEncode(b *testing.B) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	paths, texts := published(b), randomTexts(10_000)
	for _, name := range slices.Sorted(maps.Keys(paths)) {
		b.Run(name, func(b *testing.B) {
			runtime.GOMAXPROCS(1)
			tok, theirs := mustLoad(b, paths[name]), ask[float64](b, "measure", []string{paths[name]}, texts)[0]
			for b.Loop() {
				for _, text := range texts {
					tok.Encode(text)
				}
			}
			b.ReportMetric(b.Elapsed().Seconds()/float64(b.N)/theirs, "×reference")
		})
	}
}
