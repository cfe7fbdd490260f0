package gcs

import (
	"cmp"
	"context"
	"io/fs"
	"net/http"
	"strings"
	"sync"
	"time"

	"google.golang.org/api/googleapi"
	"google.golang.org/api/storage/v1"

	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/vfs"
)

// lookUpOnce returns an object's metadata, or nil if there is no such object.
func (s *store) lookUpOnce(ctx context.Context, o object) (*storage.Object, error) {
	found, err := s.objects.Get(o.bucket, o.name).Context(ctx).Do()
	if httpStatus(err) == http.StatusNotFound {
		return nil, nil
	}
	return found, err
}

func (s *store) lookUp(o object) (found *storage.Object, err error) {
	err = s.retry(func(ctx context.Context) (err error) {
		found, err = s.lookUpOnce(ctx, o)
		return err
	})
	return found, err
}

// listing returns the request for a folder's objects at any depth.
func (s *store) listing(dir object) *storage.ObjectsListCall {
	const fields googleapi.Field = "nextPageToken,prefixes,items(name,size,updated,generation)"
	return s.objects.List(dir.bucket).Prefix(dir.prefix()).MaxResults(fullPage).Fields(fields)
}

// oneLevel makes a listing stop at folders, and include the empty ones among folder resources.
func oneLevel(call *storage.ObjectsListCall) *storage.ObjectsListCall {
	return call.Delimiter("/").IncludeFoldersAsPrefixes(true)
}

// scan visits the pages of a folder's listing, until visit returns false. A page
// may be short, or empty, and still not be the last.
func (s *store) scan(dir object, call *storage.ObjectsListCall, visit func(*storage.Objects) bool) error {
	for {
		var page *storage.Objects
		err := s.retry(func(ctx context.Context) (err error) {
			page, err = call.Context(ctx).Do()
			return err
		})
		if absent(err) {
			return status.Errorf(status.NotFound, "", "there is no bucket %q", dir.bucket)
		}
		if err != nil || !visit(page) || page.NextPageToken == "" {
			return err
		}
		call.PageToken(page.NextPageToken)
	}
}

// fullPage is the most that the service lists at once.
const fullPage = 1000

// firstObjects returns a folder's first n objects at any depth, its marker included.
func (s *store) firstObjects(dir object, n int) (objects []*storage.Object, err error) {
	err = s.scan(dir, s.listing(dir).MaxResults(int64(n)), func(page *storage.Objects) bool {
		objects = append(objects, page.Items...)
		return len(objects) < n
	})
	return objects, err
}

// file returns the metadata of an object, and refuses a folder. Where a name is
// both, the object wins.
func (s *store) file(o object) (*storage.Object, error) {
	if !o.namesFolder() {
		if found, err := s.lookUp(o); found != nil || err != nil {
			return found, err
		}
	}
	inside, err := s.firstObjects(o, 1)
	switch {
	case status.CodeOf(err) == status.PermissionDenied && !o.namesFolder():
		return nil, errMissing // one may read objects and not list them
	case err != nil:
		return nil, err
	case len(inside) > 0 || o.name == "":
		return nil, errIsDir
	}
	return nil, errMissing
}

func infoOf(name string, o *storage.Object) vfs.Info {
	updated, _ := time.Parse(time.RFC3339, o.Updated)
	return vfs.Info{Name: name, Size: int64(o.Size), ModTime: updated}
}

func (s *store) stat(o object) (vfs.Info, error) {
	if s.statAge == 0 {
		return s.freshStat(o)
	}
	if info, age, ok := s.stats.get(o); ok && age <= s.statAge {
		return info, nil
	}
	return s.stats.fill(o, 1, func() (vfs.Info, error) { return s.freshStat(o) })
}

func (s *store) freshStat(o object) (vfs.Info, error) {
	switch found, err := s.entry(o); {
	case err == errIsDir:
		return vfs.Info{IsDir: true}, nil
	case err != nil:
		return vfs.Info{}, err
	default:
		return infoOf("", found), nil
	}
}

// changed forgets an object, and the folders above it, which may have gone with it.
func (s *store) changed(o object) {
	s.stats.drop(func(key object) bool {
		return key == o || key.bucket == o.bucket && strings.HasPrefix(o.name, key.prefix())
	})
	s.blocks.keepOnly(o, 0)
}

func (s *store) list(dir object) ([]vfs.Info, error) {
	var infos []vfs.Info
	exists, listed := dir.name == "", map[string]bool{"": true} // "" is the marker, or part of "a//b"
	add := func(info vfs.Info) {
		if exists = true; !listed[info.Name] {
			listed[info.Name] = true
			infos = append(infos, info)
		}
	}
	// An object sorts before the folder of its name, so it wins here too.
	err := s.scan(dir, oneLevel(s.listing(dir)), func(page *storage.Objects) bool {
		for _, item := range page.Items {
			add(infoOf(strings.TrimPrefix(item.Name, dir.prefix()), item))
		}
		for _, prefix := range page.Prefixes {
			add(vfs.Info{Name: strings.TrimSuffix(strings.TrimPrefix(prefix, dir.prefix()), "/"), IsDir: true})
		}
		return true
	})
	if err != nil || exists {
		return infos, err
	}
	if err := s.refuseFile(dir); err != nil {
		return nil, err
	}
	if exists, err := s.isResource(dir); err != nil || exists {
		return nil, err
	}
	return nil, errMissing
}

// refuseFile returns an error if an object has the name of a folder.
func (s *store) refuseFile(dir object) error {
	found, err := s.lookUp(object{dir.bucket, strings.TrimSuffix(dir.prefix(), "/")})
	if found != nil {
		return errNotDir
	}
	return err
}

// mkdir writes a marker, as the Cloud console does: an empty object whose name ends in a slash.
func (s *store) mkdir(dir object) error {
	if _, err := s.freshStat(dir); err == nil {
		return fs.ErrExist
	} else if err != errMissing {
		return err
	}
	return s.writeMarker(dir)
}

func (s *store) writeMarker(dir object) error {
	marker := object{dir.bucket, dir.prefix()}
	_, err := s.upload(change{target: marker, overwrite: true}, storage.Object{}, strings.NewReader(""))
	return err
}

func (s *store) mkdirAll(dir object) error {
	switch info, err := s.freshStat(dir); {
	case err == nil && !info.IsDir:
		return errNotDir
	case err != errMissing:
		return err
	}
	name := strings.TrimRight(dir.name, "/")
	if err := s.mkdirAll(object{dir.bucket, name[:max(strings.LastIndex(name, "/"), 0)]}); err != nil {
		return err
	}
	return s.writeMarker(dir)
}

// delete removes one generation of an object, so a repeat cannot remove a later
// one. If that generation has gone by now, that is success.
func (s *store) delete(o object, generation int64) error {
	defer s.changed(o)
	return s.retry(func(ctx context.Context) error {
		err := s.objects.Delete(o.bucket, o.name).IfGenerationMatch(generation).Context(ctx).Do()
		if code := httpStatus(err); code == http.StatusNotFound || code == http.StatusPreconditionFailed {
			return nil
		}
		return err
	})
}

func (s *store) remove(o object) error {
	found, err := s.entry(o)
	if err != nil {
		return err
	}
	return s.delete(o, found.Generation)
}

// removeDir accepts a missing folder, since one with no marker goes with its last object.
func (s *store) removeDir(dir object) error {
	switch inside, err := s.firstObjects(dir, 2); {
	case err != nil:
		return err
	case len(inside) == 0:
		if err := s.refuseFile(dir); err != nil {
			return err
		}
	case len(inside) > 1 || inside[0].Name != dir.prefix():
		return errNotEmpty
	default:
		if err := s.delete(object{dir.bucket, dir.prefix()}, inside[0].Generation); err != nil {
			return err
		}
	}
	if exists, err := s.isResource(dir); err != nil || !exists {
		return err
	}
	return s.deleteResource(dir)
}

// removeAll goes by prefix, and so reaches names that are no path, such as "a//b".
func (s *store) removeAll(dir object) error {
	if err := s.remove(dir); err != errIsDir {
		return err
	}
	var (
		mu    sync.Mutex
		left  vfs.RemoveError
		group sync.WaitGroup
	)
	slots := make(chan struct{}, 16)
	err := s.scan(dir, s.listing(dir), func(page *storage.Objects) bool {
		for _, item := range page.Items {
			slots <- struct{}{}
			group.Go(func() {
				defer func() { <-slots }()
				o := object{dir.bucket, item.Name}
				err := s.delete(o, item.Generation)
				if err == nil {
					return
				}
				mu.Lock()
				defer mu.Unlock()
				if left.Err = cmp.Or(left.Err, err); o.namesFolder() {
					left.Dirs++
				} else {
					left.Files++
				}
			})
		}
		return true
	})
	group.Wait()
	if err != nil {
		return err
	}
	if left.Err != nil {
		return &left
	}
	if exists, err := s.isResource(dir); err != nil || !exists && dir.name != "" {
		return err
	}
	return s.deleteResources(dir)
}
