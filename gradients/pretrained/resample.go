package pretrained

import "math"

// A model was trained on images that Pillow resized, and its logits move in the second digit if they
// are resized another way. So this file gives Pillow's bytes: a filter that widens as an image shrinks,
// along one axis at a time, in fixed point, and rounded after each axis.

// Pillow's numbers for its filters.
const (
	pillowBilinear = 2
	pillowBicubic  = 3
)

// A filter weighs a pixel by its distance, up to a reach.
type filter struct {
	reach  float64
	weight func(distance float64) float64
}

var filters = map[int]filter{
	pillowBilinear: {1, func(d float64) float64 { return max(0, 1-d) }},
	pillowBicubic: {2, func(d float64) float64 { // Keys's cubic, with a = -1/2
		switch {
		case d < 1:
			return (1.5*d-2.5)*d*d + 1
		case d < 2:
			return (((d-5)*d+8)*d - 4) * -0.5
		}
		return 0
	}},
}

const fractionBits = 22

// resample scales the middle axis of [outer, length, inner] to another length, and returns so many positions from the centre of that.
func (f filter) resample(pixels []uint8, outer, length, inner, scaled, kept int) []uint8 {
	result := make([]uint8, outer*kept*inner)
	sums := make([]int32, inner)
	for i := range kept {
		first, weights := f.taps(i+(scaled-kept)/2, length, scaled)
		for o := range outer {
			clear(sums)
			for tap, weight := range weights {
				for k, value := range pixels[(o*length+first+tap)*inner:][:inner] {
					sums[k] += int32(value) * weight
				}
			}
			for k, sum := range sums {
				result[(o*kept+i)*inner+k] = uint8(min(max((sum+1<<(fractionBits-1))>>fractionBits, 0), 255))
			}
		}
	}
	return result
}

// taps returns the weights of the pixels that make position i of the scaled axis, and the first of those pixels.
func (f filter) taps(i, length, scaled int) (first int, fixed []int32) {
	ratio := float64(length) / float64(scaled)
	centre, stretch := (float64(i)+0.5)*ratio, max(ratio, 1)
	first = max(int(centre-f.reach*stretch+0.5), 0)
	weights, total := make([]float64, min(int(centre+f.reach*stretch+0.5), length)-first), 0.0
	for tap := range weights {
		weights[tap] = f.weight(math.Abs(float64(first+tap)-centre+0.5) / stretch)
		total += weights[tap]
	}
	for _, weight := range weights {
		fixed = append(fixed, int32(math.Round(weight/total*(1<<fractionBits))))
	}
	return first, fixed
}
