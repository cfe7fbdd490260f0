//go:build go1.27

// Package jsontext stands in for the generic part of the standard package.
package jsontext

import (
	"encoding/json/jsontext"

	"github.com/gonabla/gonabla/kernel/interp/internal/bindings/generic/compiled"
)

// AppendFormat appends the JSON value src, formatted by the options.
func AppendFormat[Bytes ~[]byte | ~string](dst []byte, src Bytes, opts ...jsontext.Options) ([]byte, error) {
	return compiled.JSONAppendFormat(dst, []byte(src), opts)
}

// AppendQuote appends src as a JSON string.
func AppendQuote[Bytes ~[]byte | ~string](dst []byte, src Bytes) ([]byte, error) {
	return compiled.JSONAppendQuote(dst, []byte(src))
}

// AppendUnquote appends the text of the JSON string src.
func AppendUnquote[Bytes ~[]byte | ~string](dst []byte, src Bytes) ([]byte, error) {
	return compiled.JSONAppendUnquote(dst, []byte(src))
}
