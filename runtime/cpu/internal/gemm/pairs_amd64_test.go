package gemm

import (
	"testing"

	"github.com/gonabla/gonabla/runtime/cpu/internal/simd"
)

func TestAWrongPairKernelFailsItsCheck(t *testing.T) {
	if simd.Level() != simd.AVX512 {
		t.Skip("needs AVX-512")
	}
	for name, k := range runnablePairKernels() {
		if !agreesWithEmulation(k.strip) {
			t.Errorf("the %s kernel fails", name)
		}
	}
	if agreesWithEmulation(wideStrip32) {
		t.Error("the kernel for float32 passes")
	}
}
