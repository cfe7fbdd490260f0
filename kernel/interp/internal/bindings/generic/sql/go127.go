//go:build go1.27

package sql

// validAfterError says what a Scan that fails leaves in Valid.
const validAfterError = false
