package machine

import (
	"encoding"
	"encoding/gob"
	"encoding/json"
	"encoding/xml"
	"fmt"
	"reflect"
)

var (
	textMarshaler = reflect.TypeFor[encoding.TextMarshaler]()

	asJSON = &traversal{encodes: true, tag: "json", methods: []reflect.Type{reflect.TypeFor[json.Marshaler](), textMarshaler}}
	asXML  = &traversal{encodes: true, tag: "xml", methods: []reflect.Type{reflect.TypeFor[xml.Marshaler](), reflect.TypeFor[xml.MarshalerAttr](), textMarshaler}}
	asGob  = &traversal{encodes: true, methods: []reflect.Type{reflect.TypeFor[gob.GobEncoder](), reflect.TypeFor[encoding.BinaryMarshaler]()}}
)

func encoderOverrides() map[string]any {
	return map[string]any{
		"encoding/json.Marshal": func(v any) ([]byte, error) { return json.Marshal(forJSON(v)) },
		"encoding/json.MarshalIndent": func(v any, prefix, indent string) ([]byte, error) {
			return json.MarshalIndent(forJSON(v), prefix, indent)
		},
		"(*encoding/json.Encoder).Encode": func(e *json.Encoder, v any) error { return e.Encode(forJSON(v)) },
		"(*encoding/gob.Encoder).Encode":  func(e *gob.Encoder, v any) error { return asGob.encode(v, e.Encode) },
		"(*encoding/xml.Encoder).Encode":  func(e *xml.Encoder, v any) error { return asXML.encode(v, e.Encode) },
		"encoding/xml.Marshal":            func(v any) ([]byte, error) { return marshalXML(v, "", "") },
		"encoding/xml.MarshalIndent":      marshalXML,
	}
}

// forJSON leaves a value that contains itself as it is, for package json to report.
func forJSON(value any) any {
	snapshot, _ := asJSON.snapshot(value)
	return snapshot
}

func marshalXML(value any, prefix, indent string) (text []byte, err error) {
	err = asXML.encode(value, func(snapshot any) error {
		text, err = xml.MarshalIndent(snapshot, prefix, indent)
		return err
	})
	return text, err
}

// encode gives a snapshot to an encoder that does not notice cycles.
func (t *traversal) encode(value any, encoder func(any) error) error {
	snapshot, ok := t.snapshot(value)
	if !ok {
		return fmt.Errorf("cannot encode a %T that contains itself", value)
	}
	return encoder(snapshot)
}
