package graph

import (
	"encoding/binary"
	"hash/crc32"
	"io"
	"strings"

	"github.com/gonabla/gonabla/internal/core/eager"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/tensor"
	"github.com/gonabla/gonabla/runtime/vfs"
)

// A saved function is a preamble, a header in JSON, and then the elements of its
// constants and variables, as format.go describes. Numbers are little-endian.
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

// Save writes the function to a file, with the present values of its variables but without devices.
// Of an optimiser's step it keeps the updates and the state, but not the reports to watchers.
func (f *Function) Save(uri string) (err error) {
	defer status.Catch(&err)
	text, data := encode(f)
	if len(text) > mostHeader {
		failf("Save", "the graph's description takes more than %d bytes", mostHeader)
	}
	checksum := crc32.Update(crc32.ChecksumIEEE(text), crc32.IEEETable, data)
	file, err := binary.Append(nil, binary.LittleEndian, preamble{[8]byte([]byte(magic)), formatVersion, checksum, uint64(len(text)), uint64(len(data))})
	if err != nil {
		return err
	}
	return vfs.WriteFile(uri, append(append(file, text...), data...))
}

// Load reads a function that [Function.Save] wrote. Its variables are new, and on the default device.
func Load(uri string) (*Function, error) {
	return loading("Load", uri, func() (*Function, error) { return load(uri) })
}

// loading calls read, and puts the op and the uri on any error that it returns or panics with.
func loading(op, uri string, read func() (*Function, error)) (f *Function, err error) {
	func() {
		defer status.Catch(&err)
		f, err = read()
	}()
	if err == nil {
		return f, nil
	}
	if strings.Contains(err.Error(), uri+": ") { // as the errors of vfs do
		return nil, status.Errorf(status.CodeOf(err), op, "%w", err)
	}
	return nil, status.Errorf(status.CodeOf(err), op, "%s: %w", uri, err)
}

func load(uri string) (*Function, error) {
	text, data, err := readParts(uri)
	if err != nil {
		return nil, err
	}
	return decode(text, data), nil
}

// readParts checks a file's preamble against its size before it reads any more.
func readParts(uri string) (text, data []byte, err error) {
	file, err := vfs.Open(uri)
	if err != nil {
		return nil, nil, err
	}
	defer func() { _ = file.Close() }()
	var p preamble
	if err := binary.Read(file, binary.LittleEndian, &p); err != nil && file.Size() >= int64(binary.Size(p)) {
		return nil, nil, err
	}
	if string(p.Magic[:]) != magic {
		failf("", "this is not a saved function")
	}
	switch rest := uint64(file.Size()) - uint64(binary.Size(p)); {
	case p.Version != formatVersion:
		return nil, nil, status.Errorf(status.Unimplemented, "", "the format's version is %d, and this program reads version %d", p.Version, formatVersion)
	case p.HeaderBytes > mostHeader:
		return nil, nil, status.Errorf(status.ResourceExhausted, "", "the header has %d bytes, and the limit is %d", p.HeaderBytes, mostHeader)
	case p.HeaderBytes > rest || p.DataBytes != rest-p.HeaderBytes:
		return nil, nil, status.Errorf(status.DataLoss, "", "the file is cut short, or too long for what it declares")
	}
	eager.Host.NeedRoom("", backend.Spec{DType: tensor.Uint8, Shape: tensor.Shape{int(file.Size())}})
	contents := make([]byte, p.HeaderBytes+p.DataBytes)
	if _, err := io.ReadFull(file, contents); err != nil {
		return nil, nil, err
	}
	if crc32.ChecksumIEEE(contents) != p.Checksum {
		return nil, nil, status.Errorf(status.DataLoss, "", "the file is damaged: its checksum is wrong")
	}
	return contents[:p.HeaderBytes], contents[p.HeaderBytes:], nil
}
