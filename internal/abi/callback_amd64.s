#include "textflag.h"
#include "funcdata.h"
#include "go_asm.h"

// A call of a Callback arrives here with its arguments in registers, and the Callback in DX.
TEXT callback<>(SB), NOSPLIT|NOFRAME, $0
	MOVQ  Callback_Forward(DX), R12
	TESTQ R12, R12
	JNZ   forward
	JMP   handle<>(SB)

forward:
	MOVQ R12, DX
	MOVQ (DX), R12
	JMP  R12

// The frame is the space in which receive may spill its arguments. The caller has
// made room only for those of its own signature.
TEXT handle<>(SB), NOSPLIT, $144-0
	NO_LOCAL_POINTERS
	MOVQ DX, R11              // the ninth integer argument
	MOVQ ·receiveValue(SB), DX
	MOVQ (DX), R12
	CALL R12
	RET

TEXT ·callbackCode(SB), NOSPLIT, $0-8
	LEAQ callback<>(SB), AX
	MOVQ AX, ret+0(FP)
	RET
