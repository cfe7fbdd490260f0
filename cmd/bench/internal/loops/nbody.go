package loops

import "math"

// NBody moves five bodies under gravity.
func NBody() int { return int(1e6 * nbody(20000)) }

type body struct{ x, y, z, vx, vy, vz, m float64 }

func nbody(steps int) float64 {
	bs := make([]body, 5)
	for i := range bs {
		f := float64(i)
		bs[i] = body{f, f * 2, -f, 0.1 * f, 0, 0.05, 1 + f}
	}
	for range steps {
		for i := range bs {
			a := &bs[i]
			for j := i + 1; j < len(bs); j++ {
				b := &bs[j]
				dx, dy, dz := a.x-b.x, a.y-b.y, a.z-b.z
				d := dx*dx + dy*dy + dz*dz + 0.01
				k := 0.001 / (d * math.Sqrt(d))
				a.vx -= dx * b.m * k
				a.vy -= dy * b.m * k
				a.vz -= dz * b.m * k
				b.vx += dx * a.m * k
				b.vy += dy * a.m * k
				b.vz += dz * a.m * k
			}
		}
		for i := range bs {
			b := &bs[i]
			b.x += 0.001 * b.vx
			b.y += 0.001 * b.vy
			b.z += 0.001 * b.vz
		}
	}
	return bs[0].x
}
