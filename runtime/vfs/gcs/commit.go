package gcs

import (
	"cmp"
	"context"
	"errors"
	"io"
	"mime"
	"net/http"
	"path"
	"time"

	"github.com/googleapis/gax-go/v2"
	"google.golang.org/api/googleapi"
	"google.golang.org/api/storage/v1"

	"github.com/gonabla/gonabla/runtime/status"
)

// A change gives an object new bytes.
type change struct {
	target object
	// generation is the one to replace, or 0 for a new object.
	generation int64
	// overwrite allows replacing another generation, if another writer was first.
	overwrite bool
	// result is what the object holds afterwards.
	result checksum
}

func generationOf(o *storage.Object) int64 {
	if o == nil {
		return 0
	}
	return o.Generation
}

var (
	errContended   = errors.New("other writers keep changing the object")
	errSessionLost = errors.New("the service has dropped the upload")
)

// commit makes a change idempotent, however often send is retried: send passes the generation as a
// precondition. A failure may only be the lost reply to a success, so after one it looks at the object to
// see what happened.
func (s *store) commit(c change, send func(ctx context.Context, generation int64) (*storage.Object, error)) (*storage.Object, error) {
	defer s.changed(c.target)
	var (
		result                   *storage.Object
		tried, unsure, overtaken bool
	)
	err := s.retry(func(ctx context.Context) (err error) {
		if tried {
			// Whoever may only create objects cannot look, and the precondition still holds.
			if result, err = s.lookUpOnce(ctx, c.target); err != nil && httpStatus(err) != http.StatusForbidden {
				return err
			}
			switch {
			case err != nil && overtaken:
				return err
			case err != nil || generationOf(result) == c.generation:
			case (unsure || c.overwrite) && c.result.describes(result):
				return nil
			case unsure || !c.overwrite:
				return errChanged
			default:
				c.generation = generationOf(result)
			}
		}
		tried = true
		result, err = send(ctx, c.generation)
		switch httpStatus(err) {
		case http.StatusPreconditionFailed:
			overtaken = true
			return errContended
		case http.StatusTooManyRequests: // refused, so not done
		default:
			unsure = true
		}
		return err
	})
	if err == nil && !c.result.describes(result) {
		err = status.Errorf(status.DataLoss, "", "wrote %d bytes with the CRC-32C %s, and the object has %d with %s",
			c.result.size, c.result.encoded(), result.Size, result.Crc32c)
	}
	return result, err
}

// upload sends the bytes of a change, with their CRC, so that the service
// refuses them if they are damaged on the way.
func (s *store) upload(c change, metadata storage.Object, data io.ReaderAt) (*storage.Object, error) {
	metadata.Name, metadata.Crc32c = c.target.name, c.result.encoded()
	metadata.ContentType = contentType(c.target, metadata.ContentType)
	return s.commit(c, func(ctx context.Context, generation int64) (*storage.Object, error) {
		call := s.objects.Insert(c.target.bucket, &metadata).IfGenerationMatch(generation).Context(ctx)
		body, kind := io.NewSectionReader(data, 0, c.result.size), googleapi.ContentType(metadata.ContentType)
		if c.result.size < int64(s.chunkSize) {
			return call.Media(body, kind, googleapi.ChunkSize(0)).Do()
		}
		// The client sends a failed chunk again while this says so. The waiting is done here, to
		// keep to the settings.
		var (
			b       = s.backoff()
			gaveUp  error
			started bool
		)
		call.Media(body, kind, googleapi.ChunkSize(s.chunkSize), googleapi.ChunkRetryDeadline(24*time.Hour))
		call.ProgressUpdater(func(int64, int64) { b.Failures, started = 0, true })
		call.WithRetry(&gax.Backoff{Initial: 1, Max: 1}, func(err error) bool {
			if err == nil || !transient(err) || gaveUp != nil {
				return false
			}
			gaveUp = wait(ctx, &b, err)
			return gaveUp == nil
		})
		result, err := call.Do()
		if code := httpStatus(err); code == http.StatusGone || code == http.StatusNotFound && started {
			return nil, errSessionLost
		}
		return result, cmp.Or(gaveUp, err)
	})
}

func contentType(o object, known string) string {
	return cmp.Or(known, mime.TypeByExtension(path.Ext(o.name)), "application/octet-stream")
}

// overwriting returns the change that replaces whatever an object holds.
func (s *store) overwriting(o object) (change, error) {
	current, err := s.file(o)
	switch {
	case err == errMissing && o.namesFolder():
		err = errFinalSlash
	case err == errMissing || status.CodeOf(err) == status.PermissionDenied: // one may create objects and not read them
		err = nil
	}
	return change{target: o, generation: generationOf(current), overwrite: true}, err
}

// copy copies within the service, and returns the metadata of what it copied.
func (s *store) copy(from, to object) (*storage.Object, error) {
	source, err := s.file(from)
	if err != nil {
		return nil, err
	}
	c, err := s.overwriting(to)
	if err != nil {
		return nil, err
	}
	c.result = checksumOf(source)
	var (
		token    string // where a large copy has got to
		tokenFor int64
	)
	_, err = s.commit(c, func(ctx context.Context, generation int64) (*storage.Object, error) {
		for {
			// With no metadata given, the copy has the source's.
			call := s.objects.Rewrite(from.bucket, from.name, to.bucket, to.name, &storage.Object{}).
				SourceGeneration(source.Generation).IfGenerationMatch(generation).Context(ctx)
			if token != "" && tokenFor == generation {
				call.RewriteToken(token)
			}
			reply, err := call.Do()
			if err != nil {
				return nil, err
			}
			if reply.Done && reply.Resource != nil {
				return reply.Resource, nil
			}
			if token, tokenFor = reply.RewriteToken, generation; token == "" {
				return nil, status.Errorf(status.Internal, "", "the service neither finished the copy nor said how to go on")
			}
		}
	})
	return source, err
}
