package hf

import (
	"crypto/rand"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"time"

	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/internal/system/atomicfile"
	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/vfs/internal/fetch"
	"github.com/gonabla/gonabla/runtime/vfs/internal/retry"
)

var errDamaged = status.Errorf(status.DataLoss, "", "the download does not match the Hub's checksum, and has been discarded")

// download puts a file in the cache.
func (r repository) download(name string, e entry) error {
	err := r.addToSnapshot(name, e)
	if local, ok := errors.AsType[*fs.PathError](err); ok {
		return fmt.Errorf("%w; HF_HOME chooses where the cache is", local)
	}
	return r.explain(err)
}

func (r repository) addToSnapshot(name string, e entry) error {
	blob, file := r.inCache("blobs", e.etag), r.snapshot(e.commit, name)
	lockFile := filepath.Join(r.cache, ".locks", r.folderName(), e.etag+".lock")
	for _, path := range []string{blob, file, lockFile} {
		if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
			return err
		}
	}
	lock, err := os.OpenFile(lockFile, os.O_RDWR|os.O_CREATE, 0o666)
	if err != nil {
		return err
	}
	defer lock.Close()
	bar := fetch.NewProgress(path.Base(name), e.size, r.quiet)
	defer bar.Close()
	partial := blob + ".incomplete"
	for {
		locked, err := tryLock(lock)
		if err != nil { // some network disks have no locks, so share nothing
			partial = blob + "." + rand.Text() + ".incomplete"
			defer os.Remove(partial)
		}
		if locked || err != nil {
			break
		}
		bar.Waiting()
		if err := retry.Sleep(scope.Context(), 50*time.Millisecond); err != nil {
			return err
		}
	}
	if _, err := os.Stat(file); err == nil { // whoever held the lock has done it
		return nil
	}
	info, err := os.Stat(blob)
	isNew := err != nil || info.Size() != e.size
	if isNew {
		resumed, err := r.complete(partial, name, e, bar)
		if errors.Is(err, errDamaged) && resumed {
			_, err = r.complete(partial, name, e, bar)
		}
		if err != nil {
			return err
		}
		if err := atomicfile.Rename(partial, blob); err != nil {
			return err
		}
	}
	return link(blob, file, isNew)
}

// complete adds what a partial file lacks, and checks all of it. It empties one that is damaged.
func (r repository) complete(partial, name string, e entry, bar *fetch.Progress) (resumed bool, err error) {
	file, err := os.OpenFile(partial, os.O_RDWR|os.O_CREATE, 0o666)
	if err != nil {
		return false, err
	}
	defer file.Close()
	sum, checkable := checksum(e)
	have, err := io.Copy(sum, file)
	if err != nil {
		return false, err
	}
	bar.Resume(have)
	if err := r.files.CopyRange(io.MultiWriter(file, sum, bar), r.fileURL(e.commit, name), have, e.size, nil); err != nil {
		return have > 0, err
	}
	if have > e.size || checkable && hex.EncodeToString(sum.Sum(nil)) != e.etag {
		if err := file.Truncate(0); err != nil {
			return have > 0, err
		}
		return have > 0, errDamaged
	}
	return have > 0, errors.Join(file.Sync(), file.Close())
}

// checksum returns the hash whose value a file's ETag is: SHA-256 for a large file, and Git's
// name of a blob for the others. A mirror's ETag may be neither.
func checksum(e entry) (sum hash.Hash, checkable bool) {
	digest, err := hex.DecodeString(e.etag)
	if err == nil && len(digest) == sha1.Size {
		sum = sha1.New()
		fmt.Fprintf(sum, "blob %d\x00", e.size)
		return sum, true
	}
	return sha256.New(), err == nil && len(digest) == sha256.Size
}
