package atomicfile

import (
	"os"
	"time"
)

// busyWait is how long another program may hold a file before that is an error.
const busyWait = 2 * time.Second

// Remove is os.Remove, but it retries while the file is busy.
func Remove(path string) error {
	return retry(busyWait, isBusy, func() error { return os.Remove(path) })
}

// retry calls f until its error is not a busy one, or the limit has passed. Windows will
// not rename, replace or remove a file while it is open, and virus scanners, indexers
// and readers such as a dashboard open new files for a moment.
func retry(limit time.Duration, busy func(error) bool, f func() error) error {
	deadline := time.Now().Add(limit)
	for pause := time.Millisecond; ; pause = min(2*pause, 100*time.Millisecond) {
		if err := f(); !busy(err) || time.Now().After(deadline) {
			return err
		}
		time.Sleep(pause)
	}
}
