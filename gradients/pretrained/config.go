package pretrained

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math"
	"slices"
	"strconv"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/gonabla/gonabla/gradients/nn"
	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/vfs"
)

// The files of a model's folder, besides its weights.
const (
	configName       = "config.json"
	generationName   = "generation_config.json"
	preprocessorName = "preprocessor_config.json"
)

// A config is a JSON object of settings. Its methods take the value that transformers uses if
// a key is absent or null, and panic if a value is of the wrong type.
type config struct {
	// name says where it is, for errors.
	name   string
	values map[string]json.RawMessage
}

// readConfig returns nil if the file does not exist.
func readConfig(folder, name string) (*config, error) {
	text, err := vfs.ReadFile(vfs.Join(folder, name))
	if errors.Is(err, fs.ErrNotExist) && name != configName {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	c := &config{name: name}
	if text, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), text); err == nil {
		err = json.Unmarshal(text, &c.values)
	}
	if err != nil {
		return nil, status.Errorf(status.DataLoss, "", "%s is not a JSON object: %w", name, err)
	}
	return c, nil
}

func (c *config) write(folder string) error {
	text, err := json.MarshalIndent(c.values, "", "  ")
	if err != nil {
		return err
	}
	return vfs.WriteFile(vfs.Join(folder, c.name), append(text, '\n'))
}

func (c *config) clone() *config { return &config{c.name, maps.Clone(c.values)} }

func (c *config) set(key string, value any) { c.values[key], _ = json.Marshal(value) }

func (c *config) has(key string) bool { return c.values[key] != nil && string(c.values[key]) != "null" }

func (c *config) refuse(key, why string) {
	var value bytes.Buffer
	_ = json.Compact(&value, c.values[key]) // it has been parsed once
	panic(status.Errorf(status.InvalidArgument, "", "in %s, %s is %.100s, %s", c.name, key, &value, why))
}

func (c *config) unsupported(key string, implemented ...any) {
	message := fmt.Sprintf("in %s, %s is %.100s, which is not implemented", c.name, key, bytes.Join(bytes.Fields(c.values[key]), []byte(" ")))
	if len(implemented) > 0 {
		list, _ := json.Marshal(implemented)
		message += "; it may be one of " + string(list)
	}
	panic(status.Errorf(status.Unimplemented, "", "%s", message))
}

func get[V any](c *config, key string, value V, what string) V {
	if c.has(key) {
		var given V
		if json.Unmarshal(c.values[key], &given) != nil {
			c.refuse(key, "but must be "+what)
		}
		return given
	}
	return value
}

func (c *config) flag(key string, value bool) bool { return get(c, key, value, "true or false") }
func (c *config) text(key, value string) string    { return get(c, key, value, "a string") }

// object returns the settings under a key, which are none if it is absent.
func (c *config) object(key string) *config {
	return &config{c.name + "'s " + key, get(c, key, map[string]json.RawMessage{}, "an object")}
}

func (c *config) size(key string, value int) int {
	if value = get(c, key, value, "a whole number"); value < 1 || value > math.MaxInt32 {
		c.refuse(key, fmt.Sprint("but must be from 1 to ", math.MaxInt32))
	}
	return value
}

func (c *config) sizes(key string, values ...int) []int {
	if values = get(c, key, values, "a list of whole numbers"); len(values) == 0 || slices.Min(values) < 1 || slices.Max(values) > math.MaxInt32 {
		c.refuse(key, "but must be a list of positive numbers")
	}
	return values
}

func (c *config) positive(key string, value float64) float64 {
	if value = get(c, key, value, "a number"); value <= 0 {
		c.refuse(key, "but must be positive")
	}
	return value
}

// fraction returns a probability or an epsilon.
func (c *config) fraction(key string, value float64) float64 {
	if value = get(c, key, value, "a number"); value < 0 || value > 1 {
		c.refuse(key, "but must be from 0 to 1")
	}
	return value
}

// tokens returns one id, or a list of them.
func (c *config) tokens(key string) []int {
	if id, err := strconv.Atoi(string(c.values[key])); err == nil {
		return []int{id}
	}
	return get[[]int](c, key, nil, "an id or a list of ids")
}

// headWidth returns a width's share for each of the heads that a key counts.
func (c *config) headWidth(width int, key string, heads int) int {
	if heads = c.size(key, heads); width%heads != 0 {
		c.refuse(key, fmt.Sprint("which does not divide the width of ", width))
	}
	return width / heads
}

// only refuses a setting that is neither absent, null nor empty, nor one of the values that are implemented.
func (c *config) only(key string, implemented ...any) {
	value := fmt.Sprint(get[any](c, key, "", "JSON"))
	if value != "" && value != "map[]" && value != "[]" && !slices.ContainsFunc(implemented, func(v any) bool { return fmt.Sprint(v) == value }) {
		c.unsupported(key, implemented...)
	}
}

func (c *config) activation(key, value string) *nn.FuncLayer {
	switch c.text(key, value) {
	case "gelu":
		return nn.ExactGELU()
	case "gelu_new", "gelu_fast", "gelu_pytorch_tanh":
		return nn.GELU()
	case "relu":
		return nn.ReLU()
	case "silu", "swish":
		return nn.SiLU()
	}
	c.unsupported(key, "gelu", "gelu_new", "gelu_fast", "gelu_pytorch_tanh", "relu", "silu", "swish")
	return nil
}

func (c *config) dropout(key string, value float64) *nn.DropoutLayer {
	return nn.Dropout(c.fraction(key, value))
}
