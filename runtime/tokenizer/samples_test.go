package tokenizer

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf8"
)

var fragments = [][]string{
	strings.Fields(`the The THE a of and to in is it Gophers are running unbelievably tokenization don't I'm we'll THEY'RE it's 'S 'ſ
		do not n't x aaaaaaa hahaha McDonald camelCase snake_case e.g. https://example.com/a?b=c a@b.c 0 7 42 1000 2024 3.14159 1,000,000 1111111`),
	strings.Fields(`. , ! ? ... .... ------ - -- ' " ( ) [ ] { } < > / \ # ## $ % & * + = ^ _ | ~ ; : … — “ ” ’ « » ¿ ¡ § © ™ € ° ± ½ ² Ⅷ ① ▁ ▁▁ Ġ`),
	strings.Fields("café naïve Ångström ÉCOLE über Straße ẞ İstanbul ıI ǅ ﬁne Việt e\u0301 a\u0323\u0308 a\u0308\u0323 \u0301 ª\u0301 Ω Å " +
		"ΟΔΟΣ λόγος Привет й שָׁלוֹם مَرْحَبًا ٤٢ ﷺ नमस्ते क़ ४ ภาษาไทย น้ำ z" + strings.Repeat("\u0301\u0323", 17) + " " + strings.Repeat("long", 26)),
	strings.Fields("你好 世界 中文字 漢字 𠮷 﨑 こんにちは がぎ カタカナ ﾊﾟﾝ 한국어 안녕 \u1112\u1161\u11ab 。 、 「 」 ！ Ａｂｃ １２ ㍿ 〇"),
	strings.Fields("😀 🎉 👍🏽 👨\u200d👩\u200d👧 🇯🇵 ❤\ufe0f 1\ufe0f\u20e3 🫠 🫩 ✨ ™\ufe0f 𝒜 🄯 🯱"),
	{
		"  ", "   ", "        ", "\t", "\n", "\n\n", "\r\n", "\r", " \n ", "\v", "\f", "\u0085", "\u00a0", "\u2003", "\u2028", "\u3000",
		"\u200b", "\u200d", "\u00ad", "\ufeff", "\ufffd", "\x00", "\x01", "\x1c", "\x7f", "\u180e", "\ue000",
	},
	strings.Fields("<s> </s> <unk> <mask> <pad> [CLS] [SEP] [MASK] [mask] <|endoftext|> <|im_start|> <|im_end|> <extra_id_1> <extra_id_10> <|im_ <0x41>"),
}

// randomTexts returns seeded strings of words, accents, CJK, emoji, odd spacing, special tokens and any characters at all.
func randomTexts(n int) []string {
	random := rand.New(rand.NewPCG(22, 1))
	texts := make([]string, n)
	for i := range texts {
		var text strings.Builder
		for range random.IntN(20) {
			switch kind := random.IntN(len(fragments) + 4); kind {
			case len(fragments):
				text.WriteRune(random.Int32N(0x3400))
			case len(fragments) + 1:
				text.WriteRune(random.Int32N(0x20000))
			default:
				choices := fragments[kind%len(fragments)*(1-kind/len(fragments))]
				text.WriteString(choices[random.IntN(len(choices))])
			}
			if random.IntN(2) == 0 {
				text.WriteByte(' ')
			}
		}
		texts[i] = text.String()
	}
	return texts
}

// everyCharacter returns texts that have each character between letters, after an apostrophe and before an accent.
func everyCharacter() (texts []string) {
	for start := rune(0); start <= utf8.MaxRune; start += 64 {
		if 0x34000 <= start && start < 0xe0000 || 0xe0400 <= start && start < 0x10ff00 { // all alike
			continue
		}
		var text strings.Builder
		for r := start; r < start+64; r++ {
			fmt.Fprintf(&text, "ª%c1'%[1]c\u0323 ", r)
		}
		texts = append(texts, text.String())
	}
	return texts
}

type object = map[string]any

// withBytes returns a vocabulary with the special tokens of SentencePiece, and one token for each byte.
func withBytes() map[string]int {
	vocabulary := map[string]int{"<unk>": 0, "<s>": 1, "</s>": 2}
	for b := range 256 {
		vocabulary[fmt.Sprintf("<0x%02X>", b)] = len(vocabulary)
	}
	return vocabulary
}

// transparent is a model whose ids show every byte, and where each word starts.
func transparent() object {
	return object{"type": "BPE", "vocab": withBytes(), "merges": []string{}, "byte_fallback": true, "end_of_word_suffix": "\x02"}
}

// learn makes a small vocabulary with merges, from neighbours in some texts. It lacks the rarer characters.
func learn(spell func(string) string) (vocabulary map[string]int, merges [][]string) {
	vocabulary = withBytes()
	add := func(token string) {
		if _, ok := vocabulary[token]; !ok {
			vocabulary[token] = len(vocabulary)
		}
	}
	for _, text := range randomTexts(150) {
		var previous string
		for text = spell(text); text != ""; {
			_, size := utf8.DecodeRuneInString(text)
			token := text[:size]
			for end := size; end <= min(len(text), 12); end++ {
				if _, ok := vocabulary[text[:end]]; ok {
					token = text[:end]
				}
			}
			add(token)
			if _, ok := vocabulary[previous+token]; !ok {
				add(previous + token)
				merges = append(merges, []string{previous, token})
			}
			previous, text = token, text[len(token):]
		}
	}
	return vocabulary, merges
}

func marked(text string) string { return strings.ReplaceAll(text, " ", "▁") }

// writeTokenizer writes a tokenizer.json with a model and the fields of a JSON object, and returns its path.
func writeTokenizer(t testing.TB, model any, fields string) string {
	t.Helper()
	file := object{"version": "1.0", "model": model}
	if err := json.Unmarshal([]byte("{"+fields+"}"), &file); err != nil {
		t.Fatalf("%v in %s", err, fields)
	}
	data, _ := json.Marshal(file)
	return filepath.Join(writeFolder(t, map[string]string{mainFile: string(data)}), mainFile)
}

func writeFolder(t testing.TB, files map[string]string) string {
	t.Helper()
	folder := t.TempDir()
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(folder, name), []byte(text), 0o666); err != nil {
			t.Fatal(err)
		}
	}
	return folder
}

func mustLoad(t testing.TB, uri string) *Tokenizer {
	t.Helper()
	tok, err := Load(uri)
	if err != nil {
		t.Fatal(err)
	}
	return tok
}

func with(model, settings object) object {
	model = maps.Clone(model)
	maps.Copy(model, settings)
	return model
}

// addedTokens writes that list. After a bar, a token has the first letters of the settings that are true, and S for special.
func addedTokens(tokens ...string) string {
	var list []object
	for i, token := range tokens {
		at := strings.LastIndexByte(token, '|')
		has := func(letter string) bool { return strings.Contains(token[at:], letter) }
		list = append(list, object{
			"id": i, "content": token[:at], "single_word": has("s"), "lstrip": has("l"), "rstrip": has("r"), "normalized": has("n"), "special": has("S"),
		})
	}
	data, _ := json.Marshal(list)
	return `"added_tokens": ` + string(data)
}

// The stages of some models that the Hub serves only to those who have accepted their terms.
const (
	bosTemplate = `{"type": "TemplateProcessing", "special_tokens": {"<s>": {"id": "<s>", "ids": [1], "tokens": ["<s>"]}},
		"single": [{"SpecialToken": {"id": "<s>", "type_id": 0}}, {"Sequence": {"id": "A", "type_id": 0}}],
		"pair": [{"SpecialToken": {"id": "<s>", "type_id": 0}}, {"Sequence": {"id": "A", "type_id": 0}},
			{"SpecialToken": {"id": "<s>", "type_id": 1}}, {"Sequence": {"id": "B", "type_id": 1}}]}`
	sentencePieceEnds = `"post_processor": ` + bosTemplate + `, "decoder": {"type": "Sequence", "decoders": [
		{"type": "Replace", "pattern": {"String": "▁"}, "content": " "}, {"type": "ByteFallback"}, {"type": "Fuse"},
		{"type": "Strip", "content": " ", "start": 1, "stop": 0}]}`
	llama2 = sentencePieceEnds + `, "normalizer": {"type": "Sequence", "normalizers": [
		{"type": "Prepend", "prepend": "▁"}, {"type": "Replace", "pattern": {"String": " "}, "content": "▁"}]}`
	firstMetaspace = `{"type": "Metaspace", "replacement": "▁", "prepend_scheme": "first", "split": false}`
	mistral        = sentencePieceEnds + `, "pre_tokenizer": ` + firstMetaspace
	byteLevel      = `{"type": "ByteLevel", "add_prefix_space": false, "trim_offsets": true, "use_regex": false}`
)

func splitThenBytes(digits string) string {
	return `"decoder": ` + byteLevel + `, "pre_tokenizer": {"type": "Sequence", "pretokenizers": [{"type": "Split", "behavior": "Isolated", "invert": false,
		"pattern": {"Regex": "(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\\r\\n\\p{L}\\p{N}]?\\p{L}+|\\p{N}` + digits +
		`| ?[^\\s\\p{L}\\p{N}]+[\\r\\n]*|\\s*[\\r\\n]+|\\s+(?!\\S)|\\s+"}}, ` + byteLevel + `]}`
}

var (
	llama3 = splitThenBytes("{1,3}") + `, "post_processor": {"type": "Sequence", "processors": [` + byteLevel + ", " + bosTemplate + "]}"
	qwen2  = splitThenBytes("") + `, "normalizer": {"type": "NFC"}, "post_processor": ` + byteLevel
)
