package tokenizer

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/gonabla/gonabla/runtime/tokenizer/internal/pipeline"
)

// config is what transformers keeps beside a tokenizer.json.
type config struct {
	storedConfig
	family family
	// special is by role, such as "eos", and extra has the special tokens with no role.
	special map[string]pipeline.AddedToken
	extra   []pipeline.AddedToken
	// added is those that are listed with their ids, in order of id.
	added []pipeline.AddedToken
	// templates is by name: "default", and perhaps "tool_use".
	templates          map[string]string
	maxLength, padType int

	padLeft, truncateLeft, cleanUp bool
}

// storedConfig is the part of tokenizer_config.json that has a fixed form.
type storedConfig struct {
	Class          string                      `json:"tokenizer_class"`
	Added          map[int]pipeline.AddedToken `json:"added_tokens_decoder"`
	Template       json.RawMessage             `json:"chat_template"`
	MaxLength      float64                     `json:"model_max_length"`
	PaddingSide    string                      `json:"padding_side"`
	TruncationSide string                      `json:"truncation_side"`
	CleanUp        bool                        `json:"clean_up_tokenization_spaces"`
	SplitSpecial   bool                        `json:"split_special_tokens"`
	AddPrefixSpace *bool                       `json:"add_prefix_space"`
	Lowercase      *bool                       `json:"do_lower_case"`
	StripAccents   *bool                       `json:"strip_accents"`
	Chinese        *bool                       `json:"tokenize_chinese_chars"`
}

// A family is a class of transformers, which supplies what the files leave out.
type family struct {
	class string
	// special has the usual token for each role.
	special map[string]string
	padLeft bool
}

var (
	bert    = family{class: "BertTokenizer", special: map[string]string{"unk": "[UNK]", "sep": "[SEP]", "pad": "[PAD]", "cls": "[CLS]", "mask": "[MASK]"}}
	gpt2    = family{class: "GPT2Tokenizer", special: map[string]string{"unk": "<|endoftext|>", "bos": "<|endoftext|>", "eos": "<|endoftext|>"}}
	roberta = family{class: "RobertaTokenizer", special: map[string]string{
		"bos": "<s>", "cls": "<s>", "eos": "</s>", "sep": "</s>", "unk": "<unk>", "pad": "<pad>", "mask": "<mask>",
	}}

	// families is by the name of a class or the type of a model, in lower case.
	families = map[string]family{
		"bert": bert, "distilbert": bert, "electra": bert, "mobilebert": bert, "gpt2": gpt2, "roberta": roberta, "bart": roberta,
		"xlmroberta": {class: "XLMRobertaTokenizer", special: roberta.special},
		"t5":         {class: "T5Tokenizer", special: map[string]string{"eos": "</s>", "unk": "<unk>", "pad": "<pad>"}},
		"llama":      {class: "LlamaTokenizer", special: map[string]string{"bos": "<s>", "eos": "</s>", "unk": "<unk>"}, padLeft: true},
		"qwen2":      {class: "Qwen2Tokenizer", special: map[string]string{"eos": "<|endoftext|>", "pad": "<|endoftext|>", "unk": "<|endoftext|>"}},
	}
)

func readConfig(f *folder) config {
	c := config{special: map[string]pipeline.AddedToken{}, templates: map[string]string{}}
	var all map[string]json.RawMessage
	f.readJSON(configFile, &c.storedConfig, &all)
	name := c.Class
	if name == "" {
		var model struct {
			Class string `json:"tokenizer_class"`
			Type  string `json:"model_type"`
		}
		f.readJSON("config.json", &model)
		if name = cmp.Or(model.Class, model.Type); name == "llama" { // such models have tokenizers of many classes
			name = ""
		}
	}
	c.family = families[strings.NewReplacer("tokenizerfast", "", "tokenizer", "", "-", "").Replace(strings.ToLower(name))]
	c.family.special = maps.Clone(c.family.special)
	if c.Added == nil { // older releases kept these in files of their own
		var ids map[string]int
		f.readJSON(specialFile, &all)
		f.readJSON(addedFile, &ids)
		for token, id := range ids {
			c.added = append(c.added, pipeline.AddedToken{ID: id, Content: token, Normalized: true})
		}
	}
	for id, token := range c.Added {
		token.ID = id
		c.added = append(c.added, token)
	}
	slices.SortFunc(c.added, func(a, b pipeline.AddedToken) int { return a.ID - b.ID })
	c.readSpecial(all)
	c.readTemplates(f)
	if 0 < c.MaxLength && c.MaxLength < 1e9 { // 1e30 stands for no limit
		c.maxLength = int(c.MaxLength)
	}
	return c
}

// specialToken reads a string, or an object with the settings of an added token.
func specialToken(data json.RawMessage) (token pipeline.AddedToken, ok bool) {
	if json.Unmarshal(data, &token.Content) != nil && json.Unmarshal(data, &token) != nil {
		return token, false
	}
	token.Special = true
	return token, token.Content != ""
}

func (c *config) readSpecial(all map[string]json.RawMessage) {
	for _, key := range []string{"additional_special_tokens", "extra_special_tokens"} {
		var list []json.RawMessage
		if json.Unmarshal(all[key], &list) != nil {
			_ = json.Unmarshal(all[key], &all) // some models name theirs, as in {"image_token": "<image>"}
		}
		for _, data := range list {
			if token, ok := specialToken(data); ok {
				c.extra = append(c.extra, token)
			}
		}
	}
	for key, data := range all {
		if role, isToken := strings.CutSuffix(key, "_token"); isToken {
			delete(c.family.special, role) // even null overrides the usual one
			if token, ok := specialToken(data); ok {
				c.special[role] = token
			}
		}
	}
}

func (c *config) readTemplates(f *folder) {
	if source := f.read(templateFile); source != nil {
		c.templates["default"] = string(source)
		if source := f.read(toolTemplateFile); source != nil {
			c.templates["tool_use"] = string(source)
		}
		return
	}
	var source string
	var named []struct{ Name, Template string }
	if c.Template != nil && json.Unmarshal(c.Template, &source) != nil {
		f.check(configFile, json.Unmarshal(c.Template, &named))
	}
	if source != "" {
		c.templates["default"] = source
	}
	for _, one := range named {
		c.templates[one.Name] = one.Template
	}
}

// roles are in the order in which transformers gives ids to special tokens that the vocabulary lacks.
var roles = []string{"bos", "eos", "unk", "sep", "pad", "cls", "mask"}

// applyTo makes the changes to a tokenizer.json that transformers makes for these settings.
func (c *config) applyTo(file *pipeline.File) {
	override := func(stage pipeline.Stage, kind, setting string, value *bool) {
		if stage.Type() == kind && value != nil {
			stage[setting] = *value
		}
	}
	override(file.Normalizer, "BertNormalizer", "lowercase", c.Lowercase)
	override(file.Normalizer, "BertNormalizer", "strip_accents", c.StripAccents)
	override(file.Normalizer, "BertNormalizer", "handle_chinese_chars", c.Chinese)
	override(file.PreTokenizer, "ByteLevel", "add_prefix_space", c.AddPrefixSpace)

	c.padLeft, c.truncateLeft = c.family.padLeft, file.Truncation != nil && file.Truncation.Direction == "Left"
	if padding := file.Padding; padding != nil {
		c.padLeft, c.padType = padding.Direction == "Left", padding.PadTypeID
		if _, named := c.special["pad"]; !named {
			c.family.special = maps.Collect(maps.All(c.family.special))
			c.family.special["pad"] = padding.PadToken
		}
	}
	c.padLeft = c.PaddingSide == "left" || c.PaddingSide == "" && c.padLeft
	c.truncateLeft = c.TruncationSide == "left" || c.TruncationSide == "" && c.truncateLeft

	var named []pipeline.AddedToken
	for _, role := range slices.Concat(roles, slices.Sorted(maps.Keys(c.special))) {
		named = append(named, c.special[role])
	}
	named = append(named, c.extra...)
	known := map[string]bool{}
	add := func(token pipeline.AddedToken, again bool) {
		if again || !known[token.Content] {
			file.AddedTokens, known[token.Content] = append(file.AddedTokens, token), true
		}
	}
	for _, token := range file.AddedTokens {
		known[token.Content] = true
	}
	for _, token := range c.added {
		if i := slices.IndexFunc(named, func(other pipeline.AddedToken) bool { return other.Content == token.Content }); c.Added == nil && i >= 0 {
			token = named[i]
		}
		add(token, c.Added != nil) // the config's own list overrides the settings in tokenizer.json
	}
	for _, token := range named {
		add(token, false)
	}
}

// settle takes what depends on the vocabulary.
func (c *config) settle(stages *pipeline.Pipeline) {
	for role, content := range c.family.special {
		if _, ok := stages.ID(content); ok {
			c.special[role] = pipeline.AddedToken{Content: content}
		}
	}
	c.cleanUp = c.CleanUp && stages.Kind != "BPE" // in BPE the spaces are the text's own
}

// complete adds to a tokenizer_config.json what the model's config.json implied, so that it stands alone.
func (c *config) complete(stored []byte) []byte {
	all := map[string]any{"tokenizer_class": cmp.Or(c.family.class, "PreTrainedTokenizerFast")}
	for role, token := range c.special {
		all[role+"_token"] = token.Content
	}
	var own map[string]json.RawMessage
	_ = json.Unmarshal(stored, &own) // Load has checked it
	for key, value := range own {
		if key != "tokenizer_class" || c.Class != "" {
			all[key] = value
		}
	}
	data, _ := json.MarshalIndent(all, "", "  ")
	return append(data, '\n')
}
