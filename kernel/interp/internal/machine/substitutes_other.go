//go:build !linux

package machine

func systemSubstitutes() map[string]any { return nil }
