//go:build go1.27

// Package json stands in for the generic part of encoding/json/v2.
package json

import (
	"encoding/json/jsontext"
	"encoding/json/v2"

	"github.com/gonabla/gonabla/kernel/interp/internal/bindings/generic/compiled"
)

// GetOption returns the value that setter's option has in opts, and whether it is set.
func GetOption[T any](opts json.Options, setter func(T) json.Options) (T, bool) {
	var zero T
	value, ok := compiled.JSONOption(opts, setter(zero), zero)
	return value.(T), ok
}

// MarshalFunc returns a marshaler that gives the JSON of each T by fn.
func MarshalFunc[T any](fn func(T) ([]byte, error)) *json.Marshalers {
	return compiled.JSONMarshalFunc((*T)(nil), func(v any) ([]byte, error) { return fn(v.(T)) })
}

// MarshalToFunc returns a marshaler that writes each T by fn.
func MarshalToFunc[T any](fn func(*jsontext.Encoder, T) error) *json.Marshalers {
	return compiled.JSONMarshalToFunc((*T)(nil), func(enc *jsontext.Encoder, v any) error { return fn(enc, v.(T)) })
}

// UnmarshalFunc returns an unmarshaler that fills each T from its JSON by fn.
func UnmarshalFunc[T any](fn func([]byte, T) error) *json.Unmarshalers {
	return compiled.JSONUnmarshalFunc((*T)(nil), func(text []byte, v any) error { return fn(text, v.(T)) })
}

// UnmarshalFromFunc returns an unmarshaler that reads each T by fn.
func UnmarshalFromFunc[T any](fn func(*jsontext.Decoder, T) error) *json.Unmarshalers {
	return compiled.JSONUnmarshalFromFunc((*T)(nil), func(dec *jsontext.Decoder, v any) error { return fn(dec, v.(T)) })
}
