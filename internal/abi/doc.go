// Package abi holds all that gonabla copies from the private parts of the Go
// runtime and of package reflect: layouts, encodings and linked functions.
// What can be measured in the running program is not copied; see package rtype.
//
// The tag of each field names the original. A test compares them with the source
// in GOROOT, so it says what to change for a new release of Go.
package abi
