package compiled

import (
	"crypto/hkdf"
	"crypto/pbkdf2"
	"database/sql"
	"hash"
	"hash/maphash"
	"reflect"
	"runtime"
	"unique"
	"unsafe"
	"weak"
)

// An Interned is a unique.Handle of any type.
type Interned struct{ handle unique.Handle[any] }

// Intern returns equal results for equal values.
func Intern(value any) Interned { return Interned{unique.Make(value)} }

// Value returns what was interned.
func (i Interned) Value() any { return i.handle.Value() }

// A Weak is a weak.Pointer to any type.
type Weak struct{ pointer weak.Pointer[byte] }

// MakeWeak returns a weak pointer to what p points to.
func MakeWeak(p unsafe.Pointer) Weak { return Weak{weak.Make((*byte)(p))} }

// Value returns the pointer, or nil once its object is collected.
func (w Weak) Value() unsafe.Pointer { return unsafe.Pointer(w.pointer.Value()) }

// AddCleanup calls cleanup with *arg once p is unreachable. The call is put
// together here because an interpreted closure would keep its whole frame, and
// so p, alive.
func AddCleanup(p unsafe.Pointer, cleanup, arg any) runtime.Cleanup {
	original := reflect.ValueOf(arg).Elem()
	if kind := original.Kind(); p != nil && (kind == reflect.Pointer || kind == reflect.UnsafePointer) && original.UnsafePointer() == p {
		panic("runtime.AddCleanup: ptr is equal to arg, cleanup will never run")
	}
	copied := reflect.New(original.Type()).Elem()
	copied.Set(original)
	return runtime.AddCleanup((*byte)(p), func(args []reflect.Value) { reflect.ValueOf(cleanup).Call(args) }, []reflect.Value{copied})
}

// Hash hashes a comparable value.
func Hash(seed maphash.Seed, value any) uint64 { return maphash.Comparable(seed, value) }

// WriteHash adds a comparable value to h.
func WriteHash(h *maphash.Hash, value any) { maphash.WriteComparable(h, value) }

// Scan stores a database's value in *dest, converted as by Rows.Scan.
func Scan(dest, value any) error { return convertAssign(dest, value) }

// Package sql offers its conversions only to linkers, and promises to keep this.
//
//go:linkname convertAssign database/sql.convertAssign
func convertAssign(dest, src any) error

// DriverValue converts a value for a database's driver.
func DriverValue(value any) (any, error) { return sql.Null[any]{V: value, Valid: true}.Value() }

// HKDFExpand is hkdf.Expand.
func HKDFExpand(h func() hash.Hash, key []byte, info string, length int) ([]byte, error) {
	return hkdf.Expand(h, key, info, length)
}

// HKDFExtract is hkdf.Extract.
func HKDFExtract(h func() hash.Hash, secret, salt []byte) ([]byte, error) {
	return hkdf.Extract(h, secret, salt)
}

// HKDFKey is hkdf.Key.
func HKDFKey(h func() hash.Hash, secret, salt []byte, info string, length int) ([]byte, error) {
	return hkdf.Key(h, secret, salt, info, length)
}

// PBKDF2Key is pbkdf2.Key.
func PBKDF2Key(h func() hash.Hash, password string, salt []byte, rounds, length int) ([]byte, error) {
	return pbkdf2.Key(h, password, salt, rounds, length)
}
