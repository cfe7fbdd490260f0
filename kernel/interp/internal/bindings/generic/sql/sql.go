// Package sql stands in for the generic part of the standard package.
package sql

import (
	"database/sql/driver"

	"github.com/gonabla/gonabla/kernel/interp/internal/bindings/generic/compiled"
)

// A Null is a database's value that may be NULL.
type Null[T any] struct {
	V     T
	Valid bool
}

// Scan stores a value from a row.
func (n *Null[T]) Scan(value any) error {
	if value == nil {
		*n = Null[T]{}
		return nil
	}
	err := compiled.Scan(&n.V, value)
	n.Valid = err == nil || validAfterError
	return err
}

// Value returns the value for a driver.
func (n Null[T]) Value() (driver.Value, error) {
	if n.Valid {
		return compiled.DriverValue(n.V)
	}
	return nil, nil
}
