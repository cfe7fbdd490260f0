//go:build linux && !nogpu

package cuda_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/gonabla/gonabla/gpu/internal/cuda"
	"github.com/gonabla/gonabla/gpu/internal/standin"
	"github.com/gonabla/gonabla/internal/testkit/peer"
	"github.com/gonabla/gonabla/runtime/status"
)

// A symbol must be no macro for another, and must take words only. The order and
// the types of its arguments are checked by the stand-in, which is defined against
// the same headers.
const checks = `
#include <cublas_v2.h>
#include <cuda.h>
#include <nvrtc.h>
#include <string_view>
#include <type_traits>

#define TEXT(x) #x
#define EXPANDED(x) TEXT(x)
template <class T> constexpr bool isWord = sizeof(T) <= 8 && (std::is_integral_v<T> || std::is_enum_v<T> || std::is_pointer_v<T>);
template <class R, class... A> constexpr int words(R (*)(A...)) {
  return (sizeof(R) == 4 || std::is_same_v<R, const char*>) && (isWord<A> && ...) ? sizeof...(A) : -1;
}
`

func TestAgainstNVIDIAsHeaders(t *testing.T) {
	if testing.Short() {
		t.Skip("it runs the C++ compiler")
	}
	headers, err := standin.Headers()
	if err != nil {
		peer.Missing(t, err.Error())
	}
	source := checks
	for symbol, arity := range cuda.Arities() {
		source += fmt.Sprintf("static_assert(std::string_view(EXPANDED(%s)) == %[1]q, %[1]q);\n", symbol)
		// C++ callers get a second cuBLAS function of these names, for an older type of argument.
		if batch, ok := map[string][2]string{"cublasGemmEx": {}, "cublasGemmStridedBatchedEx": {"long long, ", "int, "}}[symbol]; ok {
			matrix := "void*, cudaDataType, int, " + batch[0]
			symbol = "static_cast<cublasStatus_t (*)(cublasHandle_t, cublasOperation_t, cublasOperation_t, int, int, int, const void*, " +
				strings.Repeat("const "+matrix, 2) + "const void*, " + matrix + batch[1] + "cublasComputeType_t, cublasGemmAlgo_t)>(" + symbol + ")"
		}
		source += fmt.Sprintf("static_assert(words(%s) == %d, %[1]q);\n", symbol, arity)
	}
	for name, value := range cuda.Constants {
		source += fmt.Sprintf("static_assert(%s == %d, %[1]q);\n", name, value)
	}
	if err := standin.Compile(headers, source, "-fsyntax-only"); err != nil {
		t.Error(err)
	}
}

func TestRealCompiler(t *testing.T) {
	compiler, err := cuda.LoadCompiler(cuda.Folders(), cuda.NewestMajor)
	if err != nil {
		peer.Missing(t, err.Error())
	}
	for arch, want := range map[int]int{90: 90, 86: 86, 85: 80, 20: 0, 990: 0} {
		if got := compiler.Target(arch); got != want {
			t.Errorf("the target for %d is %d, want %d", arch, got, want)
		}
	}
	func() {
		defer status.Catch(&err)
		compiler.Compile("int x = undeclared;", 90)
	}()
	if err == nil || !strings.Contains(err.Error(), `"undeclared" is undefined`) {
		t.Errorf("a bad source gave %v", err)
	}
}

func TestFoldersAreSearchedInOrder(t *testing.T) {
	root := filepath.Join(t.TempDir(), "a [b]")
	var want []string
	for _, place := range []struct{ variable, root, libraries string }{
		{cuda.PathVariable, "named", ""},
		{"VIRTUAL_ENV", "venv", "lib/python3.12/site-packages/nvidia/cu13/lib"},
		{"CONDA_PREFIX", "conda", "lib"},
		{"CUDA_HOME", "toolkit", "lib64"},
	} {
		folder := filepath.Join(root, place.root, place.libraries)
		if err := os.MkdirAll(folder, 0o700); err != nil {
			t.Fatal(err)
		}
		t.Setenv(place.variable, filepath.Join(root, place.root))
		want = append(want, folder)
	}
	want = slices.Insert(want, 3, cuda.System)
	if got := slices.DeleteFunc(cuda.Folders(), func(folder string) bool { return !slices.Contains(want, folder) }); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestPyTorchsLibrariesAreFoundOnWindows(t *testing.T) {
	root := t.TempDir()
	packages := filepath.Join(root, "Lib", "site-packages")
	want := filepath.Join(packages, "torch", "lib")
	if err := os.MkdirAll(want, 0o700); err != nil {
		t.Fatal(err)
	}
	for _, named := range []string{root, packages} {
		if got := cuda.FoldersUnder(named, "windows"); !slices.Contains(got, want) {
			t.Errorf("under %s are %q", named, got)
		}
	}
}
