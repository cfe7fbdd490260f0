package syntax

import (
	"strconv"
	"strings"
)

// PathArgument returns the path that a magic was given, which may be quoted.
func PathArgument(argument string) string {
	if unquoted, err := strconv.Unquote(argument); err == nil {
		return unquoted
	}
	return argument
}

// EnvArgument splits the argument of %env: NAME, NAME=VALUE or NAME VALUE.
func EnvArgument(argument string) (name, value string, sets bool) {
	i := strings.IndexAny(argument, "= \t")
	if i < 0 {
		return argument, "", false
	}
	return argument[:i], strings.TrimSpace(strings.TrimPrefix(strings.TrimSpace(argument[i:]), "=")), true
}

// WriteFileArguments reads a cell whose first item is %%writefile. The path is
// empty if none is given.
func WriteFileArguments(text string) (path string, appends bool, contents string) {
	item := Split(text).Items[0]
	_, path = ParseMagic(text[item.Start:item.End])
	if flag, rest := ParseMagic(path); flag == "-a" {
		path, appends = rest, true
	}
	contents = strings.TrimPrefix(text[item.End:], "\n")
	if contents != "" && !strings.HasSuffix(contents, "\n") {
		contents += "\n"
	}
	return PathArgument(path), appends, contents
}
