package web

import (
	"errors"
	"io"
	"net/http"
	"os"

	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/vfs"
	"github.com/gonabla/gonabla/runtime/vfs/internal/fetch"
)

// A spooled file has been downloaded whole into a temporary file, since its server offers no ranges.
type spooled struct {
	*os.File
	size     int64
	unlinked bool
}

func (s *spooled) Size() int64 { return s.size }

func (s *spooled) Close() error {
	err := s.File.Close()
	if !s.unlinked {
		err = errors.Join(err, os.Remove(s.Name()))
	}
	return err
}

// download gets all of a file with one request. After a cut it starts again.
func download(url string) (file *spooled, err error) {
	err = client().Do(http.MethodGet, url, nil, func(response *http.Response) (err error) {
		file, err = spool(url, response)
		return err
	})
	return file, err
}

func spool(url string, response *http.Response) (*spooled, error) {
	if code := response.StatusCode; code == http.StatusAccepted || code == http.StatusPartialContent {
		return nil, status.Errorf(status.Unavailable, "", "the server answered %d %s, and not with the file", code, http.StatusText(code))
	}
	file, err := os.CreateTemp("", "gonabla-download-")
	if err != nil {
		return nil, err
	}
	// Where an open file can lose its name, even a killed process leaves nothing.
	s := &spooled{File: file, unlinked: os.Remove(file.Name()) == nil}
	bar := fetch.NewProgress(vfs.Base(url), response.ContentLength, false)
	defer bar.Close()
	if s.size, err = io.Copy(io.MultiWriter(file, bar), response.Body); err != nil {
		_ = s.Close()
		return nil, err
	}
	return s, nil
}
