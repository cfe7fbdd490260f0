package gcs

import (
	"context"
	"net/http"
	"slices"
	"strings"

	"google.golang.org/api/storage/v1"

	"github.com/gonabla/gonabla/runtime/status"
)

// A folder resource exists apart from any object. Every folder of a bucket with a
// hierarchical namespace is one, and so is a managed folder.

// isResource reports whether a folder that holds no object exists. Its parent's listing
// tells, for both kinds, and needs no permission beyond that to list objects.
func (s *store) isResource(dir object) (exists bool, err error) {
	if dir.name == "" {
		return false, nil
	}
	name := strings.TrimSuffix(dir.prefix(), "/")
	// The offsets leave out siblings such as name-1: "0" is the character after "/".
	call := oneLevel(s.listing(dir)).Prefix(name).StartOffset(name + "/").EndOffset(name + "0")
	err = s.scan(dir, call, func(page *storage.Objects) bool {
		exists = slices.Contains(page.Prefixes, dir.prefix())
		return !exists
	})
	if status.CodeOf(err) == status.PermissionDenied {
		return false, nil // one may have rights in a folder and none in its parent
	}
	return exists, err
}

// entry is file, but also refuses an empty folder resource, at the cost of a request.
func (s *store) entry(o object) (*storage.Object, error) {
	found, err := s.file(o)
	if err != errMissing {
		return found, err
	}
	if exists, err := s.isResource(o); err != nil {
		return nil, err
	} else if exists {
		return nil, errIsDir
	}
	return nil, errMissing
}

// deleteResource removes an empty folder of a hierarchical namespace. The service
// refuses this for a managed folder, which holds an access policy.
func (s *store) deleteResource(dir object) error {
	defer s.changed(object{dir.bucket, dir.prefix()})
	return s.retry(func(ctx context.Context) error {
		switch err := s.folders.Delete(dir.bucket, dir.prefix()).Context(ctx).Do(); httpStatus(err) {
		case http.StatusNotFound:
			return nil
		case http.StatusConflict, http.StatusBadRequest:
			return status.Errorf(status.FailedPrecondition, "", "cannot remove the folder %s, which is managed or not empty: %s", dir.prefix(), message(err))
		default:
			return err
		}
	})
}

// deleteResources removes a tree of folders whose objects have gone, the deepest first.
func (s *store) deleteResources(dir object) error {
	var below []string
	err := s.scan(dir, oneLevel(s.listing(dir)), func(page *storage.Objects) bool {
		below = append(below, page.Prefixes...)
		return true
	})
	for _, name := range below {
		if err == nil && name != dir.prefix() {
			err = s.deleteResources(object{dir.bucket, name})
		}
	}
	if err != nil || dir.name == "" {
		return err
	}
	return s.deleteResource(dir)
}
