//go:build go1.27

package compiled

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"reflect"
)

// JSONAppendFormat is jsontext.AppendFormat.
func JSONAppendFormat(dst, src []byte, opts []jsontext.Options) ([]byte, error) {
	return jsontext.AppendFormat(dst, src, opts...)
}

// JSONAppendQuote is jsontext.AppendQuote.
func JSONAppendQuote(dst, src []byte) ([]byte, error) { return jsontext.AppendQuote(dst, src) }

// JSONAppendUnquote is jsontext.AppendUnquote.
func JSONAppendUnquote(dst, src []byte) ([]byte, error) { return jsontext.AppendUnquote(dst, src) }

// JSONOption is json.GetOption for a setter that gives option for the value zero.
func JSONOption(opts, option json.Options, zero any) (value any, ok bool) {
	if value, ok = json.GetOption(opts, func(any) json.Options { return option }); value == nil {
		return zero, ok
	}
	return value, ok
}

// The functions below cannot instantiate the real ones with a cell's type T, which
// they get as a nil *T. So each asks to see every value, and declines the others.

// JSONMarshalToFunc is json.MarshalToFunc.
func JSONMarshalToFunc(nilPointer any, fn func(*jsontext.Encoder, any) error) *json.Marshalers {
	return json.MarshalToFunc(onlyFor(reflect.TypeOf(nilPointer).Elem(), true, fn))
}

// JSONUnmarshalFromFunc is json.UnmarshalFromFunc.
func JSONUnmarshalFromFunc(nilPointer any, fn func(*jsontext.Decoder, any) error) *json.Unmarshalers {
	return json.UnmarshalFromFunc(onlyFor(reflect.TypeOf(nilPointer).Elem(), false, fn))
}

// JSONMarshalFunc is json.MarshalFunc.
func JSONMarshalFunc(nilPointer any, fn func(any) ([]byte, error)) *json.Marshalers {
	return JSONMarshalToFunc(nilPointer, func(enc *jsontext.Encoder, v any) error {
		text, err := fn(v)
		if err != nil {
			return cannotDecline(err, "MarshalFunc")
		}
		return enc.WriteValue(text)
	})
}

// JSONUnmarshalFunc is json.UnmarshalFunc.
func JSONUnmarshalFunc(nilPointer any, fn func([]byte, any) error) *json.Unmarshalers {
	return JSONUnmarshalFromFunc(nilPointer, func(dec *jsontext.Decoder, v any) error {
		text, err := dec.ReadValue()
		if err != nil {
			return err
		}
		if err = cannotDecline(fn(text, v), "UnmarshalFunc"); err != nil {
			return &json.SemanticError{JSONKind: text.Kind(), Err: err}
		}
		return nil
	})
}

func cannotDecline(err error, maker string) error {
	if errors.Is(err, errors.ErrUnsupported) {
		return fmt.Errorf("a function given to %s may not return errors.ErrUnsupported", maker)
	}
	return err
}

// onlyFor adapts fn, which takes a t, to the pointers to all values that package json offers.
func onlyFor[Coder any](t reflect.Type, takesValues bool, fn func(*Coder, any) error) func(*Coder, any) error {
	byPointer := t.Kind() == reflect.Interface || t.Kind() == reflect.Pointer && t.Name() == ""
	if !byPointer && (!takesValues || t.Kind() == reflect.Pointer) {
		panic(fmt.Sprintf("json: a function of %v cannot be used here; it should take an interface or a pointer with no name", t))
	}
	return func(coder *Coder, v any) error {
		switch pointer := reflect.ValueOf(v); {
		case byPointer && (pointer.Type() == t || t.Kind() == reflect.Interface && pointer.Type().Implements(t)):
		case !byPointer && pointer.Type().Elem() == t:
			v = pointer.Elem().Interface()
		default:
			return errors.ErrUnsupported
		}
		return blame(t, fn(coder, v))
	}
}

// blame has a function's error name t, and not the interface that it was registered for.
func blame(t reflect.Type, err error) error {
	switch err := err.(type) {
	case nil:
		return nil
	case *json.SemanticError:
		if err.GoType == nil {
			err.GoType = t
		}
		return err
	}
	if errors.Is(err, errors.ErrUnsupported) {
		return err
	}
	return &json.SemanticError{GoType: t, Err: err}
}
