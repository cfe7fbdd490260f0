package safetensors

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/vfs"
)

// WeightsName is the file of a model's weights in a Hugging Face folder. If they are split into
// shards, a file with that name and indexSuffix lists them.
const (
	WeightsName = "model.safetensors"
	indexSuffix = ".index.json"
)

// WithWeights calls f with the tensors at a URI as one File. The URI names a safetensors
// file, an index of shards, or a model's folder that has either.
func WithWeights(uri string, f func(*File) error) error {
	uris, err := shardsOf(uri)
	if err != nil {
		return err
	}
	all, homes := &File{Metadata: map[string]string{}}, map[string]string{}
	for _, shard := range uris {
		source, err := vfs.Open(shard)
		if err != nil {
			return err
		}
		defer source.Close()
		file, err := Open(source, source.Size())
		if err != nil && shard != uri {
			err = fmt.Errorf("%s: %w", shard, err)
		}
		if err != nil {
			return err
		}
		for _, e := range file.Entries {
			if other, taken := homes[e.Name]; taken {
				return corrupt("tensor %.200q is in both %s and %s", e.Name, other, shard)
			}
			homes[e.Name], e.remote = shard, isRemote(shard)
			all.Entries = append(all.Entries, e)
		}
		maps.Copy(all.Metadata, file.Metadata)
	}
	return f(all)
}

// Locate returns the URI of the weights in a model's folder: one file, or an index of shards.
func Locate(folder string) (string, error) {
	for _, name := range []string{WeightsName, WeightsName + indexSuffix} {
		uri := vfs.Join(folder, name)
		if _, err := vfs.Stat(uri); !errors.Is(err, fs.ErrNotExist) {
			return uri, err
		}
	}
	for _, name := range []string{"model.onnx", "onnx/model.onnx"} {
		uri := vfs.Join(folder, name)
		if _, err := vfs.Stat(uri); err == nil {
			return "", status.Errorf(status.NotFound, "", "the folder has no %s, but has the model as ONNX; load that with graph.Load(%q)", WeightsName, uri)
		}
	}
	return "", status.Errorf(status.NotFound, "", "the folder has neither %s nor %[1]s%s. PyTorch's pickles cannot be read; "+
		"if it has only those, load the model in transformers and write it again with save_pretrained", WeightsName, indexSuffix)
}

func shardsOf(uri string) (uris []string, err error) {
	if info, unknown := vfs.Stat(uri); unknown == nil && info.IsDir {
		if uri, err = Locate(uri); err != nil {
			return nil, err
		}
	}
	if strings.HasSuffix(uri, indexSuffix) {
		return readIndex(uri)
	}
	return []string{uri}, nil
}

func readIndex(uri string) (uris []string, err error) {
	text, err := vfs.ReadFile(uri)
	if err != nil {
		return nil, err
	}
	var index struct {
		WeightMap map[string]string `json:"weight_map"`
	}
	if err := json.Unmarshal(text, &index); err != nil {
		return nil, corrupt("%s is not an index of shards: %w", uri, err)
	}
	if len(index.WeightMap) == 0 {
		return nil, corrupt("%s is not an index of shards: it has no weight_map", uri)
	}
	for _, name := range slices.Compact(slices.Sorted(maps.Values(index.WeightMap))) {
		if !fs.ValidPath(name) || strings.ContainsAny(name, `\:`) {
			return nil, corrupt("%s names the shard %.200q, which is outside its folder", uri, name)
		}
		uris = append(uris, vfs.Join(vfs.Dir(uri), name))
	}
	return uris, nil
}

// Packed reports whether the file has the entry in a narrower type than its DType.
func (e Entry) Packed() bool { return storedTypes[e.stored].bits != 8*e.DType.Size() }

func (e Entry) reader() io.Reader { return io.NewSectionReader(e.data, e.from, e.to-e.from) }
