#include "textflag.h"
#include "funcdata.h"
#include "go_asm.h"

// A call of a Callback arrives here with its arguments in registers, and the Callback in R26.
TEXT callback<>(SB), NOSPLIT|NOFRAME, $0
	MOVD Callback_Forward(R26), R16
	CBNZ R16, forward
	JMP  handle<>(SB)

forward:
	MOVD R16, R26
	MOVD (R26), R16
	JMP  (R16)

// The frame is the space in which receive may spill its arguments. The caller has
// made room only for those of its own signature.
TEXT handle<>(SB), NOSPLIT, $144-0
	NO_LOCAL_POINTERS
	MOVD R26, R8               // the ninth integer argument
	MOVD ·receiveValue(SB), R26
	MOVD (R26), R16
	CALL (R16)
	RET

TEXT ·callbackCode(SB), NOSPLIT, $0-8
	MOVD $callback<>(SB), R0
	MOVD R0, ret+0(FP)
	RET
