package gemm

import "golang.org/x/sys/cpu"

func pairsBy(strip stripKernel[float32]) *kernels[float32] {
	k := widened(singleKernels, strip, nil)
	k.dots = nil
	return &k
}

func init() {
	// Intel's processors that also have AMX are slower at VDPBF16PS than at float32.
	if cpu.X86.HasAVX512BF16 && !cpu.X86.HasAMXBF16 {
		pairKernels.Store(pairsBy(pairStrip32))
	}
}

func runnablePairKernels() map[string]*kernels[float32] {
	all := map[string]*kernels[float32]{"emulated": pairsBy(emulatedPairStrip32)}
	if cpu.X86.HasAVX512BF16 {
		all["AVX512_BF16"] = pairsBy(pairStrip32)
	}
	return all
}
