package parquet

// Parquet has no type for a duration, a period or a time zone. Writers say those in
// metadata of their own: pandas in JSON, and all that are built on Arrow in its schema.

import (
	"encoding/base64"
	"encoding/json"
	"math"
	"strings"
	"time"

	flatbuffers "github.com/google/flatbuffers/go"
	"github.com/parquet-go/parquet-go/format"

	"github.com/gonabla/gonabla/runtime/dataio/internal/column"
	"github.com/gonabla/gonabla/runtime/status"
)

// A meaning is what the metadata adds to a column's type.
type meaning struct {
	zone *time.Location
	// unit is not 0 for a duration.
	unit     time.Duration
	isPeriod bool
}

// meaningsOf returns them by the columns' names. Metadata that does not parse says nothing.
func meaningsOf(meta *format.FileMetaData) map[string]meaning {
	meanings := map[string]meaning{}
	for _, entry := range meta.KeyValueMetadata {
		switch entry.Key {
		case "pandas":
			addPandas(meanings, entry.Value)
		case "ARROW:schema":
			addArrow(meanings, entry.Value)
		}
	}
	return meanings
}

// apply returns a column with its meaning, and may change the one that it is given.
func (m meaning) apply(c *column.Column) (*column.Column, error) {
	switch {
	case m.isPeriod:
		return nil, status.Errorf(status.Unimplemented, "", "it holds periods of pandas; save it after dt.to_timestamp(), or leave it out with dataio.Columns")
	case c.Zone != nil && m.zone != nil:
		c.Zone = m.zone
	case c.IsNumeric() && m.unit > time.Nanosecond:
		return inNanoseconds(c, m.unit)
	}
	return c, nil
}

// inNanoseconds converts durations to the unit of time.Duration. Those with gaps have become floats, which are exact.
func inNanoseconds(c *column.Column, unit time.Duration) (*column.Column, error) {
	nanos := column.OfInts(c.Name, make([]int64, c.Len()))
	nanos.Position, nanos.Null = c.Position, make([]bool, c.Len())
	for i, v := range c.Numbers() {
		switch nanos.Null[i] = c.IsMissing(i); {
		case nanos.Null[i]:
		case math.Abs(v)*float64(unit) >= math.MaxInt64:
			return nil, column.Refuse("the duration in %s is beyond 292 years; leave the column out with dataio.Columns", column.Row(i))
		case c.Type == column.Int:
			nanos.Ints[i] = c.Ints[i] * int64(unit)
		default:
			nanos.Ints[i] = int64(v) * int64(unit)
		}
	}
	return nanos.Settled(), nil
}

// pandasMetadata is the part of what pandas stores in a file that says more than Parquet does.
type pandasMetadata struct {
	IndexColumns []any          `json:"index_columns"`
	Columns      []pandasColumn `json:"columns"`
}

type pandasColumn struct {
	Name       string `json:"name"`
	FieldName  string `json:"field_name"`
	PandasType string `json:"pandas_type"`
	NumpyType  string `json:"numpy_type"`
	Metadata   struct {
		Timezone string `json:"timezone"`
	} `json:"metadata"`
}

func addPandas(meanings map[string]meaning, text string) {
	var pandas pandasMetadata
	_ = json.Unmarshal([]byte(text), &pandas)
	for _, c := range pandas.Columns {
		m := meanings[c.FieldName]
		if t, err := time.Parse("-07:00", c.Metadata.Timezone); err == nil {
			_, offset := t.Zone()
			m.zone = time.FixedZone("", offset)
		} else if zone, err := time.LoadLocation(c.Metadata.Timezone); err == nil {
			m.zone = zone
		}
		m.isPeriod = strings.HasPrefix(c.NumpyType, "period[")
		meanings[c.FieldName] = m
	}
}

// The numbers of fields, and of the type Duration, in Arrow's Message.fbs and Schema.fbs.
const (
	messageHeader, schemaFields, durationUnit          = 2, 1, 0
	fieldName, fieldTypeKind, fieldType, fieldChildren = 0, 2, 3, 5
	arrowDuration                                      = 18
)

var arrowUnits = [...]time.Duration{time.Second, time.Millisecond, time.Microsecond, time.Nanosecond}

func addArrow(meanings map[string]meaning, text string) {
	defer func() { _ = recover() }() // which is how package flatbuffers reports damage
	data, _ := base64.StdEncoding.DecodeString(text)
	data = data[8:]         // after a marker and a length
	budget := len(data) / 8 // for a damaged schema, whose fields may share their children
	var addFields func(prefix string, parent arrowTable, list int)
	addFields = func(prefix string, parent arrowTable, list int) {
		for i := 0; parent.at(list) != 0 && i < parent.VectorLen(parent.at(list)) && budget > 0 && len(prefix) < 1<<10; i++ {
			field := parent.follow(parent.Vector(parent.at(list)) + flatbuffers.UOffsetT(4*i))
			name := field.String(field.Pos + field.at(fieldName))
			if name = prefix + name[:min(len(name), 1<<10)]; field.GetByteSlot(slot(fieldTypeKind), 0) == arrowDuration {
				m := meanings[name]
				m.unit = arrowUnits[field.child(fieldType).GetInt16Slot(slot(durationUnit), 1)]
				meanings[name] = m
			}
			budget--
			addFields(name+".", field, fieldChildren)
		}
	}
	addFields("", arrowTable{&flatbuffers.Table{Bytes: data}}.follow(0).child(messageHeader), schemaFields)
}

type arrowTable struct{ *flatbuffers.Table }

func slot(field int) flatbuffers.VOffsetT { return flatbuffers.VOffsetT(4 + 2*field) }

// at returns where a field is in the table, or 0 if it is absent.
func (t arrowTable) at(field int) flatbuffers.UOffsetT {
	return flatbuffers.UOffsetT(t.Offset(slot(field)))
}

func (t arrowTable) follow(offset flatbuffers.UOffsetT) arrowTable {
	return arrowTable{&flatbuffers.Table{Bytes: t.Bytes, Pos: t.Indirect(offset)}}
}

func (t arrowTable) child(field int) arrowTable { return t.follow(t.Pos + t.at(field)) }
