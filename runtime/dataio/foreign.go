package dataio

import (
	"bytes"

	"github.com/gonabla/gonabla/runtime/dataio/internal/npy"
	"github.com/gonabla/gonabla/runtime/dataio/internal/pixels"
)

// signatures has the first bytes of files that people try to load as tables, and what to call them.
var signatures = [][2]string{
	{"\xd0\xcf\x11\xe0", "an Excel workbook or another Office document, which must be saved as CSV"},
	{"ARROW1", "in the Arrow (Feather) format"}, {"FEA1", "in the Feather format"}, {"\xff\xff\xff\xff", "an Arrow stream"},
	{"\x89HDF", "in the HDF5 format"}, {"CDF\x01", "in the NetCDF format"}, {"CDF\x02", "in the NetCDF format"}, {"MATLAB 5.0 MAT", "a MATLAB file"},
	{"SQLite format 3", "an SQLite database"}, {"Obj\x01", "in the Avro format"}, {"ORC\x08", "in the ORC format"}, {"ORC\x11", "in the ORC format"},
	{"\x80\x02", "a Python pickle"}, {"\x80\x03", "a Python pickle"}, {"\x80\x04", "a Python pickle"}, {"\x80\x05", "a Python pickle"},
	{"RDX2\n", "an R data file"}, {"RDX3\n", "an R data file"}, {"X\n\x00\x00", "an R data file"}, {"<stata_dta>", "a Stata file"}, {"$FL2", "an SPSS file"},
	{"%PDF-", "a PDF document"}, {npy.Magic, "a NumPy array, which Load reads"},
	{"\x28\xb5\x2f\xfd", "compressed with zstd, and must be unpacked"}, {"\xfd7zXZ", "compressed with xz, and must be unpacked"},
	{"BZh91AY", "compressed with bzip2, and must be unpacked"}, {"7z\xbc\xaf", "a 7-Zip archive, which must be unpacked"},
	{"version https://git-lfs", "a Git LFS pointer, whose content must be fetched"},
}

// foreignKind describes a file that is known not to be a table in text, or returns "".
func (in input) foreignKind() string {
	head, _ := in.Peek(4096)
	for _, s := range signatures {
		if bytes.HasPrefix(head, []byte(s[0])) {
			return s[1]
		}
	}
	markup := bytes.ToLower(bytes.TrimLeft(head[:min(len(head), 256)], "\ufeff \t\r\n"))
	switch isZip := in.Begins(npy.ArchiveMagic + "\x03\x04"); {
	case isZip && (bytes.Contains(head, []byte("[Content_Types].xml")) || bytes.Contains(head, []byte("xl/")) || bytes.Contains(head, []byte("docProps/"))):
		return "an Excel workbook or another Office document, which must be saved as CSV"
	case isZip && bytes.Contains(head, []byte("opendocument")):
		return "an OpenDocument file, which must be saved as CSV"
	case isZip:
		return "a zip archive, which must be unpacked"
	case bytes.HasPrefix(markup, []byte("<!doctype html")) || bytes.HasPrefix(markup, []byte("<html")):
		return "a web page, which may stand where a download was meant"
	case bytes.HasPrefix(markup, []byte("<?xml")):
		return "an XML document"
	case pixels.IsImage(head):
		return "an image"
	}
	return ""
}
