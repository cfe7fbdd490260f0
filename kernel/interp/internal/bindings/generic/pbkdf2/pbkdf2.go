// Package pbkdf2 stands in for the generic part of the standard package.
package pbkdf2

import (
	"hash"

	"github.com/gonabla/gonabla/kernel/interp/internal/bindings/generic/compiled"
)

// Key derives a key from a password.
func Key[Hash hash.Hash](h func() Hash, password string, salt []byte, iter, keyLength int) ([]byte, error) {
	return compiled.PBKDF2Key(func() hash.Hash { return h() }, password, salt, iter, keyLength)
}
