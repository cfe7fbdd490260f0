package hf

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/gonabla/gonabla/internal/system/atomicfile"
	"github.com/gonabla/gonabla/runtime/vfs"
)

// The cache has huggingface_hub's layout:
//
//	models--OWNER--NAME/blobs/ETAG                 a file's content
//	models--OWNER--NAME/snapshots/COMMIT/PATH      a link to a blob
//	models--OWNER--NAME/refs/REVISION              the commit of a branch or tag
//	models--OWNER--NAME/.no_exist/COMMIT/PATH      an empty file, for one that the commit lacks
//	.locks/models--OWNER--NAME/ETAG.lock           held while the blob is downloaded

func (r repository) folderName() string { return r.kind + "--" + strings.ReplaceAll(r.id, "/", "--") }

func (r repository) inCache(elements ...string) string {
	return filepath.Join(r.cache, r.folderName(), filepath.Join(elements...))
}

func (r repository) snapshot(commit, name string) string { return r.inCache("snapshots", commit, name) }

// recordedCommit returns the commit at which the revision was last read, or "".
func (r repository) recordedCommit() string {
	if commitHash().MatchString(r.revision) {
		return r.revision
	}
	data, _ := os.ReadFile(r.inCache("refs", r.revision))
	if commit := strings.TrimSpace(string(data)); commitHash().MatchString(commit) {
		return commit
	}
	return ""
}

// findCached reports whether the cache knows of a name. If so it returns the entry, or the error for its absence.
func (r repository) findCached(commit, name string) (e entry, known bool, absence error) {
	if commit == "" {
		return e, false, nil
	}
	if info, err := os.Stat(r.snapshot(commit, name)); err == nil {
		if e = (entry{commit: commit, cached: true, isDir: info.IsDir()}); !e.isDir {
			e.size = info.Size()
		}
		return e, true, nil
	}
	if info, err := os.Stat(r.inCache(".no_exist", commit, name)); err == nil && !info.IsDir() {
		return e, true, r.noSuchFile()
	}
	return e, false, nil
}

func (r repository) listCached(name string) ([]vfs.Info, error) {
	e, err := r.find(name)
	if err != nil {
		return nil, err
	}
	return vfs.List(r.snapshot(e.commit, name))
}

func (r repository) recordRef(commit string) {
	if r.recordedCommit() != commit {
		record(r.inCache("refs", r.revision), commit)
	}
}

func (r repository) recordAbsence(commit, name string) {
	if commit != "" {
		record(r.inCache(".no_exist", commit, name), "")
	}
}

// record writes a small file if it can. A cache that is shared read-only still serves what it has.
func record(file, text string) {
	if os.MkdirAll(filepath.Dir(file), 0o777) == nil {
		_ = atomicfile.Write(file, []byte(text), 0o666)
	}
}

// link puts a blob in a snapshot. Where there are no symbolic links, as on most Windows
// machines, it moves a new blob there, and copies one that other snapshots may use.
func link(blob, file string, isNew bool) error {
	target, err := filepath.Rel(filepath.Dir(file), blob)
	if err != nil {
		return err
	}
	temporary := filepath.Join(filepath.Dir(file), atomicfile.TemporaryName())
	switch {
	case !isSet("HF_HUB_DISABLE_SYMLINKS") && os.Symlink(target, temporary) == nil:
		defer os.Remove(temporary)
		return os.Rename(temporary, file)
	case isNew:
		return os.Rename(blob, file)
	}
	return vfs.Copy(blob, file)
}
