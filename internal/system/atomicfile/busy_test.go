package atomicfile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
	"time"
)

func TestOnlyBusyErrorsAreRetriedAndNotForEver(t *testing.T) {
	errBusy := errors.New("busy")
	busy := func(err error) bool { return err == errBusy }
	for _, last := range []error{nil, fs.ErrNotExist} {
		outcomes := []error{errBusy, errBusy, last, errors.New("one call too many")}
		if err := retry(time.Minute, busy, func() (err error) {
			err, outcomes = outcomes[0], outcomes[1:]
			return err
		}); err != last {
			t.Errorf("got %v, want %v", err, last)
		}
	}
	if err := retry(time.Millisecond, busy, func() error { return errBusy }); err != errBusy {
		t.Errorf("a file that stays busy gave %v", err)
	}
}

// Only on Windows is a reader in the way.
func TestABriefReaderStopsNothing(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	for name, change := range map[string]func() error{
		"replacing": func() error { return Write(path, []byte("new"), 0o666) },
		"renaming":  func() error { return Rename(path, path+"2") },
		"removing":  func() error { return Remove(path) },
	} {
		reader, err := os.Create(path)
		if err != nil {
			t.Fatal(err)
		}
		time.AfterFunc(200*time.Millisecond, func() { reader.Close() })
		if err := change(); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}
