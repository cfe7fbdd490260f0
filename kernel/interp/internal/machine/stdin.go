package machine

import (
	"bufio"
	"encoding/json"
	"io"
	"os"

	"github.com/gonabla/gonabla/internal/core/scope"
)

// A front end ends the read of an interrupted cell by giving it end of file. These
// readers would remember that, and never read again in a later cell.
func stdinOverrides() map[string]any {
	return map[string]any{
		"bufio.NewScanner":         func(r io.Reader) *bufio.Scanner { return bufio.NewScanner(interruptible(r)) },
		"encoding/json.NewDecoder": func(r io.Reader) *json.Decoder { return json.NewDecoder(interruptible(r)) },
	}
}

func interruptible(r io.Reader) io.Reader {
	if file, ok := r.(*os.File); ok && file == os.Stdin {
		return stdinReader{file}
	}
	return r
}

// A stdinReader ends an interrupted goroutine within Read, before its caller sees the error.
type stdinReader struct{ file *os.File }

func (r stdinReader) Read(buffer []byte) (int, error) {
	n, err := r.file.Read(buffer)
	if err != nil {
		scope.ExitIfCancelled()
	}
	return n, err
}
