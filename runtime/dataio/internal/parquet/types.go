package parquet

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/big"
	"slices"
	"strconv"
	"time"

	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/format"

	"github.com/gonabla/gonabla/internal/core/half"
	"github.com/gonabla/gonabla/runtime/dataio/internal/column"
)

const microsPerDay = 24 * 60 * 60 * 1_000_000

// logicalType returns what the values mean, also for files that say so in the older way.
func (l *leaf) logicalType() format.LogicalTypeValue {
	if l.LogicalType.Value != nil || !l.ConvertedType.Valid {
		return l.LogicalType.Value
	}
	millis, micros := format.TimeUnit{Value: new(format.MilliSeconds)}, format.TimeUnit{Value: new(format.MicroSeconds)}
	return map[deprecated.ConvertedType]format.LogicalTypeValue{
		deprecated.List: new(format.ListType), deprecated.Map: new(format.MapType), deprecated.Date: new(format.DateType),
		deprecated.Decimal:         &format.DecimalType{Scale: l.Scale.V},
		deprecated.TimestampMillis: &format.TimestampType{IsAdjustedToUTC: true, Unit: millis},
		deprecated.TimestampMicros: &format.TimestampType{IsAdjustedToUTC: true, Unit: micros},
		deprecated.TimeMillis:      &format.TimeType{Unit: millis}, deprecated.TimeMicros: &format.TimeType{Unit: micros},
		deprecated.Uint32: &format.IntType{BitWidth: 32}, deprecated.Uint64: &format.IntType{BitWidth: 64},
	}[l.ConvertedType.V]
}

func durationOf(unit format.TimeUnit) time.Duration {
	switch unit.Value.(type) {
	case *format.MilliSeconds:
		return time.Millisecond
	case *format.NanoSeconds:
		return time.Nanosecond
	}
	return time.Microsecond
}

// interpret converts values from their physical type, in place where it can.
func (l *leaf) interpret(c *column.Column) (*column.Column, error) {
	switch l.Type.V {
	case format.Float:
		c.Narrow = true
	case format.Boolean:
		c.Type = column.Bool
	case format.Int96: // nanoseconds and a Julian day
		times, err := column.OfTimes(l.name, len(c.Texts), func(k int) (time.Time, bool, bool) {
			const julian1970 = 2440588
			b := []byte(c.Texts[k])
			return time.Unix((int64(binary.LittleEndian.Uint32(b[8:]))-julian1970)*24*60*60, int64(binary.LittleEndian.Uint64(b))).UTC(), false, true
		})
		if err != nil {
			return nil, err
		}
		times.DateOnly = false
		return c.Expand(times), nil
	}
	switch logical := l.logicalType(); c.Type {
	case column.Int:
		return interpretInts(c, logical), nil
	case column.Text:
		return interpretBytes(c, logical), nil
	}
	return c, nil
}

func interpretInts(c *column.Column, logical format.LogicalTypeValue) *column.Column {
	scale := func(factor int64) {
		for i := range c.Ints {
			c.Ints[i] *= factor
		}
	}
	spell := func(f func(int64) string) *column.Column {
		var texts column.Dictionary
		for _, v := range c.Ints {
			texts.Add(f(v))
		}
		return texts.Column("")
	}
	switch logical := logical.(type) {
	case *format.DateType:
		c.Type, c.DateOnly = column.Time, true
		scale(microsPerDay)
	case *format.TimestampType:
		unit := durationOf(logical.Unit)
		if c.Type, c.Nanos = column.Time, unit == time.Nanosecond; unit == time.Millisecond {
			scale(1000)
		}
		if logical.IsAdjustedToUTC {
			c.Zone = time.UTC
		}
	case *format.TimeType:
		return spell(func(v int64) string {
			return time.Time{}.Add(time.Duration(v) * durationOf(logical.Unit)).Format("15:04:05.999999999")
		})
	case *format.DecimalType:
		if logical.Scale != 0 {
			return decimals(len(c.Ints), logical.Scale, func(i int) *big.Int { return big.NewInt(c.Ints[i]) })
		}
	case *format.IntType:
		switch {
		case logical.IsSigned:
		case logical.BitWidth < 64:
			for i, v := range c.Ints {
				c.Ints[i] = int64(uint32(v))
			}
		case slices.ContainsFunc(c.Ints, func(v int64) bool { return v < 0 }): // hashes, which int64 cannot hold
			return spell(func(v int64) string { return strconv.FormatUint(uint64(v), 10) })
		}
	}
	return c
}

func interpretBytes(c *column.Column, logical format.LogicalTypeValue) *column.Column {
	switch logical := logical.(type) {
	case *format.DecimalType:
		return c.Expand(decimals(len(c.Texts), logical.Scale, func(k int) *big.Int {
			b := []byte(c.Texts[k])
			n := new(big.Int).SetBytes(b)
			if len(b) > 0 && b[0] >= 0x80 { // two's complement
				n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(b))))
			}
			return n
		}))
	case *format.Float16Type:
		floats := &column.Column{Meta: column.Meta{Narrow: true}, Floats: make([]float64, len(c.Texts))}
		for k, text := range c.Texts {
			floats.Floats[k] = float64(half.FromFloat16(binary.LittleEndian.Uint16([]byte(text + "\x00\x00"))))
		}
		return c.Expand(floats)
	case *format.UUIDType:
		for k, id := range c.Texts {
			if len(id) == 16 {
				c.Texts[k] = fmt.Sprintf("%x-%x-%x-%x-%x", id[:4], id[4:6], id[6:8], id[8:10], id[10:])
			}
		}
	}
	return c
}

// decimals returns the nearest floats to n scaled integers. With no scale they stay exact: as integers, or else as text.
func decimals(n int, scale int32, unscaled func(int) *big.Int) *column.Column {
	floats, ints, texts := make([]float64, n), make([]int64, 0, n), column.Dictionary{}
	for i := range floats {
		switch v := unscaled(i); {
		case scale == 0:
			if texts.Add(v.String()); v.IsInt64() {
				ints = append(ints, v.Int64())
			}
		case v.BitLen() <= 53 && scale > 0 && scale <= 22: // one division rounds correctly
			floats[i] = float64(v.Int64()) / math.Pow10(int(scale))
		default:
			floats[i], _ = strconv.ParseFloat(fmt.Sprintf("%ve%d", v, -scale), 64)
		}
	}
	if scale != 0 {
		return column.OfFloats("", floats)
	} else if len(ints) == n {
		return column.OfInts("", ints)
	}
	return texts.Column("")
}
