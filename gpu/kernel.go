package gpu

import (
	"crypto/sha256"
	"embed"
	"fmt"
	"strconv"
	"strings"

	"github.com/gonabla/gonabla/internal/base/ints"
	"github.com/gonabla/gonabla/runtime/backend"
)

//go:embed kernels
var sources embed.FS

// A kernel names one instance of a struct in kernels/, or one that is generated.
type kernel struct {
	file, name string
	// The template's arguments are those of these that are set, in order.
	variants [2]string
	pack     int
	dtypes   [2]backend.DType
	// program is set for a generated kernel, in place of the three above.
	program programKernel
}

// kernelOf returns the kernel with a name, in a file, for up to two dtypes.
func kernelOf(file, name string, dtypes ...backend.DType) kernel {
	k := kernel{file: file, name: name}
	copy(k.dtypes[:], dtypes)
	return k
}

// with and when each add an argument for the template.
func (k kernel) with(variant string) kernel {
	k.variants[ints.OneIf(k.variants[0] != "")] = variant
	return k
}

func (k kernel) when(condition bool) kernel { return k.with(strconv.FormatBool(condition)) }

func (k kernel) inPacksOf(length int) kernel {
	k.pack = length
	return k
}

// cTypes holds the names that common.cu gives to the dtypes.
var cTypes = [...]string{
	backend.Bool: "bool", backend.Int8: "i8", backend.Int16: "i16", backend.Int32: "i32", backend.Int64: "i64",
	backend.Uint8: "u8", backend.Uint16: "u16", backend.Uint32: "u32", backend.Uint64: "u64",
	backend.Float16: "f16", backend.BFloat16: "bf16", backend.Float32: "f32", backend.Float64: "f64",
	backend.Complex64: "c64", backend.Complex128: "c128",
}

// laneOf returns a dtype's compute type, such as float32 for float16. It is Lane in common.cu.
func laneOf(dtype backend.DType) backend.DType {
	switch dtype.Kind() {
	case backend.Floats:
		return dtype.Widened()
	case backend.Complexes:
		return backend.Complex128
	}
	if dtype == backend.Uint64 {
		return dtype
	}
	return backend.Int64
}

// partMarker starts each file of a kernel's source, so that NVRTC's messages name it.
const partMarker = "\n#line 1 "

// source returns the kernel's whole text, and the name of its entry point, which
// is readable in a profile and differs between kernels.
func (k kernel) source() (text, entry string) {
	var definition, instance string
	if k.program.plan != nil {
		definition = k.program.definition()
		entry = fmt.Sprintf("%s_%.6x", k.program.plan.name, sha256.Sum256([]byte(definition)))
		instance = "Program_" + entry
		definition = "struct " + instance + definition
	} else {
		variant := strings.Join(k.variants[:], " ")
		if k.pack > 0 {
			variant += fmt.Sprint(" ", k.pack)
		}
		arguments := strings.Fields(variant + " " + cTypes[k.dtypes[0]] + " " + cTypes[k.dtypes[1]])
		entry, instance = strings.Join(append([]string{"run", k.name}, arguments...), "_"), k.name
		if len(arguments) > 0 {
			instance += "<" + strings.Join(arguments, ", ") + ">"
		}
	}
	for _, name := range []string{"platform", "common", "teams", k.file} {
		contents, err := sources.ReadFile("kernels/" + name + ".cu")
		if err != nil {
			panic(err)
		}
		text += fmt.Sprintf("%s\"%s.cu\"\n%s", partMarker, name, contents)
	}
	return text + fmt.Sprintf("%s\"instance\"\n%sKERNEL(%s, %s)\n", partMarker, definition, entry, instance), entry
}
