package gcs

import (
	"context"
	"io"
	"os"
	"strings"

	"google.golang.org/api/storage/v1"

	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/internal/system/atomicfile"
	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/vfs/internal/retry"
)

// A writer gathers bytes in a local file, and sends them at each Sync.
type writer struct {
	store *store
	// change is the next one to make. Its result counts every byte written.
	change
	metadata storage.Object // what an append keeps

	staging  *os.File
	unlinked bool
	// staged is what the staging file holds: all of the object, or with compose its unsent end.
	staged checksum
	dirty  bool
	// unsure holds the results of Syncs that failed, of which one may have happened.
	unsure []attempt
	failed error // of a write, after which the bytes have a gap
}

type attempt struct{ result, staged checksum }

func (s *store) newWriter(c change) (*writer, error) {
	staging, err := os.CreateTemp("", "gonabla-gcs-")
	if err != nil {
		return nil, status.Errorf(status.FailedPrecondition, "", "cannot gather the bytes in a local file: %v", err)
	}
	// With no name it cannot outlive the process. Windows refuses this.
	unlinked := os.Remove(staging.Name()) == nil
	return &writer{store: s, change: c, staging: staging, unlinked: unlinked, dirty: true}, nil
}

func (w *writer) discard() {
	_ = w.staging.Close()
	if !w.unlinked {
		_ = os.Remove(w.staging.Name())
	}
}

func (s *store) create(o object) (io.WriteCloser, error) {
	c, err := s.overwriting(o)
	if err != nil {
		return nil, err
	}
	return s.newWriter(c)
}

func (s *store) replace(o object, write func(io.Writer) error) error {
	file, err := s.create(o)
	if err != nil {
		return err
	}
	w := file.(*writer)
	defer w.discard()
	if err := write(w); err != nil {
		return err
	}
	return w.Sync()
}

func (s *store) append(o object) (io.WriteCloser, error) {
	current, err := s.file(o)
	if err == errMissing && o.namesFolder() {
		return nil, errFinalSlash
	} else if err != nil && err != errMissing {
		return nil, err
	}
	w, err := s.newWriter(change{target: o, generation: generationOf(current)})
	if err != nil || current == nil {
		return w, err
	}
	w.metadata = storage.Object{
		ContentType: current.ContentType, ContentEncoding: current.ContentEncoding, ContentLanguage: current.ContentLanguage,
		ContentDisposition: current.ContentDisposition, CacheControl: current.CacheControl, Metadata: current.Metadata,
	}
	if s.compose {
		w.result = checksumOf(current)
	} else {
		old := &reader{store: s, object: o, Object: current}
		if _, err := io.Copy(w, io.NewSectionReader(old, 0, old.Size())); err != nil {
			w.discard()
			return nil, err
		}
	}
	w.dirty = false
	return w, nil
}

// Size returns the length that the object will have.
func (w *writer) Size() int64 { return w.result.size }

func (w *writer) Write(p []byte) (int, error) {
	if w.failed != nil {
		return 0, w.failed
	}
	if _, w.failed = w.staging.WriteAt(p, w.staged.size); w.failed != nil {
		return 0, w.failed
	}
	w.staged.add(p)
	w.result.add(p)
	w.dirty = w.dirty || len(p) > 0
	return len(p), nil
}

// Sync sends what is new. If it fails, it may be called again.
func (w *writer) Sync() error {
	if w.failed != nil {
		return w.failed
	}
	if err := w.reconcile(); err != nil || !w.dirty {
		return err
	}
	var (
		sent *storage.Object
		err  error
	)
	if w.staged.size == w.result.size {
		sent, err = w.store.upload(w.change, w.metadata, w.staging)
	} else {
		sent, err = w.composeEnd()
	}
	if err == nil {
		return w.advance(sent, w.staged.size)
	}
	if err != errChanged {
		w.unsure = append(w.unsure, attempt{w.result, w.staged})
	}
	return err
}

// reconcile finds out whether a Sync that failed happened after all.
func (w *writer) reconcile() error {
	if len(w.unsure) == 0 {
		return nil
	}
	current, err := w.store.lookUp(w.target)
	if err != nil {
		return err
	}
	for _, a := range w.unsure {
		if generationOf(current) != w.generation && a.result.describes(current) {
			return w.advance(current, a.staged.size)
		}
	}
	return nil
}

// advance notes that the object now holds the first n staged bytes.
func (w *writer) advance(current *storage.Object, n int64) error {
	w.generation, w.overwrite, w.unsure, w.dirty = current.Generation, false, nil, n < w.staged.size
	if !w.store.compose {
		return nil
	}
	// The unsent bytes move to the front of the file, each read before it is written over.
	unsent := io.NewSectionReader(w.staging, n, w.staged.size-n)
	w.staged, w.result = checksum{}, checksumOf(current)
	if _, err := io.Copy(w, unsent); err != nil {
		w.failed = err
	}
	return w.failed
}

// composeEnd uploads the staged bytes as an object of their own, and joins it to the target.
func (w *writer) composeEnd() (*storage.Object, error) {
	s, name := w.store, w.target.name
	end := object{w.target.bucket, name[:strings.LastIndex(name, "/")+1] + atomicfile.TemporaryName()}
	part, err := s.upload(change{target: end, overwrite: true, result: w.staged}, storage.Object{}, w.staging)
	if err != nil {
		return nil, err
	}
	defer s.deleteTemporary(end, part.Generation)
	metadata := w.metadata
	metadata.ContentType = contentType(w.target, metadata.ContentType)
	joined, err := s.commit(w.change, func(ctx context.Context, generation int64) (*storage.Object, error) {
		request := &storage.ComposeRequest{Destination: &metadata, SourceObjects: []*storage.ComposeRequestSourceObjects{
			{Name: name, ObjectPreconditions: &storage.ComposeRequestSourceObjectsObjectPreconditions{IfGenerationMatch: generation}},
			{Name: end.name, Generation: part.Generation},
		}}
		return s.objects.Compose(end.bucket, name, request).IfGenerationMatch(generation).Context(ctx).Do()
	})
	if absent(err) {
		return nil, errChanged
	}
	return joined, err
}

// deleteTemporary removes a temporary object, in the background if the cell is interrupted.
// One that stays is only litter.
func (s *store) deleteTemporary(o object, generation int64) {
	if s.delete(o, generation) == retry.ErrInterrupted {
		go func() {
			scope.Set(scope.State{})
			_ = s.delete(o, generation)
		}()
	}
}

func (w *writer) Close() error {
	defer w.discard()
	return w.Sync()
}
