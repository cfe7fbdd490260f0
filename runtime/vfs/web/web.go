// Package web serves http:// and https:// URIs, for reading. It has no names of its own: import
// it, and use package vfs.
//
//	import _ "github.com/gonabla/gonabla/runtime/vfs/web"
//
// Where a server offers ranges, only the parts of a file that are read are downloaded. Nothing is
// kept once the file is closed.
package web

import (
	"net/http"
	"time"

	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/vfs"
	"github.com/gonabla/gonabla/runtime/vfs/internal/fetch"
)

func init() {
	for _, scheme := range []string{"http", "https"} {
		_ = vfs.Register(scheme, site{scheme}) // a program's own filesystem of that name stays
	}
}

// A site is the filesystem of one scheme.
type site struct{ scheme string }

// Translate keeps a URL as it was written, with its query.
func (site) Translate(afterScheme string) string { return afterScheme }

func (s site) url(path string) string { return s.scheme + "://" + path }

func client() fetch.Client { return fetch.Client{Policy: fetch.Retries, Stall: time.Minute} }

func (site) List(string) ([]vfs.Info, error) {
	return nil, status.Errorf(status.Unimplemented, "", "a web server does not list its folders; name each file")
}

// Stat asks for one byte, since a signed URL is not good for a HEAD request.
func (s site) Stat(path string) (info vfs.Info, err error) {
	err = client().Do(http.MethodGet, s.url(path), func() string { return "bytes=0-0" }, func(response *http.Response) (err error) {
		info.ModTime, _ = http.ParseTime(response.Header.Get("Last-Modified"))
		_, info.Size, err = fetch.Extent(response)
		return err
	})
	if rangeRefused(err) || err == nil && info.Size < 0 {
		file, err := download(s.url(path))
		if err != nil {
			return info, err
		}
		info.Size = file.Size()
		return info, file.Close()
	}
	return info, err
}

// rangeRefused reports whether a server has no bytes in a range, as for an empty file.
func rangeRefused(err error) bool {
	return fetch.RefusalOf(err).Status == http.StatusRequestedRangeNotSatisfiable
}

// Open asks for the start of the file, and learns from the answer whether the rest can be read in parts.
func (s site) Open(path string) (vfs.Source, error) {
	url := s.url(path)
	var source vfs.Source
	err := client().Do(http.MethodGet, url, firstRange, func(response *http.Response) (err error) {
		if response.StatusCode == http.StatusPartialContent {
			source, err = openRanged(url, response)
		} else {
			source, err = spool(url, response)
		}
		return err
	})
	if rangeRefused(err) || err == nil && source == nil {
		return download(url)
	}
	return source, err
}
