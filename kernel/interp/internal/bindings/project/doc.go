// Package project registers our own packages, and the libraries that their API
// mentions. Its other files are generated.
package project
