// Package hf serves hf://OWNER/NAME[@REVISION]/PATH URIs from the Hugging Face Hub, for reading.
// It has no names of its own: import it, and use package vfs.
//
//	import _ "github.com/gonabla/gonabla/runtime/vfs/hf"
//
// A file is downloaded once, into the cache that Python's huggingface_hub uses too. A data set's
// URI starts with hf://datasets/. The manual's page on filesystems lists the settings, such as
// HF_TOKEN, HF_HOME, HF_ENDPOINT and HF_HUB_OFFLINE.
package hf

import (
	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/vfs"
)

func init() {
	_ = vfs.Register("hf", hub{}) // a program's own filesystem of that name stays
}

var (
	errIsDir  = status.Errorf(status.FailedPrecondition, "", "is a folder")
	errNotDir = status.Errorf(status.FailedPrecondition, "", "is not a folder")
)

// hub is the filesystem. It reads the settings at each call, so that %env takes effect at once.
type hub struct{}

func (hub) Stat(path string) (vfs.Info, error) {
	r, name, err := parse(path)
	if err != nil {
		return vfs.Info{}, err
	}
	e, err := r.find(name)
	return vfs.Info{Size: e.size, IsDir: e.isDir}, err
}

func (hub) List(path string) ([]vfs.Info, error) {
	r, name, err := parse(path)
	if err != nil {
		return nil, err
	}
	if name != "" {
		if e, err := r.find(name); err != nil {
			return nil, err
		} else if !e.isDir {
			return nil, errNotDir
		}
	}
	if r.offline {
		return r.listCached(name)
	}
	return r.list(r.pinnedCommit(), name)
}

func (hub) Open(path string) (vfs.Source, error) {
	local, _, err := localFile(path)
	if err != nil {
		return nil, err
	}
	return vfs.Open(local)
}

func (hub) Map(path string) ([]byte, func() error, error) {
	local, size, err := localFile(path)
	if err != nil || size == 0 {
		return nil, nil, err
	}
	mapping, err := vfs.Map(local)
	if err != nil {
		return nil, nil, err
	}
	return mapping.Bytes(), mapping.Close, nil
}

// localFile returns a file's place in the cache, and downloads it if it is not there.
func localFile(path string) (local string, size int64, err error) {
	r, name, err := parse(path)
	if err != nil {
		return "", 0, err
	}
	e, err := r.find(name)
	switch {
	case err != nil:
		return "", 0, err
	case e.isDir:
		return "", 0, errIsDir
	case !e.cached:
		if err := r.download(name, e); err != nil {
			return "", 0, err
		}
		r.pin(e.commit) // a long download must not part a model's shards
	}
	r.recordRef(e.commit)
	return r.snapshot(e.commit, name), e.size, nil
}
