package gemm

import (
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"testing"

	"github.com/gonabla/gonabla/internal/core/half"
)

// paired joins each two neighbours in a row, and lays the result out by rows or by columns.
func paired(m Matrix[float32], byColumns bool) Matrix[float32] {
	pairs := RowMajor(make([]float32, m.Rows*m.Cols/2), m.Rows, m.Cols/2)
	if byColumns {
		pairs = RowMajor(pairs.Data, pairs.Cols, pairs.Rows).Transposed()
	}
	for i := range pairs.Data {
		row, col := i/pairs.Cols, i%pairs.Cols
		low, high := half.BFloat16(m.from(row, 2*col)[0]), half.BFloat16(m.from(row, 2*col+1)[0])
		pairs.from(row, col)[0] = math.Float32frombits(uint32(high)<<16 | uint32(low))
	}
	return pairs
}

func TestPairsMatchTheReference(t *testing.T) {
	ForEachPairKernel(func(name string) {
		t.Run(name, func(t *testing.T) {
			r := rand.New(rand.NewPCG(7, 8))
			shapes := [][3]int{{70, 80, 1100}, {14, 70, 600}}
			for i := range fewerIfShort(6 * 14) { // every height of a strip, with every number of whole and partial panels
				shapes = append(shapes, [3]int{7 + i%6, 8 + 8*(i/6), 2 + 2*r.IntN(40)})
			}
			for _, shape := range shapes {
				m, n, k := shape[0], shape[1], shape[2]
				c, a, b, accumulate := wholeNumbers(r, m, n), wholeNumbers(r, m, k), wholeNumbers(r, n, k), r.IntN(2) == 0
				a.Data[r.IntN(m*k)] = float32(math.Inf(1))
				want := reference(c, a, b.Transposed(), accumulate)
				Pairs(c, paired(a, r.IntN(2) == 0), paired(b, r.IntN(2) == 0).Transposed(), Options{Accumulate: accumulate})
				if slices.Compare(c.Data, want) != 0 { // to which NaN equals NaN
					t.Fatalf("%v is wrong", shape)
				}
			}
		})
	})
}

// VDPBF16PS is written as bytes, under a comment that says what they mean. A disassembler must agree.
func TestEncodedInstructionsAreWhatTheirCommentsSay(t *testing.T) {
	source, err := os.ReadFile("x86_amd64.s")
	if err != nil || testing.Short() {
		t.Skip("it reads the source, and starts objdump")
	}
	var code []byte
	var want, got []string
	for _, found := range regexp.MustCompile(`VDPBF16PS Z(\d+), Z(\d+), Z(\d+)\s+LONG +\$(\w+)\s+WORD +\$(\w+)`).FindAllStringSubmatch(string(source), -1) {
		long, _ := strconv.ParseUint(found[4], 0, 32)
		word, _ := strconv.ParseUint(found[5], 0, 16)
		code = append(code, byte(long), byte(long>>8), byte(long>>16), byte(long>>24), byte(word), byte(word>>8))
		want = append(want, fmt.Sprintf("vdpbf16ps %%zmm%s,%%zmm%s,%%zmm%s", found[1], found[2], found[3]))
	}
	path := filepath.Join(t.TempDir(), "code")
	if err := os.WriteFile(path, code, 0o600); err != nil {
		t.Fatal(err)
	}
	listing, err := exec.Command("objdump", "-D", "-b", "binary", "-m", "i386:x86-64", path).Output()
	if err != nil {
		t.Skipf("there is no GNU objdump for x86: %v", err)
	}
	for _, found := range regexp.MustCompile(`(vdpbf16ps) +(\S+)`).FindAllStringSubmatch(string(listing), -1) {
		got = append(got, found[1]+" "+found[2])
	}
	if len(want) == 0 || !slices.Equal(got, want) {
		t.Errorf("the %d instructions are\n%.2000s", len(want), listing)
	}
}
