package vfs

import (
	"net/url"
	"path"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/gonabla/gonabla/runtime/status"
)

// validScheme demands two characters, so that a drive's letter is not a scheme.
func validScheme(scheme string) bool {
	const letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
	return len(scheme) > 1 && strings.Contains(letters, scheme[:1]) && strings.Trim(scheme, letters+"0123456789+-.") == ""
}

// cutScheme returns a URI's scheme and what follows "://". A local file has no
// scheme, and a file URI becomes its path. The scheme is "file" only where that
// names another machine.
func cutScheme(uri string) (scheme, rest string) {
	scheme, rest, found := strings.Cut(uri, "://")
	if !found || !validScheme(scheme) {
		return "", uri
	}
	if scheme = strings.ToLower(scheme); scheme == "file" {
		if name, ok := fileURIPath(rest, runtime.GOOS == "windows"); ok {
			return "", filepath.FromSlash(name)
		}
	}
	return scheme, rest
}

// fileURIPath returns the path for what follows "file://", if this system has one.
func fileURIPath(rest string, windows bool) (string, bool) {
	if unescaped, err := url.PathUnescape(rest); err == nil {
		rest = unescaped
	}
	host, name, _ := strings.Cut(rest, "/")
	hasDrive := func(s string) bool { return windows && len(s) >= 2 && s[1] == ':' }
	switch {
	case hasDrive(rest):
		return rest, true
	case host != "" && host != "localhost":
		return "//" + rest, windows
	case hasDrive(name):
		return name, true
	}
	return "/" + name, true
}

// drivers names the package below this one that serves each scheme.
var drivers = map[string]string{"gs": "gcs", "hf": "hf", "http": "web", "https": "web"}

// cutQuery parts what follows a web URL's scheme from its query or fragment, which is no part of the file's name.
func cutQuery(scheme, rest string) (path, query string) {
	if i := strings.IndexAny(rest, "?#"); i >= 0 && drivers[scheme] == "web" {
		return rest[:i], rest[i:]
	}
	return rest, ""
}

// A place is a path on a filesystem.
type place struct {
	*mount
	path string
}

// find returns the place that a URI names.
func find(uri string) (place, error) {
	scheme, rest := cutScheme(uri)
	switch {
	case uri == "":
		return place{}, status.Errorf(status.InvalidArgument, "", "the path is empty")
	case scheme == "":
		return place{localMount, rest}, nil
	case scheme == "file":
		return place{}, status.Errorf(status.InvalidArgument, "", "this names a file on another machine; a local one has three slashes, as in file:///data/x")
	}
	m := mounts.Get(scheme)
	switch {
	case m == nil && drivers[scheme] != "":
		return place{}, status.Errorf(status.Unimplemented, "", `no filesystem serves %s://; import _ "github.com/gonabla/gonabla/runtime/vfs/%s"`, scheme, drivers[scheme])
	case m == nil:
		return place{}, status.Errorf(status.Unimplemented, "", "no filesystem serves %s://; the schemes are %s", scheme, strings.Join(Schemes(), ", "))
	}
	if t, ok := m.FileSystem.(translator); ok {
		return place{m, t.Translate(rest)}, nil
	}
	return place{m, path.Clean("/" + rest)}, nil
}

// at runs an operation on the place that a URI names, and describes its error.
func at[T any](op, uri string, f func(place) (T, error)) (result T, err error) {
	p, err := find(uri)
	if err == nil {
		result, err = f(p)
	}
	return result, describe(op, uri, err)
}

// do is at for an operation with no result.
func do(op, uri string, f func(place) error) error {
	_, err := at(op, uri, func(p place) (struct{}, error) { return struct{}{}, f(p) })
	return err
}

// Resolve returns a URI's scheme, and the clean path that it names on that
// filesystem. For a local file the scheme is empty, and package os takes the path.
func Resolve(uri string) (scheme, name string, err error) {
	if uri == "" {
		return "", "", nil
	}
	err = do("resolve", uri, func(p place) error {
		if scheme, name = p.scheme, p.path; p.mount == localMount {
			name = filepath.Clean(name)
		}
		return nil
	})
	return scheme, name, err
}

// Join returns the URI of a path below a folder.
func Join(uri string, elements ...string) string {
	scheme, rest := cutScheme(uri)
	if scheme == "" {
		return filepath.Join(append([]string{rest}, elements...)...)
	}
	rest, query := cutQuery(scheme, rest)
	// Nothing is cleaned: on an object store, "a//b" and "a/b" are two names.
	for _, element := range elements {
		if element == "" || element == "." {
			continue
		}
		if rest != "" && !strings.HasSuffix(rest, "/") {
			rest += "/"
		}
		rest += strings.TrimPrefix(element, "/")
	}
	return scheme + "://" + rest + query
}

// below is Join with no cleaning, which after a symbolic link could name another folder.
func below(uri, name string) string {
	if scheme, dir := cutScheme(uri); scheme == "" && strings.Contains(dir, "..") {
		return dir + string(filepath.Separator) + name
	}
	return Join(uri, name)
}

// Dir returns the URI of the folder that holds a file or folder.
func Dir(uri string) string {
	scheme, rest := cutScheme(uri)
	if scheme == "" {
		return filepath.Dir(filepath.Clean(rest))
	}
	rest, query := cutQuery(scheme, rest)
	dir, _ := path.Split(strings.TrimRight(rest, "/"))
	return scheme + "://" + strings.TrimSuffix(dir, "/") + query
}

// Base returns the last element of a URI, without a web URL's query.
func Base(uri string) string {
	scheme, rest := cutScheme(uri)
	if scheme == "" {
		return filepath.Base(rest)
	}
	rest, _ = cutQuery(scheme, rest)
	return path.Base("/" + rest)
}
