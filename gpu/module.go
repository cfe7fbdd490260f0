package gpu

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/gonabla/gonabla/gpu/internal/cuda"
	"github.com/gonabla/gonabla/internal/system/atomicfile"
	"github.com/gonabla/gonabla/runtime/status"
)

// A module is a kernel on one device. It is compiled in the background, and loaded before its first launch.
type module struct {
	compiled chan struct{} // closed when the next three are set
	entry    string
	cubin    []byte
	err      error

	loading        sync.Once
	kernel         cuda.Kernel
	loaded, failed atomic.Bool
}

// compileSlots bounds the compiles that run at once.
var compileSlots = make(chan struct{}, runtime.GOMAXPROCS(0))

// moduleOf starts to compile a kernel if this is its first use, or if the last try failed.
func (d *device) moduleOf(k kernel) *module {
	m := d.modules[k]
	if m == nil || m.failed.Load() {
		m = &module{compiled: make(chan struct{})}
		d.modules[k] = m
		go d.compile(m, k)
	}
	return m
}

func (d *device) compile(m *module, k kernel) {
	defer d.queue.advance()
	defer close(m.compiled)
	compileSlots <- struct{}{}
	defer func() {
		<-compileSlots
		m.failed.Store(m.err != nil)
	}()
	defer status.Catch(&m.err)
	var source string
	source, m.entry = k.source()
	m.cubin = d.cubin(source)
}

func (m *module) isCompiled() bool {
	select {
	case <-m.compiled:
		return true
	default:
		return false
	}
}

// load waits for the compile, and sets the kernel or panics. The stream's context must be current.
func (m *module) load(stream *cuda.Stream) {
	m.loading.Do(func() {
		if <-m.compiled; m.err == nil {
			defer status.Catch(&m.err)
			m.kernel, m.cubin = stream.Load(m.cubin, m.entry), nil
			m.loaded.Store(true)
		}
	})
	if m.err != nil {
		m.failed.Store(true)
		fail(status.CodeOf(m.err), "kernel %s: %w", m.entry, m.err)
	}
}

// cacheFolder returns where cubins are kept.
var cacheFolder = func() (string, error) {
	folder, err := os.UserCacheDir()
	return filepath.Join(folder, "gonabla", "kernels"), err
}

// cubin compiles a source, or finds it on disk. A file starts with the hash of its
// cubin, since the driver is given no length and would run past the end of a cut one.
func (d *device) cubin(source string) []byte {
	arch := d.compiler.Target(d.gpu.Arch)
	folder, noCache := cacheFolder()
	key := sha256.Sum256(fmt.Appendln(nil, d.compiler.Major, d.compiler.Minor, cuda.Options(arch), source))
	path := filepath.Join(folder, fmt.Sprintf("%x.cubin", key[:16]))
	if noCache == nil {
		if file, _ := os.ReadFile(path); len(file) > sha256.Size {
			if sum := sha256.Sum256(file[sha256.Size:]); bytes.HasPrefix(file, sum[:]) {
				return bytes.Clone(file[sha256.Size:])
			}
		}
	}
	cubin := d.compiler.Compile(source, arch)
	d.compiles.Add(1)
	if sum := sha256.Sum256(cubin); noCache == nil && os.MkdirAll(folder, 0o700) == nil {
		_ = atomicfile.Write(path, append(sum[:], cubin...), 0o600) // without a cache it is only slower
	}
	return cubin
}
