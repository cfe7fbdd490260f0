package checkpoint

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/gonabla/gonabla/gradients/internal/named"
	"github.com/gonabla/gonabla/internal/core/devices"
	"github.com/gonabla/gonabla/internal/format/safetensors"
	"github.com/gonabla/gonabla/internal/option"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// LoadPyTorch gives a model the weights of a state_dict that PyTorch saved as
// safetensors, all or none of them. The URI names a file, the index of its shards, such as
// model.safetensors.index.json, or a model's folder that has either. Keys match the model's paths whatever their case
// and underscores, so "conv1.running_mean" is "Conv1.RunningMean". Convolutions,
// attention and recurrent layers are converted. A tied weight may have any or all of its names.
//
// PyTorch flattens an image channel by channel, and gonabla pixel by pixel, so a
// layer that takes a flattened image needs its weights reordered. That is done where
// an nn.Sequential shows it. Where it cannot be seen, LoadPyTorch refuses, and names
// the layers that need [Flattened], [Unflattened] or [SameOrder]. It also takes
// [Rename], [Skip] and [Except].
//
// It takes little memory besides the model's. A remote file is copied to a temporary one first.
func LoadPyTorch(uri string, model any, options ...Option) error {
	return attempt("LoadPyTorch", uri, func(*devices.Device) error {
		s := settings{flattened: map[string]int{}, unflattened: map[string]int{}}
		option.Apply("", &s, options, "Rename", "Skip", "Except", "Flattened", "Unflattened", "SameOrder")
		if name := strings.ToLower(uri); strings.HasSuffix(name, ".pt") || strings.HasSuffix(name, ".pth") {
			failf("PyTorch's pickles cannot be read; write the weights with safetensors.torch.save_file(model.state_dict(), path)")
		}
		variables, structs := named.OfModel("", model)
		if len(variables) == 0 {
			failf("the model, a %T, has no variables", model)
		}
		for _, pattern := range s.excepted {
			if !slices.ContainsFunc(slices.Collect(maps.Keys(variables)), func(path string) bool { return pattern.MatchString(fold(path)) }) {
				failf("a pattern of Except fits none of the model's variables, which are %s", quoteFew(slices.Collect(maps.Keys(variables))))
			}
		}
		return safetensors.WithWeights(uri, func(file *safetensors.File) error {
			if file.Metadata[manifestKey] != "" {
				failf("this is a gonabla checkpoint; read it with checkpoint.Load")
			}
			entries, faults := matchKeys(s.keysOf(file), model, variables, structs, s.isExcepted)
			if len(faults) > 0 {
				return named.MismatchError("", faults)
			}
			maps.DeleteFunc(variables, func(path string, _ *tensor.Tensor) bool { return s.isExcepted(path) })
			return convert(file, entries, variables, structs, &s)
		})
	})
}

// Rename has [LoadPyTorch] replace the start of each key that starts with from, as in
// Rename("module.", ""). Several apply in turn.
func Rename(from, to string) Option {
	return Option(option.New("Rename", func(s *settings) {
		s.rename = append(s.rename, func(key string) string {
			if rest, ok := strings.CutPrefix(key, from); ok {
				return to + rest
			}
			return key
		})
	}))
}

// Skip has [LoadPyTorch] ignore the keys that match a pattern, in which * stands for
// any text, such as a mask that PyTorch kept as a buffer.
func Skip(pattern string) Option {
	matcher := regexp.MustCompile("^" + wildcards(pattern) + "$")
	return Option(option.New("Skip", func(s *settings) {
		s.rename = append(s.rename, func(key string) string {
			if matcher.MatchString(key) {
				return ""
			}
			return key
		})
	}))
}

// Except makes [LoadPyTorch] a partial load. The model's variables at or below a path keep their
// values, whether or not the file has keys for them, as a new head must. In the path, * stands for any text.
func Except(path string) Option {
	matcher := regexp.MustCompile("^" + wildcards(fold(path)) + `($|\.)`)
	return Option(option.New("Except", func(s *settings) { s.excepted = append(s.excepted, matcher) }))
}

func (s *settings) isExcepted(path string) bool {
	return slices.ContainsFunc(s.excepted, func(pattern *regexp.Regexp) bool { return pattern.MatchString(fold(path)) })
}

// wildcards returns the regular expression for a pattern in which * stands for any text.
func wildcards(pattern string) string {
	return strings.ReplaceAll(regexp.QuoteMeta(strings.ToValidUTF8(pattern, "")), `\*`, ".*")
}

// keysOf returns the keys of a file that count, under their new names.
func (s *settings) keysOf(file *safetensors.File) []fileKey {
	var keys []fileKey
	entries := map[string]safetensors.Entry{}
	for _, entry := range file.Entries {
		keys, entries[entry.Name] = append(keys, fileKey{name: entry.Name, entry: entry}), entry
	}
	// safetensors.torch.save_model stores a tied weight once, and maps its other names to that one in the metadata.
	for _, name := range slices.Sorted(maps.Keys(file.Metadata)) {
		if entry, ok := entries[file.Metadata[name]]; ok && entries[name].Name == "" {
			keys = append(keys, fileKey{name: name, entry: entry, implied: true})
		}
	}
	for i := range keys {
		for _, rename := range s.rename {
			if keys[i].name != "" {
				keys[i].name = rename(keys[i].name)
			}
		}
	}
	return slices.DeleteFunc(keys, func(key fileKey) bool { return key.name == "" || strings.HasSuffix(key.name, "num_batches_tracked") })
}

// quoteFew lists the first few names.
func quoteFew(names []string) string {
	const shown = 10
	if slices.Sort(names); len(names) > shown {
		return fmt.Sprintf("%q and %d more", names[:shown], len(names)-shown)
	}
	return fmt.Sprintf("%q", names)
}
