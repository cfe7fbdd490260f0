package assist

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"
)

// completeInString completes a string's text as a path. An empty string could
// be anything, and gets nothing.
func completeInString(text string, start, offset int) (int, []Match) {
	if start == offset {
		return offset, nil
	}
	return completePath(text[start:offset], offset, false)
}

// completeArgument completes the paths that magics take.
func completeArgument(p place, offset int) (int, []Match) {
	typed := p.text[p.start:offset]
	switch p.magic {
	case "!":
		typed = typed[strings.LastIndexAny(typed, " \t\"'=<>|;")+1:]
	case "%%writefile":
		typed = strings.TrimPrefix(typed, "-a ")
	case "%load", "%cd", "%%profile":
	default:
		return offset, nil
	}
	typed = strings.TrimPrefix(typed, `"`)
	if home, err := os.UserHomeDir(); err == nil && strings.HasPrefix(typed, "~/") {
		typed = home + typed[1:]
	}
	return completePath(typed, offset, p.magic == "%cd")
}

// completePath completes the last element of a path that ends at an offset.
func completePath(typed string, offset int, onlyFolders bool) (start int, matches []Match) {
	folder, prefix := filepath.Split(typed)
	entries, _ := os.ReadDir(cmp.Or(folder, ".")) // most strings are not paths
	for _, entry := range entries {
		name := entry.Name()
		if !strings.HasPrefix(name, prefix) || prefix == "" && name[0] == '.' {
			continue
		}
		isFolder := entry.IsDir()
		if entry.Type()&os.ModeSymlink != 0 {
			target, err := os.Stat(folder + name)
			isFolder = err == nil && target.IsDir()
		}
		if isFolder {
			matches = append(matches, Match{name + "/", "path", "folder"})
		} else if !onlyFolders {
			matches = append(matches, Match{name, "path", "file"})
		}
	}
	return offset - len(prefix), matches
}
