package viz

import (
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/gonabla/gonabla/gradients/optim"
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/internal/model/private"
	"github.com/gonabla/gonabla/internal/option"
	"github.com/gonabla/gonabla/viz/internal/history"
	"github.com/gonabla/gonabla/viz/internal/shade"
)

// Setting records a hyperparameter of a [Watch], such as Setting("batch", 64). The dashboard searches and sorts
// runs by their settings. A value other than a number or a bool is recorded as fmt prints it. Watch itself
// records the optimiser's name, rate and options, and the number of parameters.
func Setting(name string, value any) Option {
	if name == "" {
		raw.Failf("Setting", "the name is empty")
	}
	setting := history.Setting{Name: settingText(name), Value: settingValue(value)}
	return option.New("Setting", func(s *settings) { s.hyperparameters = append(s.hyperparameters, setting) })
}

func settingText(text string) string { return clip(strings.ToValidUTF8(text, "\uFFFD")) }

// settingValue returns a float64 where that prints as the value does, and otherwise a bool or a string.
func settingValue(value any) any {
	if _, named := value.(fmt.Stringer); !named {
		switch v := reflect.ValueOf(value); {
		case v.Kind() == reflect.Bool:
			return v.Bool()
		case v.CanFloat() && shade.Finite(v.Float()):
			number, _ := strconv.ParseFloat(fmt.Sprint(value), 64) // so that float32(0.1) stays 0.1
			return number
		case v.CanInt() && math.Abs(float64(v.Int())) < 1<<53:
			return float64(v.Int())
		case v.CanUint() && v.Uint() < 1<<53:
			return float64(v.Uint())
		}
	}
	return settingText(fmt.Sprint(value))
}

// settingsOf returns the user's settings and the optimiser's, sorted by name. The user's last word counts.
func settingsOf(opt *optim.Optimizer, given []history.Setting) (all []history.Setting) {
	state, size := private.Of(opt), 0
	for _, param := range opt.Params() {
		if param.Trainable() {
			size += param.Size()
		}
	}
	values := map[string]any{"rate": math.Float64frombits(state.Rate.Load()), "parameters": float64(size)}
	maps.Copy(values, state.Hyperparameters)
	for _, setting := range given {
		values[setting.Name] = setting.Value
	}
	if len(values) > history.MostSettings {
		raw.Failf("Watch", "the run has %d settings with the optimiser's own, and takes %d", len(values), history.MostSettings)
	}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		all = append(all, history.Setting{Name: name, Value: settingValue(values[name])})
	}
	return all
}
