//go:build !linux

package gpu

import "time"

func nap(duration time.Duration) { time.Sleep(duration) }
