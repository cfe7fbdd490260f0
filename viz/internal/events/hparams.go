package events

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/gonabla/gonabla/internal/base/ints"
	"github.com/gonabla/gonabla/viz/internal/history"
	"github.com/gonabla/gonabla/viz/internal/shade"
)

// A run's settings are stored as TensorBoard's HParams plugin stores them, and as PyTorch's add_hparams does.
const (
	hparamsPlugin = "hparams"
	hparamsTag    = "_hparams_/session_start_info"

	// The fields of PluginData, HParamsPluginData, SessionStartInfo, a map's entry and google.protobuf.Value.
	pluginContent                       = 2
	hparamsStart                        = 3
	startSettings                       = 1
	entryKey, entryValue                = 1, 2
	kindNumber, kindString, kindBoolean = 2, 3, 4
)

func encodeSettings(settings []history.Setting) message {
	var start message
	for _, s := range settings {
		var value message
		switch v := s.Value.(type) {
		case float64:
			value = value.WithDouble(kindNumber, v)
		case string:
			value = value.With(kindString, []byte(v))
		case bool:
			value = value.WithInts(kindBoolean, ints.OneIf(v))
		}
		start = start.With(startSettings, message{}.With(entryKey, []byte(s.Name)).With(entryValue, value))
	}
	data := message{}.With(pluginName, []byte(hparamsPlugin)).With(pluginContent, message{}.With(hparamsStart, start))
	return tagged(hparamsTag).With(valueMetadata, message{}.With(metadataPlugin, data))
}

// decodeSettings returns the settings in a summary's value, sorted by name.
func decodeSettings(value message) (settings []history.Setting) {
	for entry := range value.Get(valueMetadata).Get(metadataPlugin).Get(pluginContent).Get(hparamsStart).All(startSettings) {
		v := entry.Get(entryValue)
		s := history.Setting{Name: text(string(entry.Get(entryKey))), Value: text(string(v.Get(kindString)))}
		if number := v.Double(kindNumber); !shade.Finite(number) {
			s.Value = fmt.Sprint(number)
		} else if v.Get(kindNumber) != nil {
			s.Value = number
		} else if v.Get(kindBoolean) != nil {
			s.Value = v.Int(kindBoolean) != 0
		}
		if settings = append(settings, s); len(settings) == history.MostSettings {
			break
		}
	}
	slices.SortStableFunc(settings, func(a, b history.Setting) int { return cmp.Compare(a.Name, b.Name) })
	return settings
}
