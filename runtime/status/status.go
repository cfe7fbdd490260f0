// Package status defines the error that the tensor runtime reports: a code, the operation and a message.
//
//	if _, err := dataio.Load("x.npy"); status.CodeOf(err) == status.NotFound { ... }
//
// Input and output return an [*Error]. Misuse of a tensor, such as shapes that do not match, panics with
// one, and [Catch] turns that panic into a returned error.
package status

import (
	"errors"
	"fmt"
)

// A Code is the kind of an error. The numbers are gRPC's.
type Code int

// The codes.
const (
	OK Code = iota
	Cancelled
	Unknown
	InvalidArgument
	DeadlineExceeded
	NotFound
	AlreadyExists
	PermissionDenied
	ResourceExhausted
	FailedPrecondition
	Aborted
	OutOfRange
	Unimplemented
	Internal
	Unavailable
	DataLoss
	Unauthenticated
)

var codeNames = [...]string{
	"OK", "Cancelled", "Unknown", "InvalidArgument", "DeadlineExceeded", "NotFound", "AlreadyExists",
	"PermissionDenied", "ResourceExhausted", "FailedPrecondition", "Aborted", "OutOfRange",
	"Unimplemented", "Internal", "Unavailable", "DataLoss", "Unauthenticated",
}

// String returns the name of the code's constant.
func (c Code) String() string {
	if c < 0 || int(c) >= len(codeNames) {
		return fmt.Sprintf("Code(%d)", int(c))
	}
	return codeNames[c]
}

// An Error says which operation failed, and why.
type Error struct {
	Code Code
	// Op names the operation, such as "MatMul".
	Op string
	// Message gives the offending shapes or values, and the fix where one is known.
	Message string

	cause error
}

// Errorf returns an error with a formatted message. It wraps the operand of %w.
// The message hides the user, the password and the query of any URL in it.
func Errorf(code Code, op, format string, args ...any) *Error {
	err := fmt.Errorf(format, args...)
	return &Error{Code: code, Op: op, Message: redact(err.Error()), cause: errors.Unwrap(err)}
}

// Error returns the operation and the message.
func (e *Error) Error() string {
	if e.Op == "" {
		return e.Message
	}
	return e.Op + ": " + e.Message
}

// Unwrap returns the error that caused this one, if any.
func (e *Error) Unwrap() error { return e.cause }

// CodeOf returns the code of the first [*Error] in err's chain: OK for nil, and
// Unknown if there is none.
func CodeOf(err error) Code {
	if err == nil {
		return OK
	}
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Code
	}
	return Unknown
}

// Catch, when deferred, stops a panic with an [*Error] and stores that in *err.
// Other panics go on.
func Catch(err *error) {
	switch value := recover().(type) {
	case nil:
	case *Error:
		*err = value
	default:
		panic(value)
	}
}
