package syntax

import (
	"strconv"
	"strings"
)

// Marker is a character that no Go identifier can hold. The names that the
// engine makes up contain it, so they never clash with the user's.
const Marker = "·"

// Unique returns the name under which definition number id of name is checked.
func Unique(name string, id int) string { return name + Marker + strconv.Itoa(id) }

// Plain undoes Unique, and leaves any other name alone.
func Plain(name string) string {
	plain, _, _ := strings.Cut(name, Marker)
	return plain
}
