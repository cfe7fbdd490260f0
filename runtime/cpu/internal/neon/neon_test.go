package neon

import (
	"encoding/binary"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/gonabla/gonabla/internal/testkit/peer"
)

func TestEncodedWordsDisassembleToTheirComments(t *testing.T) {
	objdump := peer.Program(t, "aarch64-linux-gnu-objdump")
	for _, pkg := range []string{"simd", "gemm"} {
		source, err := os.ReadFile(filepath.Join("..", pkg, "neon_arm64.s"))
		if err != nil {
			t.Fatal(err)
		}
		var words []byte
		lines := regexp.MustCompile(`WORD \$(\w+) // (.*)`).FindAllStringSubmatch(string(source), -1)
		for _, line := range lines {
			word, _ := strconv.ParseUint(line[1], 0, 32) // a bad one shows below
			words = binary.LittleEndian.AppendUint32(words, uint32(word))
		}
		path := filepath.Join(t.TempDir(), "words")
		if err := os.WriteFile(path, words, 0o644); err != nil {
			t.Fatal(err)
		}
		listing, err := exec.Command(objdump, "-Dz", "-b", "binary", "-m", "aarch64", "--no-show-raw-insn", path).Output()
		got := regexp.MustCompile(`(?m)^ *\w+:\t(.*)`).FindAllStringSubmatch(string(listing), -1)
		if err != nil || len(got) != len(lines) || len(got) == 0 {
			t.Fatalf("%s: %d words gave %d instructions: %v", pkg, len(lines), len(got), err)
		}
		for i, line := range lines {
			if text := strings.Join(strings.Fields(got[i][1]), " "); text != line[2] {
				t.Fatalf("%s: %s is %q, and was meant to be %q", pkg, line[1], text, line[2])
			}
		}
	}
}
