package abi

import (
	"encoding/binary"
	"unsafe"
)

// The bits of an encoded name's first byte.
const (
	nameExported   = 1 << 0
	nameHasTag     = 1 << 1
	nameHasPkgPath = 1 << 2
	nameEmbedded   = 1 << 3
)

// A Name is that of a type, a package, a field or a method.
type Name struct {
	Text, Tag string
	// PkgPath refers to the encoded package of an unexported method, or is 0.
	PkgPath            Offset
	Exported, Embedded bool
}

// Encode returns the name in the runtime's form: flags, then the text and the
// tag, each after its length, then the package.
func (n Name) Encode() *byte {
	encoded := append(binary.AppendUvarint([]byte{0}, uint64(len(n.Text))), n.Text...)
	if n.Exported {
		encoded[0] |= nameExported
	}
	if n.Embedded {
		encoded[0] |= nameEmbedded
	}
	if n.Tag != "" {
		encoded[0] |= nameHasTag
		encoded = append(binary.AppendUvarint(encoded, uint64(len(n.Tag))), n.Tag...)
	}
	if n.PkgPath != 0 {
		encoded[0] |= nameHasPkgPath
		encoded = binary.NativeEndian.AppendUint32(encoded, uint32(n.PkgPath))
	}
	return &encoded[0]
}

// IsBlank reports whether an encoded name is "_".
func IsBlank(encoded *byte) bool { return unsafe.String(encoded, 3)[1:] == "\x01_" }
