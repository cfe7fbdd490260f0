package atomicfile

import (
	"errors"

	"golang.org/x/sys/windows"
)

// isBusy counts denied access too, which is the error for replacing an open file.
func isBusy(err error) bool {
	return errors.Is(err, windows.ERROR_SHARING_VIOLATION) || errors.Is(err, windows.ERROR_ACCESS_DENIED)
}
