#include "textflag.h"
#include "entries.h"

// An entry point leaves the argument registers alone. DX carries the closure.
#define ENTRY(n) MOVL $(n), DX; JMP dispatch<>(SB)

TEXT entries<>(SB), NOSPLIT|NOFRAME, $0
	ENTRIES

TEXT dispatch<>(SB), NOSPLIT|NOFRAME, $0
	LEAQ ·entryTargets(SB), R12
	MOVQ -8(R12)(DX*8), DX
	MOVQ (DX), R12
	JMP  R12

TEXT ·firstEntry(SB), NOSPLIT, $0-8
	LEAQ entries<>(SB), AX
	MOVQ AX, ret+0(FP)
	RET
