// Package layout has only tests, which hold the direction of the module's imports.
package layout
