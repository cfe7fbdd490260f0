package nn

import (
	"reflect"
	"slices"
	"strings"

	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/internal/model/walk"
)

// A selection is the patterns with which a user has named parts of a model.
type selection struct {
	patterns [][]string
	matched  []bool
}

// matches reports whether a path, as a list of names, fits a pattern.
func matches(pattern, path []string) bool {
	switch {
	case len(pattern) == 0:
		return len(path) == 0
	case pattern[0] == "**":
		return matches(pattern[1:], path) || len(path) > 0 && matches(pattern, path[1:])
	}
	return len(path) > 0 && (pattern[0] == "*" || pattern[0] == path[0]) && matches(pattern[1:], path[1:])
}

func namesOf(path string) []string {
	if path == "" {
		return nil
	}
	return strings.Split(path, ".")
}

// patternOf is namesOf without any repeat of **, which would only slow the matching.
func patternOf(path string) []string {
	return slices.CompactFunc(namesOf(path), func(a, b string) bool { return a == "**" && b == a })
}

// has reports whether a pattern fits the path.
func (s *selection) has(path string) (found bool) {
	names := namesOf(path)
	for i, pattern := range s.patterns {
		if matches(pattern, names) {
			found, s.matched[i] = true, true
		}
	}
	return found
}

// selectPlaces calls visit with each place of a model whose path fits one of the patterns and, if
// below is set, with all that lies in such a place. What is shared is visited under each of its paths.
// A pattern that fits nothing is an error, which comes before any visit.
func selectPlaces(op string, model any, patterns []string, below bool, visit func(*walk.Place)) {
	needModel(op, model)
	s := selection{matched: make([]bool, len(patterns))}
	for _, pattern := range patterns {
		if below {
			pattern = strings.TrimPrefix(pattern+".**", ".")
		}
		s.patterns = append(s.patterns, patternOf(pattern))
	}
	var chosen []*walk.Place
	var paths []string
	var search func(root walk.Node, prefix string, enclosing []walk.Reference)
	search = func(root walk.Node, prefix string, enclosing []walk.Reference) {
		walk.Model(root, func(at *walk.Place) bool {
			if isPrivate(at) {
				return false
			}
			place := *at
			place.Path = strings.Trim(prefix+"."+at.Path, ".")
			if paths = append(paths, place.Path); s.has(place.Path) && (at.Parent != nil || enclosing == nil) {
				chosen = append(chosen, &place)
			}
			// The walk enters a shared layer only under its first path.
			if ref, _ := at.Reference(); at.First != nil && at.Tensor() == nil && !encloses(at.First, at) && !slices.Contains(enclosing, ref) {
				search(walk.Node{Value: at.Value}, place.Path, append(slices.Clip(enclosing), ref))
			}
			return true
		})
	}
	search(walk.Node{Value: reflect.ValueOf(model)}, "", nil)
	if i := slices.Index(s.matched, false); i >= 0 {
		raw.Failf(op, "nothing in the model has the path %q; it has %s", patterns[i], nearestPaths(namesOf(patterns[i]), paths))
	}
	for _, at := range chosen {
		visit(at)
	}
}

// isPrivate reports whether a place is a setting of a built-in layer.
func isPrivate(at *walk.Place) bool {
	field := at.Field()
	return field.PkgPath == reflect.TypeFor[Mode]().PkgPath() && field.Tag.Get("walk") != "inline"
}

func encloses(outer, at *walk.Place) bool {
	for at != nil && at != outer {
		at = at.Parent
	}
	return at != nil
}

// nearestPaths lists the paths that there are where a pattern first goes astray.
func nearestPaths(pattern, paths []string) string {
	paths = slices.Compact(paths)
	const shown = 12
	for n := len(pattern) - 1; n >= 0; n-- {
		var found []string
		for _, path := range paths {
			if len(found) <= shown && matches(append(pattern[:n:n], "*"), namesOf(path)) {
				found = append(found, path)
			}
		}
		if len(found) > shown {
			found[shown] = "…"
		}
		if len(found) > 0 {
			return strings.Join(found, ", ")
		}
	}
	return "no parts"
}
