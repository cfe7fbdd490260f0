#include "textflag.h"
#include "entries.h"

// An entry point leaves the argument registers alone. R26 carries the closure.
#define ENTRY(n) MOVZ $(n), R26; JMP dispatch<>(SB)

TEXT entries<>(SB), NOSPLIT|NOFRAME, $0
	ENTRIES

TEXT dispatch<>(SB), NOSPLIT|NOFRAME, $0
	MOVD $·entryTargets(SB), R16
	SUB  $1, R26
	MOVD (R16)(R26<<3), R26
	MOVD (R26), R16
	JMP  (R16)

TEXT ·firstEntry(SB), NOSPLIT, $0-8
	MOVD $entries<>(SB), R0
	MOVD R0, ret+0(FP)
	RET
