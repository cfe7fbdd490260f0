package half

import (
	"math"
	"testing"
)

func TestEveryValueAndEveryTie(t *testing.T) {
	for _, format := range []struct {
		encode   func(float32) uint16
		decode   func(uint16) float32
		one, inf uint16
	}{{Float16, FromFloat16, 0x3c00, 0x7c00}, {BFloat16, FromBFloat16, 0x3f80, 0x7f80}} {
		if nan := format.decode(format.encode(float32(math.NaN()))); format.decode(format.one) != 1 || !math.IsNaN(float64(nan)) || format.encode(math.MaxFloat32) != format.inf {
			t.Error("1, NaN or overflow is wrong")
		}
		for bits := range format.inf - 1 {
			low, high := format.decode(bits), format.decode(bits+1)
			tie := low + (high-low)/2
			if format.encode(-low) != bits|0x8000 || format.encode(tie) != bits+bits&1 ||
				format.encode(math.Nextafter32(tie, low)) != bits || format.encode(math.Nextafter32(tie, high)) != bits+1 {
				t.Fatalf("rounding between %v and %v is wrong", low, high)
			}
		}
	}
}
