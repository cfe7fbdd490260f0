package cuda

import (
	"bytes"
	"fmt"
	"unsafe"

	"github.com/gonabla/gonabla/runtime/status"
)

type compilerFunctions struct {
	version     function `c:"nvrtcVersion,2"`
	errorString function `c:"nvrtcGetErrorString,1"`
	archCount   function `c:"nvrtcGetNumSupportedArchs,1"`
	archs       function `c:"nvrtcGetSupportedArchs,1"`
	create      function `c:"nvrtcCreateProgram,6"`
	destroy     function `c:"nvrtcDestroyProgram,1"`
	compile     function `c:"nvrtcCompileProgram,3"`
	logSize     function `c:"nvrtcGetProgramLogSize,2"`
	log         function `c:"nvrtcGetProgramLog,2"`
	cubinSize   function `c:"nvrtcGetCUBINSize,2"`
	cubin       function `c:"nvrtcGetCUBIN,2"`
}

// A Compiler is NVRTC. It needs no GPU, and may be used from any goroutine.
type Compiler struct {
	Library
	c     compilerFunctions
	archs []int32
}

// LoadCompiler finds an NVRTC whose major version is at most the one given.
func LoadCompiler(folders []string, major int) (*Compiler, error) {
	n := new(Compiler)
	n.explain = func(result int32) (status.Code, string) {
		return status.Internal, goString(n.c.errorString.raw(uintptr(result)))
	}
	files := versioned(major, file{"libnvrtc.so.%d", "libnvrtc-builtins.so.%d.*"}, file{"nvrtc64_%d0_0.dll", "nvrtc-builtins64_%d*.dll"})
	return n, search(folders, files, func(path string) {
		n.bind(path, &n.c)
		if err := leaveSignalsToGo(n.handle); err != nil {
			panic(status.Errorf(status.FailedPrecondition, "", "it cannot be kept from handling signals: %w", err))
		}
		var major, minor, count int32
		n.c.version.call(uintptr(unsafe.Pointer(&major)), uintptr(unsafe.Pointer(&minor)))
		n.c.archCount.call(uintptr(unsafe.Pointer(&count)))
		n.Major, n.Minor, n.archs = int(major), int(minor), make([]int32, count)
		n.c.archs.call(uintptr(unsafe.Pointer(unsafe.SliceData(n.archs))))
	})
}

// Target returns the architecture to compile for, or 0 if there is none. A cubin
// runs on its own architecture, and on later ones of the same major number.
func (n *Compiler) Target(arch int) (target int) {
	for _, known := range n.archs {
		if known := int(known); known/10 == arch/10 && known <= arch {
			target = max(target, known)
		}
	}
	return target
}

// Options returns what Compile tells NVRTC. Products and sums are not contracted,
// so that a fused chain rounds as its ops do one by one.
func Options(arch int) []string {
	return []string{fmt.Sprintf("--gpu-architecture=sm_%d", arch), "--std=c++17", "--device-as-default-execution-space", "--fmad=false"}
}

// Compile returns a cubin, given any options beyond the usual. PTX would not do: a driver rejects that of a newer NVRTC.
func (n *Compiler) Compile(source string, arch int, more ...string) []byte {
	var program uintptr
	n.c.create.call(uintptr(unsafe.Pointer(&program)), uintptr(unsafe.Pointer(cString(source))), uintptr(unsafe.Pointer(cString("gonabla.cu"))), 0, 0, 0)
	defer func() { n.c.destroy.raw(uintptr(unsafe.Pointer(&program))) }()
	fetch := func(size, contents *function) []byte {
		var length uintptr
		size.call(program, uintptr(unsafe.Pointer(&length)))
		data := make([]byte, length+1)
		contents.call(program, uintptr(unsafe.Pointer(&data[0])))
		return data[:length]
	}
	var options []*byte
	for _, option := range append(Options(arch), more...) {
		options = append(options, cString(option))
	}
	if result := int32(n.c.compile.raw(program, uintptr(len(options)), uintptr(unsafe.Pointer(&options[0])))); result != 0 {
		code, text := n.explain(result)
		panic(status.Errorf(code, "", "NVRTC could not compile a kernel: %s\n%s", text, bytes.TrimRight(fetch(&n.c.logSize, &n.c.log), "\x00\n")))
	}
	return fetch(&n.c.cubinSize, &n.c.cubin)
}
