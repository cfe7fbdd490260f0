// Package notebooks holds the tutorials, and embeds the one that gonabla lab opens.
package notebooks

import _ "embed"

//go:embed 01-tour.ipynb
var tour string

// Tour returns the first tutorial as the content of an .ipynb file.
func Tour() string { return tour }
