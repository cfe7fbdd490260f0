package loops

import "math"

type vector struct{ x, y float64 }

func (a vector) add(b vector) vector    { return vector{a.x + b.x, a.y + b.y} }
func (a vector) sub(b vector) vector    { return vector{a.x - b.x, a.y - b.y} }
func (a vector) scale(k float64) vector { return vector{a.x * k, a.y * k} }
func (a vector) length() float64        { return math.Hypot(a.x, a.y) }

type particle struct{ position, velocity vector }

// Physics steps a hanging chain of springs, with methods on small values.
func Physics() int {
	const dt = 0.01
	chain := make([]particle, 100)
	for i := range chain {
		chain[i].position = vector{float64(i), 0}
	}
	for range 500 {
		for i := 1; i < len(chain); i++ {
			a, b := &chain[i-1], &chain[i]
			offset := b.position.sub(a.position)
			impulse := offset.scale(50 * dt * (1 - 1/offset.length()))
			a.velocity = a.velocity.add(impulse)
			b.velocity = b.velocity.sub(impulse).add(vector{0, -dt})
		}
		for i := 1; i < len(chain); i++ {
			chain[i].position = chain[i].position.add(chain[i].velocity.scale(dt))
		}
	}
	return int(-1000 * chain[5].position.y)
}
