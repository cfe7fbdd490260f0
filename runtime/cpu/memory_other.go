//go:build !linux

package cpu

// systemMemory returns a bound beyond any one machine. These systems swap, or
// refuse what they cannot provide.
func systemMemory() int { return 1 << 40 }

func adviseHugePages([]byte) {}
