package checkpoint

import (
	"encoding/json"
	"fmt"
	"hash/crc32"
	"maps"
	"slices"

	"github.com/gonabla/gonabla/gradients/internal/captures"
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/internal/format/safetensors"
	"github.com/gonabla/gonabla/internal/model/dataorder"
	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/tensor"
	"github.com/gonabla/gonabla/runtime/vfs"
)

// A checkpoint is a safetensors file with these two keys in its metadata. Every
// version keeps them, and the manifest's "version", so that damage and a newer
// version can always be told apart.
const (
	manifestKey   = "gonabla.checkpoint"
	checksumKey   = "gonabla.crc32c"
	formatVersion = 2
)

// A manifest is all that a checkpoint holds besides its tensors.
type manifest struct {
	Version int `json:"version"`
	// Checksums covers each tensor's dtype, shape and bytes.
	Checksums map[string]uint32          `json:"checksums"`
	Values    map[string]json.RawMessage `json:"values"`
	Random    randomState                `json:"random"`

	// The rest came with version 2.

	// Fields has, for each model, an object with its plain fields by their keys. One that is
	// too large for the header is null here, and its text is the Uint8 tensor at fieldsKey.
	Fields map[string]json.RawMessage `json:"fields,omitempty"`
	// Plain lists the tensors that Values and Fields refer to, or that hold Fields.
	Plain []string `json:"plain,omitempty"`
	// Datasets has the splits that led to each Dataset, by the key of its position.
	Datasets map[string][]subset `json:"datasets,omitempty"`
	// Splits has the latest splits of the process, of any data.
	Splits []dataorder.Split `json:"splits,omitempty"`
	// Captured has, by the key of each nn.Func, the fingerprints of the tensors that only its function holds.
	Captured map[string][]captures.Fingerprint `json:"captured,omitempty"`
	// Run is set in a checkpoint that was added to a folder.
	Run run `json:"run,omitzero"`
	roles
}

// largestFields is the most bytes of a model's fields that go in the header.
const largestFields = 64 << 10

func fieldsKey(part string) string { return part + "/gonabla.fields" }

func textChecksum(text string) string {
	return fmt.Sprintf("%08x", crc32.Checksum([]byte(text), crc32.MakeTable(crc32.Castagnoli)))
}

func damaged(format string, args ...any) error {
	return status.Errorf(status.DataLoss, "", format, args...)
}

func release(tensors map[string]*tensor.Tensor) {
	raw.Release(slices.Collect(maps.Values(tensors))...)
}

// withFile calls f with an open safetensors file.
func withFile(uri string, f func(*safetensors.File) error) error {
	source, err := vfs.Open(uri)
	if err != nil {
		return err
	}
	defer source.Close()
	file, err := safetensors.Open(source, source.Size())
	if err != nil {
		return err
	}
	return f(file)
}

func readManifest(file *safetensors.File) (m manifest, err error) {
	text, ok := file.Metadata[manifestKey]
	if !ok {
		return m, damaged("this safetensors file is not a checkpoint; checkpoint.LoadPyTorch reads PyTorch's weights, and dataio.LoadAll any tensors")
	}
	if file.Metadata[checksumKey] != textChecksum(text) {
		return m, damaged("the file is damaged: its header does not match its checksum")
	}
	err = json.Unmarshal([]byte(text), &m) // reads the version even if other fields have changed their types
	if m.Version > formatVersion {
		return m, status.Errorf(status.Unimplemented, "", "the checkpoint is of version %d, and this gonabla reads up to version %d; load it with a newer one", m.Version, formatVersion)
	}
	if err != nil {
		return m, damaged("the file is damaged: %w", err)
	}
	unlisted := func(e safetensors.Entry) bool { _, ok := m.Checksums[e.Name]; return !ok }
	if len(m.Checksums) != len(file.Entries) || slices.ContainsFunc(file.Entries, unlisted) {
		return m, damaged("the file is damaged: its tensors are not those that it lists")
	}
	return m, nil
}
