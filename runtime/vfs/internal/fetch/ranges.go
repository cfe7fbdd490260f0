package fetch

import (
	"fmt"
	"io"
	"net/http"

	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/vfs/internal/retry"
)

// Extent returns where in its file an answer's body starts, and the size of the file, or -1 if that is not told.
func Extent(response *http.Response) (start, size int64, err error) {
	if response.StatusCode != http.StatusPartialContent {
		return 0, response.ContentLength, nil
	}
	var last int64
	header := response.Header.Get("Content-Range")
	switch n, _ := fmt.Sscanf(header, "bytes %d-%d/%d", &start, &last, &size); {
	case n == 2 && 0 <= start:
		return start, -1, nil
	case n == 3 && 0 <= start && start <= last && last < size:
		return start, size, nil
	}
	return 0, 0, status.Errorf(status.DataLoss, "", "the server sent part of the file with the range %q", header)
}

// CopyRange writes the bytes of a file from one offset up to another. After a cut it resumes
// at the next byte. check, if not nil, sees each answer first.
func (c Client) CopyRange(w io.Writer, address string, from, to int64, check func(*http.Response) error) error {
	byteRange := func() string { return fmt.Sprintf("bytes=%d-%d", from, to-1) }
	read := func(response *http.Response) error {
		if check != nil {
			if err := check(response); err != nil {
				return err
			}
		}
		start, _, err := Extent(response)
		if err != nil {
			return err
		}
		if start > from {
			return status.Errorf(status.DataLoss, "", "the server was asked for byte %d on, and sent byte %d on", from, start)
		}
		var n int64
		if _, err = io.CopyN(io.Discard, response.Body, from-start); err == nil { // a server may ignore the range
			n, err = io.CopyN(w, response.Body, to-from)
			from += n
		}
		switch {
		case err == io.EOF && n > 0 && response.StatusCode == http.StatusPartialContent:
			return nil // a server may send less than was asked for
		case err == io.EOF:
			err = io.ErrUnexpectedEOF
		}
		if err != nil && n > 0 {
			return progressed{err}
		}
		return err
	}
	for from < to {
		if err := c.Do(http.MethodGet, address, byteRange, read); err != nil {
			return err
		}
	}
	return nil
}

// progressed is a failure that came after some bytes.
type progressed struct{ error }

func (p progressed) Is(target error) bool { return target == retry.ErrProgress }
func (p progressed) Unwrap() error        { return p.error }
