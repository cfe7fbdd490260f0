package vfs

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"syscall"

	"github.com/gonabla/gonabla/internal/system/atomicfile"
	"github.com/gonabla/gonabla/runtime/status"
)

var (
	errIsDir    = status.Errorf(status.FailedPrecondition, "", "is a folder")
	errNotDir   = status.Errorf(status.FailedPrecondition, "", "is not a folder")
	errNotEmpty = status.Errorf(status.FailedPrecondition, "", "the folder is not empty")
	errViaFile  = status.Errorf(status.FailedPrecondition, "", "the path leads through a file")
)

// standardErrors are the errors that mean the same as a code.
var standardErrors = map[status.Code]error{
	status.NotFound:         fs.ErrNotExist,
	status.AlreadyExists:    fs.ErrExist,
	status.PermissionDenied: fs.ErrPermission,
	status.Unauthenticated:  fs.ErrPermission,
	status.InvalidArgument:  fs.ErrInvalid,
	status.Unimplemented:    errors.ErrUnsupported,
	status.Cancelled:        context.Canceled,
	status.DeadlineExceeded: context.DeadlineExceeded,
}

// systemErrors are tried in order: ENOTEMPTY is an fs.ErrExist too, and on
// Windows ENOTDIR means a missing folder.
var systemErrors = []struct {
	err  error
	code status.Code
}{
	{fs.ErrNotExist, status.NotFound},
	{syscall.ENOTDIR, status.FailedPrecondition},
	{syscall.EISDIR, status.FailedPrecondition},
	{syscall.ENOTEMPTY, status.FailedPrecondition},
	{syscall.ELOOP, status.FailedPrecondition},
	{atomicfile.ErrIrregular, status.FailedPrecondition},
	{fs.ErrClosed, status.FailedPrecondition},
	{fs.ErrExist, status.AlreadyExists},
	{fs.ErrPermission, status.PermissionDenied},
	{syscall.EROFS, status.PermissionDenied},
	{errDiskFull, status.ResourceExhausted},
	{syscall.EDQUOT, status.ResourceExhausted},
	{syscall.EFBIG, status.ResourceExhausted},
	{syscall.EMFILE, status.ResourceExhausted},
	{syscall.ENOMEM, status.ResourceExhausted},
	{fs.ErrInvalid, status.InvalidArgument},
	{syscall.EINVAL, status.InvalidArgument},
	{syscall.ENAMETOOLONG, status.InvalidArgument},
	{errors.ErrUnsupported, status.Unimplemented},
	{context.Canceled, status.Cancelled},
	{context.DeadlineExceeded, status.DeadlineExceeded},
}

// codeOf returns the code for an error of a FileSystem.
func codeOf(err error) status.Code {
	if code := status.CodeOf(err); code != status.Unknown {
		return code
	}
	for _, known := range systemErrors {
		if errors.Is(err, known.err) {
			return known.code
		}
	}
	return status.Unknown
}

// A failure is an error that also matches the standard error of its code.
type failure struct {
	error
	code status.Code
}

func (f failure) Is(target error) bool { return target == standardErrors[f.code] }
func (f failure) Unwrap() error        { return f.error }

// describe gives an error its code, and puts the operation and the URI before
// it. An error that has been described stays as it is.
func describe(op, uri string, err error) error {
	if err == nil {
		return nil
	}
	if _, described := errors.AsType[failure](err); described {
		return err
	}
	code := codeOf(err)
	switch e := err.(type) { // these would name the path twice
	case *fs.PathError:
		err = e.Err
	case *os.LinkError:
		err = e.Err
	}
	if uri == "" {
		uri = `""`
	}
	return status.Errorf(code, op, "%s: %w", uri, failure{err, code})
}

// lacks returns the error for an optional method that the filesystem does not have.
func (m *mount) lacks(method string) error {
	return status.Errorf(status.Unimplemented, "", "the filesystem of %s:// has no %s", m.scheme, method)
}
