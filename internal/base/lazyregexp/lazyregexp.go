// Package lazyregexp compiles a regular expression at its first use. One that a package
// compiles as it starts delays every run of gonabla, by up to a few tenths of a millisecond.
package lazyregexp

import (
	"regexp"
	"sync"
)

// New returns a function that gives the compiled pattern. That panics if the pattern is wrong.
func New(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}
