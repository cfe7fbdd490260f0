#include "textflag.h"

#define SPIN(a, b, s0, s1, s2, s3, s4, s5, s6, s7, s8, s9, s10, s11) \
	MOVQ turns+0(FP), AX; \
	VZEROALL; \
turn: \
	VFMADD231PS a, b, s0; \
	VFMADD231PS a, b, s1; \
	VFMADD231PS a, b, s2; \
	VFMADD231PS a, b, s3; \
	VFMADD231PS a, b, s4; \
	VFMADD231PS a, b, s5; \
	VFMADD231PS a, b, s6; \
	VFMADD231PS a, b, s7; \
	VFMADD231PS a, b, s8; \
	VFMADD231PS a, b, s9; \
	VFMADD231PS a, b, s10; \
	VFMADD231PS a, b, s11; \
	DECQ AX; \
	JNZ  turn; \
	VZEROUPPER

// func spinFMA(turns int)
TEXT ·spinFMA(SB), NOSPLIT, $0-8
	SPIN(Y12, Y13, Y0, Y1, Y2, Y3, Y4, Y5, Y6, Y7, Y8, Y9, Y10, Y11)
	RET

// func spinWideFMA(turns int)
TEXT ·spinWideFMA(SB), NOSPLIT, $0-8
	SPIN(Z12, Z13, Z0, Z1, Z2, Z3, Z4, Z5, Z6, Z7, Z8, Z9, Z10, Z11)
	RET
