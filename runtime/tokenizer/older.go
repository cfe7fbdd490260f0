package tokenizer

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/tokenizer/internal/pipeline"
	"github.com/gonabla/gonabla/runtime/vfs"
)

// convertOlder writes the tokenizer.json for a folder from before that format, where the class
// of tokenizer stands for its stages. absence is the error from looking for that file.
func convertOlder(f *folder, c config, absence error) ([]byte, error) {
	file := pipeline.File{Version: "1.0", AddedTokens: []pipeline.AddedToken{}}
	var vocabulary map[string]int
	token := func(role string) string { return cmp.Or(c.special[role].Content, c.family.special[role]) }
	switch c.family.class {
	case bert.class:
		for i, line := range lines(f.read("vocab.txt")) {
			if i == 0 {
				vocabulary = map[string]int{}
			}
			vocabulary[line] = i
		}
		file.Model = pipeline.ModelFile{Type: "WordPiece", UnkToken: new(token("unk")), Prefix: "##", LongestWord: new(100)}
		file.Normalizer = pipeline.Stage{
			"type": "BertNormalizer", "clean_text": true, "handle_chinese_chars": true, "strip_accents": nil, "lowercase": true,
		}
		file.PreTokenizer = pipeline.Stage{"type": "BertPreTokenizer"}
		file.PostProcessor = pipeline.Stage{"type": "BertProcessing"}
		file.Decoder = pipeline.Stage{"type": "WordPiece", "prefix": "##", "cleanup": true}
	case gpt2.class, roberta.class:
		f.readJSON("vocab.json", &vocabulary)
		merges := lines(f.read("merges.txt"))
		if vocabulary != nil && merges == nil {
			return nil, errors.New(vfs.Join(f.uri, "merges.txt") + " is missing or empty")
		}
		file.Model.Type = "BPE"
		file.Model.Merges, _ = json.Marshal(merges)
		file.PreTokenizer = pipeline.Stage{"type": "ByteLevel", "add_prefix_space": false, "trim_offsets": true}
		file.Decoder = file.PreTokenizer
		if c.family.class == roberta.class {
			file.PostProcessor = pipeline.Stage{"type": "RobertaProcessing", "add_prefix_space": false, "trim_offsets": true}
		}
	}
	if vocabulary == nil {
		if len(f.files) == 0 {
			return nil, absence
		}
		return nil, fmt.Errorf("%w; to make that file, load the tokenizer with transformers' AutoTokenizer and call save_pretrained", absence)
	}
	for _, role := range roles {
		content := token(role)
		id, known := vocabulary[content]
		if known && content != "" && c.special[role].Content == "" { // applyTo adds those that the files name
			file.AddedTokens = append(file.AddedTokens, pipeline.AddedToken{ID: id, Content: content, Special: true})
		}
		if file.PostProcessor != nil && (role == "sep" || role == "cls") {
			if !known {
				return nil, status.Errorf(status.InvalidArgument, "", "%s: the vocabulary lacks %s", f.uri, content)
			}
			file.PostProcessor[role] = []any{content, id}
		}
	}
	file.Model.Vocab, _ = json.Marshal(vocabulary)
	return json.Marshal(file)
}

// lines returns those of a file, without the empty ones at its end.
func lines(data []byte) (all []string) {
	for line := range strings.Lines(strings.TrimRight(string(data), "\r\n")) {
		all = append(all, strings.TrimRight(line, " \t\r\n"))
	}
	return all
}
