// Package half converts between float32 and the two 16-bit float formats,
// rounding to nearest even.
package half

import "math"

// Float16 returns the IEEE binary16 bits nearest to f.
func Float16(f float32) uint16 {
	bits := math.Float32bits(f)
	sign := uint16(bits>>16) & 0x8000
	bits &= 0x7fffffff
	switch {
	case bits > 0x7f800000:
		return sign | 0x7e00
	case bits >= 0x47800000: // 2^16 and above
		return sign | 0x7c00
	case bits < 0x38800000: // below 2^-14: adding 0.5 rounds to a multiple of 2^-24
		return sign | uint16(math.Float32bits(math.Float32frombits(bits)+0.5)-0x3f000000)
	}
	return sign | uint16((bits-(127-15)<<23+0xfff+bits>>13&1)>>13)
}

// FromFloat16 returns the value of IEEE binary16 bits.
func FromFloat16(h uint16) float32 {
	sign, magnitude := uint32(h&0x8000)<<16, uint32(h&0x7fff)
	switch {
	case magnitude >= 0x7c00:
		return math.Float32frombits(sign | 0x7f800000 | magnitude<<13)
	case magnitude < 0x400:
		return math.Float32frombits(sign | math.Float32bits(float32(magnitude)*0x1p-24))
	}
	return math.Float32frombits(sign | (magnitude<<13 + (127-15)<<23))
}

// BFloat16 returns the bfloat16 bits nearest to f.
func BFloat16(f float32) uint16 {
	bits := math.Float32bits(f)
	if bits&0x7fffffff > 0x7f800000 {
		return uint16(bits>>16) | 0x40
	}
	return uint16((bits + 0x7fff + bits>>16&1) >> 16)
}

// FromBFloat16 returns the value of bfloat16 bits.
func FromBFloat16(h uint16) float32 { return math.Float32frombits(uint32(h) << 16) }
