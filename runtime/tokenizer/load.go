package tokenizer

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/gonabla/gonabla/internal/format/hubname"
	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/tokenizer/internal/pipeline"
	"github.com/gonabla/gonabla/runtime/vfs"
	_ "github.com/gonabla/gonabla/runtime/vfs/hf"  // models come from hf://
	_ "github.com/gonabla/gonabla/runtime/vfs/web" // and from https://
)

// The files of a tokenizer, in a model's folder.
const (
	mainFile         = "tokenizer.json"
	configFile       = "tokenizer_config.json"
	specialFile      = "special_tokens_map.json"
	addedFile        = "added_tokens.json"
	templateFile     = "chat_template.jinja"
	toolTemplateFile = "additional_chat_templates/tool_use.jinja"
)

// Load reads a tokenizer from a model's folder, at any URI, or from its tokenizer.json. The special
// tokens and the chat template come from the files beside that. A JSON file of another name is read by itself.
//
// An older folder with no tokenizer.json may have BERT's vocab.txt, or GPT-2's vocab.json and merges.txt.
func Load(uri string) (*Tokenizer, error) {
	t, err := load(uri)
	if err != nil {
		code := status.CodeOf(err)
		if code == status.Unknown {
			code = status.InvalidArgument
		}
		return nil, status.Errorf(code, "tokenizer.Load", "%w", hubname.Suggest(uri, err))
	}
	return t, nil
}

func load(uri string) (*Tokenizer, error) {
	if uri == "" {
		return nil, errors.New("the path is empty")
	}
	f := &folder{uri: uri, files: map[string][]byte{}}
	name, named := vfs.Base(uri), uri
	switch {
	case name == mainFile:
		f.uri = vfs.Dir(uri)
	case strings.HasSuffix(strings.ToLower(name), ".json"):
		f.uri = ""
	default:
		named = vfs.Join(uri, mainFile)
	}
	data, err := readText(named)
	if err != nil && (named == uri || !isAbsence(uri, err)) {
		if status.CodeOf(err) == status.FailedPrecondition && named != uri {
			return nil, fmt.Errorf("%w; name a model's folder, or a file that ends in .json", err)
		}
		return nil, err
	}
	c := readConfig(f)
	if err != nil && f.err == nil {
		data, err = convertOlder(f, c, err)
	}
	if err := cmp.Or(f.err, err); err != nil {
		return nil, err
	}
	var file pipeline.File
	if err := decode(data, &file); err != nil {
		return nil, fmt.Errorf("%s: %w", named, err)
	}
	if file.Model.Vocab == nil {
		return nil, fmt.Errorf("%s is not a %s, since it has no model with a vocabulary; name that file or its folder", named, mainFile)
	}
	c.applyTo(&file)
	stages, err := pipeline.New(&file, c.SplitSpecial)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", named, err)
	}
	c.settle(stages)
	f.files[mainFile] = data
	return &Tokenizer{stages, c, f.files}, nil
}

func readText(uri string) ([]byte, error) {
	data, err := vfs.ReadFile(uri)
	if err == nil {
		data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	}
	return data, err
}

// isAbsence reports whether an error says that a folder lacks a file. A bucket on the web says "forbidden" for that.
func isAbsence(folder string, err error) bool {
	scheme, _, _ := vfs.Resolve(folder)
	code := status.CodeOf(err)
	return code == status.NotFound || code == status.PermissionDenied && strings.HasPrefix(scheme, "http")
}

func decode(data []byte, into any) error {
	err := json.Unmarshal(data, into)
	syntax, ok := errors.AsType[*json.SyntaxError](err)
	switch {
	case bytes.HasPrefix(data, []byte("version https://git-lfs")):
		return errors.New("it is a Git LFS pointer, and not the file itself; run git lfs pull")
	case ok:
		line := 1 + bytes.Count(data[:min(int(syntax.Offset), len(data))], []byte("\n"))
		return fmt.Errorf("it is not valid JSON, at line %d: %w", line, err)
	}
	return err
}

// A folder reads the files that a tokenizer may have. It keeps them, and the first failure.
type folder struct {
	uri   string // "" if there is none
	files map[string][]byte
	err   error
}

// read returns a file, or nil if it is absent.
func (f *folder) read(name string) []byte {
	if f.uri == "" || f.err != nil {
		return nil
	}
	data, err := readText(vfs.Join(f.uri, name))
	if err != nil {
		if !isAbsence(f.uri, err) {
			f.err = err
		}
		return nil
	}
	f.files[name] = append([]byte{}, data...)
	return f.files[name]
}

func (f *folder) readJSON(name string, into ...any) {
	data := f.read(name)
	for _, value := range into {
		if data != nil {
			f.check(name, decode(data, value))
		}
	}
}

func (f *folder) check(name string, err error) {
	if err != nil && f.err == nil {
		f.err = fmt.Errorf("%s: %w", vfs.Join(f.uri, name), err)
	}
}

// Save writes the tokenizer into a folder, where [Load] and transformers find it. It makes the folder if need be.
func (t *Tokenizer) Save(folder string) error {
	t.loaded()
	if folder == "" {
		return status.Errorf(status.InvalidArgument, "Save", "the path is empty")
	}
	files := maps.Clone(t.files)
	files[configFile] = t.config.complete(files[configFile])
	// Those of another tokenizer must not stay beside these.
	for _, name := range []string{mainFile, configFile, specialFile, addedFile, templateFile, toolTemplateFile} {
		uri := vfs.Join(folder, name)
		var err error
		if files[name] == nil {
			if err = vfs.Remove(uri); status.CodeOf(err) == status.NotFound {
				continue
			}
		} else if err = vfs.MkdirAll(vfs.Dir(uri)); err == nil {
			err = vfs.WriteFile(uri, files[name])
		}
		if err != nil {
			return err
		}
	}
	return nil
}
