// Package rtype makes named types, interfaces and methods at run time, which
// package reflect cannot.
//
// The descriptors that it builds have the layout of the compiler's own, so a
// type declared in a cell is an ordinary type to fmt, encoding/json, errors.As
// and every other compiled package, and satisfies their interfaces with no
// wrapper. The sizes and flags of descriptors are measured in the running program,
// and the rest of their layout is in package abi. Verify tries out both, and the
// engine refuses to run if it fails.
//
// Descriptors are never freed, because the runtime's caches keep their addresses.
package rtype
