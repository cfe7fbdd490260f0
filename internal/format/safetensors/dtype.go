package safetensors

import (
	"math"

	"github.com/gonabla/gonabla/runtime/tensor"
)

// A storedType is one of the format's dtypes.
type storedType struct {
	dtype tensor.DType
	bits  int
	// decode is set for the floats narrower than any dtype. BFloat16 holds each of their values exactly.
	decode func(code int) float64
}

var storedTypes = map[string]storedType{
	"BOOL": {tensor.Bool, 8, nil},
	"I8":   {tensor.Int8, 8, nil},
	"I16":  {tensor.Int16, 16, nil},
	"I32":  {tensor.Int32, 32, nil},
	"I64":  {tensor.Int64, 64, nil},
	"U8":   {tensor.Uint8, 8, nil},
	"U16":  {tensor.Uint16, 16, nil},
	"U32":  {tensor.Uint32, 32, nil},
	"U64":  {tensor.Uint64, 64, nil},
	"F16":  {tensor.Float16, 16, nil},
	"BF16": {tensor.BFloat16, 16, nil},
	"F32":  {tensor.Float32, 32, nil},
	"F64":  {tensor.Float64, 64, nil},
	"C64":  {tensor.Complex64, 64, nil},

	"F8_E4M3":     {tensor.BFloat16, 8, e4m3},
	"F8_E5M2":     {tensor.BFloat16, 8, e5m2},
	"F8_E4M3FNUZ": {tensor.BFloat16, 8, func(code int) float64 { return noNegativeZero(code, 4, 3) }},
	"F8_E5M2FNUZ": {tensor.BFloat16, 8, func(code int) float64 { return noNegativeZero(code, 5, 2) }},
	"F8_E8M0":     {tensor.BFloat16, 8, e8m0},
	"F4":          {tensor.BFloat16, 4, func(code int) float64 { return minifloat(code, 2, 1, 1) }},

	// The format does not say how these are packed, so they are listed but not read.
	"F6_E2M3": {tensor.BFloat16, 6, nil},
	"F6_E3M2": {tensor.BFloat16, 6, nil},
}

// storedName returns the format's name for a dtype, or "".
func storedName(dtype tensor.DType) string {
	for name, stored := range storedTypes {
		if stored.dtype == dtype && stored.bits == 8*dtype.Size() {
			return name
		}
	}
	return ""
}

// minifloat decodes a sign, an exponent and a fraction of the given widths, with no special values.
func minifloat(code, exponentBits, fractionBits, bias int) float64 {
	fraction, exponent := code&(1<<fractionBits-1), code>>fractionBits&(1<<exponentBits-1)
	if exponent > 0 {
		fraction |= 1 << fractionBits
	}
	value := math.Ldexp(float64(fraction), max(exponent, 1)-bias-fractionBits)
	if code>>(exponentBits+fractionBits) != 0 {
		return -value
	}
	return value
}

func e4m3(code int) float64 {
	if code&0x7f == 0x7f {
		return math.NaN()
	}
	return minifloat(code, 4, 3, 7)
}

func e5m2(code int) float64 {
	switch {
	case code&0x7f > 0x7c:
		return math.NaN()
	case code&0x7f == 0x7c:
		return math.Inf(0x7f - code)
	}
	return minifloat(code, 5, 2, 15)
}

func noNegativeZero(code, exponentBits, fractionBits int) float64 {
	if code == 0x80 {
		return math.NaN()
	}
	return minifloat(code, exponentBits, fractionBits, 1<<(exponentBits-1))
}

func e8m0(code int) float64 {
	if code == 0xff {
		return math.NaN()
	}
	return math.Ldexp(1, code-127)
}

// widen decodes packed values, the low bits of a byte first, into the bits of
// BFloat16 ones. packed may be the start of the memory of values.
func (s storedType) widen(values []uint16, packed []byte) {
	table := make([]uint16, 1<<s.bits)
	for code := range table {
		table[code] = uint16(math.Float32bits(float32(s.decode(code))) >> 16)
	}
	for i := len(values) - 1; i >= 0; i-- {
		bit := i * s.bits
		values[i] = table[int(packed[bit/8]>>(bit%8))&(len(table)-1)]
	}
}
