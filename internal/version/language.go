package version

import (
	"runtime"
	"strings"
)

// LanguageInfo returns Jupyter's language_info, which a kernel sends and a notebook
// keeps so that viewers can highlight its cells.
func LanguageInfo() map[string]any {
	return map[string]any{
		"name":            "go",
		"version":         strings.TrimPrefix(runtime.Version(), "go"),
		"mimetype":        "text/x-go",
		"file_extension":  ".go",
		"pygments_lexer":  "go",
		"codemirror_mode": "go",
	}
}
