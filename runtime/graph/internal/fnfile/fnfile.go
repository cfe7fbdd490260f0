// Package fnfile reads and writes the files of Function.Save, which docs/graphs.md describes.
// Its functions panic with a *status.Error if a file or a graph is not valid.
package fnfile

import (
	"encoding/binary"
	"hash/crc32"
	"io"

	"github.com/gonabla/gonabla/internal/core/devices"
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/graph/internal/ir"
	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/tensor"
	"github.com/gonabla/gonabla/runtime/vfs"
)

// A saved function is a preamble, a header in JSON, and then the elements of its
// constants and variables, as header.go describes. Numbers are little-endian.
type preamble struct {
	Magic   [8]byte
	Version uint32
	// Checksum is the CRC-32 of all that follows the preamble.
	Checksum               uint32
	HeaderBytes, DataBytes uint64
}

const (
	magic         = "GONABLAF"
	formatVersion = 1
	mostHeader    = 64 << 20
)

// Encode returns the file for a function.
func Encode(f *ir.Graph) []byte {
	text, data := encode(f)
	if len(text) > mostHeader {
		raw.Failf("Save", "the graph's description takes more than %d bytes", mostHeader)
	}
	checksum := crc32.Update(crc32.ChecksumIEEE(text), crc32.IEEETable, data)
	p := preamble{[8]byte([]byte(magic)), formatVersion, checksum, uint64(len(text)), uint64(len(data))}
	file, _ := binary.Append(nil, binary.LittleEndian, p) // which fails only for a type of no fixed size
	return append(append(file, text...), data...)
}

// Is reports whether the file begins as a saved function does.
func Is(file *vfs.File) bool {
	start, err := file.ReadRange(0, int64(len(magic)))
	return err == nil && string(start) == magic
}

// Read returns a file's function. It checks the preamble against the file's size before it reads any more.
func Read(file *vfs.File) (*ir.Graph, error) {
	var p preamble
	if err := binary.Read(file, binary.LittleEndian, &p); err != nil && file.Size() >= int64(binary.Size(p)) {
		return nil, err
	}
	if string(p.Magic[:]) != magic {
		raw.Failf("", "this is not a saved function")
	}
	switch rest := uint64(file.Size()) - uint64(binary.Size(p)); {
	case p.Version != formatVersion:
		return nil, status.Errorf(status.Unimplemented, "", "the format's version is %d, and this program reads version %d", p.Version, formatVersion)
	case p.HeaderBytes > mostHeader:
		return nil, status.Errorf(status.ResourceExhausted, "", "the header has %d bytes, and the limit is %d", p.HeaderBytes, mostHeader)
	case p.HeaderBytes > rest || p.DataBytes != rest-p.HeaderBytes:
		return nil, status.Errorf(status.DataLoss, "", "the file is cut short, or too long for what it declares")
	}
	devices.Host.NeedRoom("", backend.Spec{DType: tensor.Uint8, Shape: tensor.Shape{int(file.Size())}})
	contents := make([]byte, p.HeaderBytes+p.DataBytes)
	if _, err := io.ReadFull(file, contents); err != nil {
		return nil, err
	}
	if crc32.ChecksumIEEE(contents) != p.Checksum {
		return nil, status.Errorf(status.DataLoss, "", "the file is damaged: its checksum is wrong")
	}
	return decode(contents[:p.HeaderBytes], contents[p.HeaderBytes:]), nil
}
