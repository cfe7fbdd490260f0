package dataio

import (
	"cmp"
	"encoding"
	"encoding/json"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/runtime/dataio/internal/column"
	"github.com/gonabla/gonabla/runtime/status"
)

var timeType = reflect.TypeFor[time.Time]()

// A structField is a field that stands for a column.
type structField struct {
	reflect.StructField
	column string
}

// fieldsOf returns the fields of the structs in a slice, which may hold pointers to them.
func fieldsOf(op string, slice reflect.Type, usage string) (fields []structField) {
	if slice == nil || slice.Kind() != reflect.Slice || pointee(slice.Elem()).Kind() != reflect.Struct {
		raw.Failf(op, "needs %s", usage)
	}
	for _, f := range reflect.VisibleFields(pointee(slice.Elem())) {
		tag, _, _ := strings.Cut(cmp.Or(f.Tag.Get("table"), f.Tag.Get("json")), ",")
		if isEmbedded := f.Anonymous && pointee(f.Type).Kind() == reflect.Struct && pointee(f.Type) != timeType; f.IsExported() && tag != "-" && !isEmbedded {
			fields = append(fields, structField{f, cmp.Or(tag, f.Name)})
		}
	}
	if fields == nil {
		raw.Failf(op, "%v has no exported field; begin their names with capitals", slice.Elem())
	}
	return fields
}

func pointee(t reflect.Type) reflect.Type {
	if t.Kind() == reflect.Pointer {
		return t.Elem()
	}
	return t
}

// TableOf returns a table with a row for each struct in a slice, and a column for each exported field. That has
// the field's name, or the one in its tag `table:"name"` or else `json:"name"`; "-" leaves it out. Numbers, bools,
// strings and times keep their type. A type with a MarshalText method becomes that text, and a slice, a map
// or another struct becomes JSON. Nil, NaN, "" and the zero time are missing.
func TableOf(structs any) *Table {
	fields, slice := fieldsOf("TableOf", reflect.TypeOf(structs), "a slice of structs"), reflect.ValueOf(structs)
	t := &Table{rows: slice.Len()}
	for _, f := range fields {
		t.columns = append(t.columns, columnOfValues("TableOf", f.column, pointee(f.Type), t.rows, func(i int) (field reflect.Value) {
			if row := reflect.Indirect(slice.Index(i)); row.IsValid() {
				field, _ = row.FieldByIndexErr(f.Index) // behind a nil pointer it is missing
			}
			return reflect.Indirect(field)
		}))
	}
	return t.needDistinctNames("TableOf")
}

// isEncoded reports whether a type's values are text in a table: their own, or JSON.
func isEncoded(typ reflect.Type) bool {
	composite := []reflect.Kind{reflect.Slice, reflect.Array, reflect.Map, reflect.Struct, reflect.Interface}
	return typ != timeType && (slices.Contains(composite, typ.Kind()) || reflect.PointerTo(typ).Implements(reflect.TypeFor[encoding.TextMarshaler]()))
}

func encode(v reflect.Value) ([]byte, error) {
	pointer := reflect.New(v.Type())
	pointer.Elem().Set(v)
	if m, ok := pointer.Interface().(encoding.TextMarshaler); ok {
		return m.MarshalText()
	}
	text, err := json.Marshal(pointer.Interface())
	if string(text) == "null" {
		return nil, err
	}
	return text, err
}

// decode undoes encode. It also takes text that was a string in a JSON file, and lost its quotes in loading.
func decode(field reflect.Value, text string) error {
	if u, ok := field.Addr().Interface().(encoding.TextUnmarshaler); ok {
		return u.UnmarshalText([]byte(text))
	}
	err := json.Unmarshal([]byte(text), field.Addr().Interface())
	if quoted, _ := json.Marshal(text); err != nil && json.Unmarshal(quoted, field.Addr().Interface()) == nil {
		return nil
	}
	return err
}

// columnOfValues returns a column of n Go values of one type. An invalid value is missing.
func columnOfValues(op, name string, typ reflect.Type, n int, at func(i int) reflect.Value) *column.Column {
	c := &column.Column{Meta: column.Meta{Name: name, Type: column.Int, Narrow: typ.Kind() == reflect.Float32}}
	switch zero := reflect.Zero(typ); {
	case typ == timeType:
		times := make([]time.Time, n)
		for i := range times {
			if v := at(i); v.IsValid() {
				times[i], _ = reflect.TypeAssert[time.Time](v)
			}
		}
		return timesColumn(op, name, times)
	case isEncoded(typ):
		var texts column.Dictionary
		for i := range n {
			var text []byte
			if v := at(i); v.IsValid() {
				var err error
				if text, err = encode(v); err != nil {
					must(op, c.Errorf(column.Row(i), "%v", err))
				}
			}
			texts.Add(string(text))
		}
		return texts.Column(name)
	case typ.Kind() == reflect.String:
		var texts column.Dictionary
		for i := range n {
			if v := at(i); v.IsValid() {
				texts.Add(v.String())
			} else {
				texts.Add("")
			}
		}
		return texts.Column(name)
	case zero.CanFloat():
		c.Type, c.Floats = column.Float, column.Missing(name, n).Floats
		for i := range n {
			if v := at(i); v.IsValid() {
				c.Floats[i] = v.Float()
			}
		}
		return c
	case typ.Kind() == reflect.Bool:
		c.Type = column.Bool
	case !zero.CanInt() && !zero.CanUint():
		raw.Failf(op, "%q is a %v, which a table cannot hold; leave it out with the tag `table:\"-\"`", name, typ)
	}
	c.Ints, c.Null = make([]int64, n), make([]bool, n)
	for i := range n {
		switch v := at(i); {
		case !v.IsValid():
			c.Null[i] = true
		case v.CanInt():
			c.Ints[i] = v.Int()
		case v.CanUint():
			if c.Ints[i] = int64(v.Uint()); c.Ints[i] < 0 {
				raw.Failf(op, "column %q has %d, which is too large for int64", name, v.Uint())
			}
		case v.Bool():
			c.Ints[i] = 1
		}
	}
	return c.Settled()
}

// Scan sets a slice of structs, given a pointer to it, to the table's rows. Each field is named as for [TableOf],
// and needs a column, whose name may differ in case, spaces and punctuation: PickupZone takes "pickup_zone".
// A value that its field cannot hold is an error, which leaves the slice as it was. An integer or a bool
// that may be missing needs a pointer.
func (t *Table) Scan(structs any) (err error) {
	defer status.Catch(&err)
	const usage = "a pointer to a slice of structs"
	target := reflect.ValueOf(structs)
	if target.Kind() != reflect.Pointer || target.IsNil() {
		raw.Failf("Scan", "needs %s", usage)
	}
	fields, slice := fieldsOf("Scan", target.Type().Elem(), usage), reflect.MakeSlice(target.Type().Elem(), t.need("Scan").rows, t.rows)
	for _, f := range fields {
		c := t.columnFor(f)
		// A number with names, such as an enumeration, also takes a column of numbers.
		zero := reflect.Zero(pointee(f.Type))
		encoded := isEncoded(zero.Type()) && (!c.IsNumeric() || !zero.CanInt() && !zero.CanUint() && !zero.CanFloat())
		if c.Padded && zero.Kind() != reflect.String && !encoded {
			c, err = t.numeric(c)
			must("Scan", err)
		}
		for i := range t.rows {
			field := slice.Index(i)
			for _, step := range f.Index {
				field = allocated(field).Field(step)
			}
			if c.IsMissing(i) && (field.Kind() == reflect.Pointer || encoded) {
				continue
			}
			if encoded {
				if err := decode(allocated(field), c.Text(i)); err != nil {
					must("Scan", c.Errorf(t.placeOf(i), "the field %s is a %v, which cannot hold %.40q: %v", f.Name, f.Type, c.Text(i), err))
				}
				continue
			}
			if setField(allocated(field), c, i) {
				continue
			}
			if c.IsMissing(i) {
				must("Scan", c.Errorf(t.placeOf(i), "the value is missing; make the field %s a *%v, or use FillMissing or DropMissing", f.Name, f.Type))
			}
			must("Scan", c.Errorf(t.placeOf(i), "the field %s is a %v, which cannot hold the %s %.40q", f.Name, f.Type, c.TypeName(), c.Text(i)))
		}
	}
	target.Elem().Set(slice)
	return nil
}

// allocated returns v, or for a pointer what it points to, which is new if it was nil.
func allocated(v reflect.Value) reflect.Value {
	if v.Kind() == reflect.Pointer && v.IsNil() {
		if !v.CanSet() {
			raw.Failf("Scan", "cannot set the embedded %v; export it, or embed it by value", v.Type())
		}
		v.Set(reflect.New(v.Type().Elem()))
	}
	return reflect.Indirect(v)
}

func (t *Table) columnFor(f structField) (found *column.Column) {
	if c := t.lookUp(f.column); c != nil {
		return c
	}
	bare := strings.NewReplacer("_", "", " ", "", "-", "", ".", "").Replace
	for _, c := range t.columns {
		if !strings.EqualFold(bare(c.Name), bare(f.column)) {
			continue
		}
		if found != nil {
			raw.Failf("Scan", "both %q and %q fit the field %s; choose with a tag such as `table:%[1]q`", found.Name, c.Name, f.Name)
		}
		found = c
	}
	if found == nil {
		must("Scan", errNoColumn(f.column, t.Names()))
	}
	return found
}

// setField stores a cell in a field, and reports whether that holds it.
func setField(field reflect.Value, c *column.Column, i int) bool {
	missing := c.IsMissing(i)
	switch {
	case field.Kind() == reflect.String:
		if !missing {
			field.SetString(c.Text(i))
		}
		return true
	case field.Type() == timeType:
		if c.Type == column.Time {
			*field.Addr().Interface().(*time.Time) = c.Time(i)
		}
		return missing || c.Type == column.Time
	case missing && field.CanFloat():
		field.SetFloat(math.NaN())
		return true
	case c.Type == column.Text && field.Kind() == reflect.Uint64: // which is how a column holds those beyond int64
		value, err := strconv.ParseUint(c.Text(i), 10, 64)
		field.SetUint(value)
		return err == nil
	case missing || !c.IsNumeric():
		return false
	}
	var (
		number  float64
		integer int64
	)
	whole := c.Type != column.Float
	if whole {
		number, integer = float64(c.Ints[i]), c.Ints[i]
	} else if number = c.Floats[i]; number == math.Trunc(number) && math.Abs(number) < 1<<63 {
		whole, integer = true, int64(number)
	}
	switch {
	case field.CanFloat() && (!field.OverflowFloat(number) || math.IsInf(number, 0)):
		field.SetFloat(number)
		return c.Type == column.Float || int64(field.Float()) == integer
	case whole && field.CanInt() && !field.OverflowInt(integer):
		field.SetInt(integer)
	case whole && field.CanUint() && integer >= 0 && !field.OverflowUint(uint64(integer)):
		field.SetUint(uint64(integer))
	case whole && field.Kind() == reflect.Bool && integer>>1 == 0:
		field.SetBool(integer == 1)
	default:
		return false
	}
	return true
}
