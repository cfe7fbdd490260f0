package checkpoint

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/gonabla/gonabla/gradients/internal/named"
	"github.com/gonabla/gonabla/gradients/nn"
	"github.com/gonabla/gonabla/internal/eager"
	"github.com/gonabla/gonabla/internal/option"
	"github.com/gonabla/gonabla/internal/raw"
	"github.com/gonabla/gonabla/internal/safetensors"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// LoadPyTorch gives a model the weights of a state_dict that PyTorch saved as
// safetensors, all or none of them. Keys match the model's paths whatever their case
// and underscores, so "conv1.running_mean" is "Conv1.RunningMean". Convolutions,
// attention and recurrent layers are converted.
//
// PyTorch flattens an image channel by channel, and gonabla pixel by pixel, so a
// layer that takes a flattened image needs its weights reordered. That is done where
// an nn.Sequential shows it. Where it cannot be seen, LoadPyTorch refuses, and names
// the layers that need [Flattened], [Unflattened] or [SameOrder]. It also takes
// [Rename] and [Skip].
func LoadPyTorch(uri string, model any, options ...Option) error {
	return attempt("LoadPyTorch", uri, func(*eager.Device) error {
		s := settings{flattened: map[string]int{}, unflattened: map[string]int{}}
		option.Apply("", &s, options, "Rename", "Skip", "Flattened", "Unflattened", "SameOrder")
		if name := strings.ToLower(uri); strings.HasSuffix(name, ".pt") || strings.HasSuffix(name, ".pth") {
			failf("PyTorch's pickles cannot be read; write the weights with safetensors.torch.save_file(model.state_dict(), path)")
		}
		variables, holders := named.OfModel("", model)
		if len(variables) == 0 {
			failf("the model, a %T, has no variables", model)
		}
		return withFile(uri, func(file *safetensors.File) error {
			if file.Metadata[manifestKey] != "" {
				failf("this is a gonabla checkpoint; read it with checkpoint.Load")
			}
			entries, faults := matchKeys(variables, holders, s.renamed(file.Entries))
			if len(faults) > 0 {
				return named.Refuse("", faults)
			}
			return convert(file, entries, variables, holders, &s)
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
// any text: a mask that PyTorch kept as a buffer, or the second name of a tied weight.
func Skip(pattern string) Option {
	matcher := regexp.MustCompile("^" + strings.ReplaceAll(regexp.QuoteMeta(strings.ToValidUTF8(pattern, "")), `\*`, ".*") + "$")
	return Option(option.New("Skip", func(s *settings) {
		s.rename = append(s.rename, func(key string) string {
			if matcher.MatchString(key) {
				return ""
			}
			return key
		})
	}))
}

// renamed returns the entries that count, under their new names.
func (s *settings) renamed(entries []safetensors.Entry) (kept []safetensors.Entry) {
	for _, entry := range entries {
		for _, rename := range s.rename {
			if entry.Name != "" {
				entry.Name = rename(entry.Name)
			}
		}
		if entry.Name != "" && !strings.HasSuffix(entry.Name, "num_batches_tracked") {
			kept = append(kept, entry)
		}
	}
	return kept
}

// fold drops what differs between Python's names and Go's.
func fold(key string) string { return strings.ToLower(strings.ReplaceAll(key, "_", "")) }

// below returns the path of a field.
func below(path, field string) string { return strings.TrimPrefix(path+"."+field, ".") }

// pytorchKeys returns, by path, the keys that PyTorch may have for the variables that it names otherwise.
func pytorchKeys(holders []named.Holder) map[string][]string {
	keys := map[string][]string{}
	alias := func(linear, before, after string) {
		for _, field := range []string{"Weight", "Bias"} {
			path := below(linear, field)
			keys[path] = append(keys[path], before+field+after)
		}
	}
	recurrent := func(path, theirs, suffix string) {
		alias(below(path, "Input"), below(theirs, ""), "_ih"+suffix)
		alias(below(path, "Hidden"), below(theirs, ""), "_hh"+suffix)
	}
	for _, holder := range slices.Backward(holders) {
		switch layer := holder.Pointer.(type) {
		case *nn.AttentionLayer:
			alias(below(holder.Path, "In"), below(holder.Path, "in_proj_"), "")
			alias(below(holder.Path, "Out"), below(holder.Path, "out_proj."), "")
		case *nn.LSTMLayer, *nn.GRULayer:
			recurrent(holder.Path, holder.Path, "_l0")
			recurrent(holder.Path, holder.Path, "") // a cell
		case *nn.SequentialLayer: // may stand for one module with num_layers
			depth := 0
			for i, inner := range layer.Layers {
				switch inner.(type) {
				case *nn.LSTMLayer, *nn.GRULayer:
					recurrent(below(holder.Path, fmt.Sprint(i)), holder.Path, fmt.Sprint("_l", depth))
					depth++
				}
			}
		}
	}
	return keys
}

// matchKeys returns each variable's entry by its path, and says what is left over on either side.
func matchKeys(variables named.Variables, holders []named.Holder, entries []safetensors.Entry) (matched map[string]safetensors.Entry, faults []string) {
	free := map[string]safetensors.Entry{}
	for _, entry := range entries {
		if other, taken := free[fold(entry.Name)]; taken {
			failf("the keys %q and %q cannot be told apart; Rename one", other.Name, entry.Name)
		}
		free[fold(entry.Name)] = entry
	}
	matched = map[string]safetensors.Entry{}
	aliases := pytorchKeys(holders)
	var absent, extra []string
	for _, path := range slices.Sorted(maps.Keys(variables)) {
		keys := append(aliases[path], path)
		if i := slices.IndexFunc(keys, func(key string) bool { return free[fold(key)].Name != "" }); i >= 0 {
			matched[path] = free[fold(keys[i])]
			delete(free, fold(keys[i]))
		} else {
			absent = append(absent, path)
		}
	}
	for _, entry := range free {
		extra = append(extra, entry.Name)
	}
	if absent != nil {
		faults = append(faults, "the file has no key for "+some(absent))
	}
	if extra != nil {
		faults = append(faults, "the model has no variable for "+some(extra)+" (see checkpoint.Rename and Skip)")
	}
	return matched, faults
}

// some lists the first few names.
func some(names []string) string {
	const shown = 10
	if slices.Sort(names); len(names) > shown {
		return fmt.Sprintf("%q and %d more", names[:shown], len(names)-shown)
	}
	return fmt.Sprintf("%q", names)
}

// convert reads the entries, gives them our layouts, and assigns them.
func convert(file *safetensors.File, entries map[string]safetensors.Entry, variables named.Variables, holders []named.Holder, s *settings) (err error) {
	filters := filtersOf(holders)
	values := map[string]*tensor.Tensor{}
	defer release(values)
	for path, entry := range entries {
		if values[path], err = file.Read(entry); err != nil {
			return err
		}
	}
	raw.Scratch(func() *tensor.Tensor {
		values := maps.Clone(values)
		for path, x := range values {
			if filters[variables[path]] && x.Rank() == 3 {
				values[path] = x.Permute(0, 2, 1)
			} else if filters[variables[path]] && x.Rank() == 4 {
				values[path] = x.Permute(0, 2, 3, 1)
			}
		}
		if faults := variables.Misfits(values); len(faults) > 0 {
			err = named.Refuse("", faults)
			return nil
		}
		orders := ordersOf(variables, holders, s)
		for path, x := range values {
			values[path] = orders[variables[path]].apply(x)
		}
		err = variables.Assign(values, func() {})
		return nil
	})
	return err
}
