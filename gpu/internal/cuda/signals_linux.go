//go:build linux && (amd64 || arm64) && !nogpu

package cuda

import (
	"debug/elf"
	"os"
	"slices"
	"syscall"
	"unsafe"

	"github.com/ebitengine/purego"
)

// NVRTC up to 13.0 installs its own handlers of SIGINT, SIGTERM and SIGXFSZ for each compile. They exit the
// process, and Jupyter interrupts a cell by SIGINT. Afterwards it puts Go's handlers back without the flag
// SA_ONSTACK, so a later signal is fatal too.
//
// Restoring the handlers would leave the time of the compile open. Compiling in a child process would mean
// starting the user's program again, with the side effects of its packages' init functions.

// A linkMap is the start of the loader's struct link_map.
type linkMap struct {
	base    uintptr
	_       *byte // its path
	dynamic *elf.Dyn64
}

// leaveSignalsToGo keeps a loaded library from changing signal handlers. In its table of imported
// functions (the GOT), signal and sigaction are replaced by a function that only returns 0.
func leaveSignalsToGo(library uintptr) error {
	const requestLinkMap = 2
	dlinfo, err := purego.Dlsym(purego.RTLD_DEFAULT, "dlinfo")
	if err != nil {
		return err
	}
	harmless, err := purego.Dlsym(purego.RTLD_DEFAULT, "sched_yield")
	if err != nil {
		return err
	}
	var loaded *linkMap
	if result, _, _ := purego.SyscallN(dlinfo, library, requestLinkMap, uintptr(unsafe.Pointer(&loaded))); int32(result) != 0 {
		return os.NewSyscallError("dlinfo", syscall.EINVAL)
	}
	for _, slot := range loaded.importSlots("signal", "sigaction") {
		size := uintptr(os.Getpagesize())
		page := unsafe.Slice(foreign[byte](slot&^(size-1)), size)
		if err := syscall.Mprotect(page, syscall.PROT_READ|syscall.PROT_WRITE); err != nil {
			return os.NewSyscallError("mprotect", err)
		}
		*foreign[uintptr](slot) = harmless
	}
	return nil
}

// importSlots returns where the library keeps the addresses of the named functions, if it calls them.
func (m *linkMap) importSlots(names ...string) (slots []uintptr) {
	tags := map[elf.DynTag]uintptr{} // glibc has made the addresses among these absolute
	for entry := m.dynamic; elf.DynTag(entry.Tag) != elf.DT_NULL; entry = (*elf.Dyn64)(unsafe.Add(unsafe.Pointer(entry), unsafe.Sizeof(*entry))) {
		tags[elf.DynTag(entry.Tag)] = uintptr(entry.Val)
	}
	for _, relocation := range unsafe.Slice(foreign[elf.Rela64](tags[elf.DT_JMPREL]), tags[elf.DT_PLTRELSZ]/unsafe.Sizeof(elf.Rela64{})) {
		symbol := foreign[elf.Sym64](tags[elf.DT_SYMTAB] + uintptr(elf.R_SYM64(relocation.Info))*elf.Sym64Size)
		if slices.Contains(names, goString(tags[elf.DT_STRTAB]+uintptr(symbol.Name))) {
			slots = append(slots, m.base+uintptr(relocation.Off))
		}
	}
	return slots
}

// foreign returns a pointer to memory that is not Go's.
func foreign[T any](address uintptr) *T { return *(**T)(unsafe.Pointer(&address)) }
