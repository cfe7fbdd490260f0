// Package standard registers the standard library. Its other files are generated.
package standard
