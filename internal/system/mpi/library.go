package mpi

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"unsafe"

	"github.com/gonabla/gonabla/runtime/status"
)

// libraryVariable names the environment variable that holds the library's path.
const libraryVariable = "GONABLA_MPI_LIBRARY"

// Remedy says how to get Open MPI.
const Remedy = `Run "conda install -c conda-forge openmpi", "apt install openmpi-bin" or "brew install open-mpi", or set ` +
	libraryVariable + ` to the path of its libmpi`

// A library holds the addresses of Open MPI's functions, and of the objects that are its handles.
type library struct {
	path      string
	addresses map[string]uintptr
}

// The handles, by their symbols.
const (
	commWorld    = "ompi_mpi_comm_world"
	errorsReturn = "ompi_mpi_errors_return"
	typeByte     = "ompi_mpi_uint8_t"
	typeFloat32  = "ompi_mpi_float"
	typeFloat64  = "ompi_mpi_double"
	opSum        = "ompi_mpi_op_sum"
	opOr         = "ompi_mpi_op_bor"
)

var symbols = [...]string{
	commWorld, errorsReturn, typeByte, typeFloat32, typeFloat64, opSum, opOr,
	"MPI_Get_library_version", "MPI_Error_string", "MPI_Init_thread", "MPI_Finalize",
	"MPI_Comm_rank", "MPI_Comm_size", "MPI_Comm_set_errhandler",
	"MPI_Allreduce", "MPI_Iallreduce", "MPI_Test", "MPI_Allgather", "MPI_Bcast",
	"usleep", "sched_yield", // of the C library that it loads
}

// candidates lists the paths to try. The launcher's own library comes first, since
// one of another version may not understand it, and the system's loader last.
func candidates() (paths []string) {
	if path := os.Getenv(libraryVariable); path != "" {
		return []string{path}
	}
	name := "libmpi.so.40"
	if runtime.GOOS == "darwin" {
		name = "libmpi.40.dylib"
	}
	folders := []string{os.Getenv("OMPI_LIBDIR_LOC")}
	if mpirun, err := exec.LookPath("mpirun"); err == nil {
		if mpirun, err = filepath.EvalSymlinks(mpirun); err == nil {
			folders = append(folders, filepath.Join(mpirun, "..", "..", "lib"))
		}
	}
	for _, folder := range folders {
		path := filepath.Join(folder, name)
		if _, err := os.Stat(path); folder != "" && err == nil {
			paths = append(paths, path)
		}
	}
	return append(paths, name)
}

// leaveSignalsToGo holds the settings that stop the network libraries under Open MPI (UCX,
// PSM and PSM2) from taking over signals as they load. Go needs SIGSEGV and its kin to turn a
// nil dereference into a panic, and under their handlers that would kill the rank.
var leaveSignalsToGo = map[string]string{"UCX_ERROR_SIGNALS": "", "UCX_DEBUG_SIGNO": "0", "IPATH_NO_BACKTRACE": "1", "HFI_NO_BACKTRACE": "1"}

func load() (l *library, first error) {
	if unsupported != "" {
		return nil, errors.New(unsupported)
	}
	for name, value := range leaveSignalsToGo {
		if err := os.Setenv(name, value); err != nil { // purego passes it on to C's environment
			return nil, err
		}
	}
	for _, path := range candidates() {
		l, err := loadFrom(path)
		if err == nil {
			return l, nil
		}
		first = cmp.Or(first, err)
	}
	return nil, first
}

func loadFrom(path string) (*library, error) {
	handle, err := openLibrary(path)
	if err != nil {
		return nil, fmt.Errorf("cannot load Open MPI's library: %w", err)
	}
	l := &library{path, map[string]uintptr{}}
	for _, symbol := range symbols {
		if l.addresses[symbol], err = findSymbol(handle, symbol); err != nil {
			return nil, fmt.Errorf("%s is not Open MPI's library: it lacks %s", path, symbol)
		}
	}
	return l, nil
}

// Find returns the version and the path of the library that a rank would load. It starts nothing.
func Find() (description string, err error) {
	defer status.Catch(&err)
	l, err := load()
	if err != nil {
		return "", err
	}
	text, length := new([maxText]byte), new(int32)
	l.call("MPI_Get_library_version", uintptr(unsafe.Pointer(text)), uintptr(unsafe.Pointer(length)))
	version, _, _ := strings.Cut(goString(text[:]), ",")
	return version + ", " + l.path, nil
}

// maxText holds a version or an error's text.
const maxText = 256

// call panics if the function fails. The directive keeps what the arguments point
// to alive and off the stack, provided that they are converted in the call itself.
//
//go:uintptrescapes
func (l *library) call(function string, args ...uintptr) {
	if code := callFunction(l.addresses[function], args...); code != 0 {
		text, length := new([maxText]byte), new(int32)
		if function != "MPI_Error_string" {
			l.call("MPI_Error_string", uintptr(code), uintptr(unsafe.Pointer(text)), uintptr(unsafe.Pointer(length)))
		}
		panic(status.Errorf(status.Unavailable, function, "%s (%d)", goString(text[:]), code))
	}
}

func goString(text []byte) string {
	text, _, _ = bytes.Cut(text, []byte{0})
	return string(text)
}
