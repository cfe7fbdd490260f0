package backend

import (
	"bytes"
	"encoding/gob"
	"fmt"
	"reflect"
	"strings"

	"github.com/gonabla/gonabla/runtime/status"
)

// An Attr declares an attribute of an op.
type Attr struct {
	Name string
	// Default is the value when none is given, and fixes the attribute's type:
	// bool, int, float64, string, []int, []float64, DType or Program.
	Default any
}

// An Op is a primitive with values for its attributes. It is immutable.
type Op struct {
	def   *Def
	attrs []any
}

// NewOp returns the named op. The attributes come in the order of their
// declaration; those that are left out take their defaults. Slices are kept, not
// copied. It panics with a *status.Error if the name or an attribute is wrong.
func NewOp(name string, attrs ...any) Op {
	def := mustLookup(name)
	if len(attrs) > len(def.Attrs) {
		panic(status.Errorf(status.InvalidArgument, name, "has %d attributes, but %d were given", len(def.Attrs), len(attrs)))
	}
	for i, value := range attrs {
		if attr := def.Attrs[i]; reflect.TypeOf(value) != reflect.TypeOf(attr.Default) {
			panic(status.Errorf(status.InvalidArgument, name, "attribute %s must be of type %T, not %T", attr.Name, attr.Default, value))
		}
	}
	return Op{def, attrs}
}

// Def returns the op's row in the table.
func (o Op) Def() *Def { return o.def }

// Name returns the op's name.
func (o Op) Name() string { return o.def.Name }

// Attr returns the value of an attribute, or nil if the op has no such attribute.
func (o Op) Attr(name string) any {
	for i, attr := range o.def.Attrs {
		if attr.Name != name {
			continue
		}
		if i < len(o.attrs) {
			return o.attrs[i]
		}
		return attr.Default
	}
	return nil
}

// Bool returns an attribute of type bool.
func (o Op) Bool(name string) bool { return o.Attr(name).(bool) }

// Int returns an attribute of type int.
func (o Op) Int(name string) int { return o.Attr(name).(int) }

// Ints returns an attribute of type []int, which must not be modified.
func (o Op) Ints(name string) []int { return o.Attr(name).([]int) }

// Float returns an attribute of type float64.
func (o Op) Float(name string) float64 { return o.Attr(name).(float64) }

// DType returns the attribute named "dtype".
func (o Op) DType() DType {
	if o.def.elementwise != nil && len(o.attrs) == 1 {
		return o.attrs[0].(DType) // no search, since this is on the path of every small op
	}
	return o.Attr("dtype").(DType)
}

// String returns the op as "Sum{axes=[0] keep=false}". Equal ops give equal text.
func (o Op) String() string {
	if len(o.def.Attrs) == 0 {
		return o.def.Name
	}
	var attrs []string
	for _, attr := range o.def.Attrs {
		attrs = append(attrs, fmt.Sprintf("%s=%v", attr.Name, o.Attr(attr.Name)))
	}
	return o.def.Name + "{" + strings.Join(attrs, " ") + "}"
}

// MarshalBinary encodes the op for a process of the same version.
func (o Op) MarshalBinary() ([]byte, error) {
	var data bytes.Buffer
	encoder := gob.NewEncoder(&data)
	err := encoder.Encode(o.def.Name)
	for _, attr := range o.def.Attrs {
		if err == nil {
			err = encoder.Encode(o.Attr(attr.Name))
		}
	}
	return data.Bytes(), err
}

// UnmarshalBinary decodes what MarshalBinary wrote.
func (o *Op) UnmarshalBinary(data []byte) (err error) {
	defer status.Catch(&err)
	decoder := gob.NewDecoder(bytes.NewReader(data))
	var name string
	if err := decoder.Decode(&name); err != nil {
		return status.Errorf(status.InvalidArgument, "UnmarshalBinary", "no op name: %w", err)
	}
	op := Op{def: mustLookup(name)}
	for _, attr := range op.def.Attrs {
		value := reflect.New(reflect.TypeOf(attr.Default))
		if err := decoder.DecodeValue(value); err != nil {
			return status.Errorf(status.InvalidArgument, name, "attribute %s: %w", attr.Name, err)
		}
		op.attrs = append(op.attrs, value.Elem().Interface())
	}
	*o = op
	return nil
}
