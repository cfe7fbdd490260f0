package vfs

import (
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gonabla/gonabla/runtime/status"
)

// Glob returns the URIs that match a pattern, in order. Each element of the
// pattern is matched as by [path.Match]. No match is not an error, but a folder
// that cannot be listed is, so that no file is silently left out.
func Glob(pattern string) ([]string, error) {
	return at("glob", pattern, func(p place) ([]string, error) {
		if p.mount == localMount {
			pattern = p.path
		}
		matches, err := glob(pattern, p.mount == localMount && filepath.Separator == '\\')
		slices.Sort(matches)
		return matches, err
	})
}

func glob(pattern string, backslashSeparates bool) (matches []string, err error) {
	special, match := `*?[\`, path.Match
	if backslashSeparates {
		special, match = `*?[`, filepath.Match
	}
	parent, base := Dir(pattern), Base(pattern)
	if path, _ := cutQuery(cutScheme(pattern)); !strings.ContainsAny(path, special) || parent == pattern {
		if _, err := Stat(pattern); err != nil {
			return nil, unlessAbsent(err)
		}
		return []string{pattern}, nil
	}
	if _, err := path.Match(base, ""); err != nil {
		return nil, status.Errorf(status.InvalidArgument, "", "%q: %w", base, err)
	}
	dirs := []string{parent}
	if strings.ContainsAny(parent, special) {
		if dirs, err = glob(parent, backslashSeparates); err != nil {
			return nil, err
		}
	}
	for _, dir := range dirs {
		children, err := List(dir)
		if unlessAbsent(err) != nil {
			return nil, err
		}
		for _, child := range children {
			if ok, _ := match(base, child.Name); ok {
				matches = append(matches, Join(dir, child.Name))
			}
		}
	}
	return matches, nil
}

// unlessAbsent drops an error which says that nothing is at a path.
func unlessAbsent(err error) error {
	if code := status.CodeOf(err); code == status.NotFound || code == status.FailedPrecondition {
		return nil
	}
	return err
}
