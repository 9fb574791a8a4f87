#include "textflag.h"

// Go's assembler has no names for these instructions. The arguments are the numbers of vector registers.
// SXTL widens the lower eight signed bytes of n into d, and SXTL2 the upper eight.
#define SXTL(n, d) WORD $(0x0F08A400 | n<<5 | d)
#define SXTL2(n, d) WORD $(0x4F08A400 | n<<5 | d)
// SMLAL adds the products of the lower four halfwords of m and n to d, and SMLAL2 those of the upper four.
#define SMLAL(m, n, d) WORD $(0x0E608000 | m<<16 | n<<5 | d)
#define SMLAL2(m, n, d) WORD $(0x4E608000 | m<<16 | n<<5 | d)

// ACCUMULATE multiplies the next 16 numbers of an input by the weights in V8 and V9, and adds to two registers of sums.
#define ACCUMULATE(input, low, high) \
	VLD1.P 32(input), [V10.H8, V11.H8]; \
	SMLAL(8, 10, low); \
	SMLAL2(8, 10, high); \
	SMLAL(9, 11, low); \
	SMLAL2(9, 11, high)

// See plainProducts. There is at least one row.
TEXT ·products(SB), NOSPLIT, $0-72
	MOVD sums_base+0(FP), R0
	MOVD sums_len+8(FP), R1
	MOVD inputs_len+32(FP), R2
	MOVD weights_base+48(FP), R3
	LSR  $2, R2                      // the length of a row

row:
	MOVD  inputs_base+24(FP), R4     // R4 to R7 walk along the four inputs
	ADD   R2<<1, R4, R5
	ADD   R2<<1, R5, R6
	ADD   R2<<1, R6, R7
	MOVD  R2, R8
	VMOVI $0, V0.B16                 // V0 to V7 hold eight partial sums for each input
	VMOVI $0, V1.B16
	VMOVI $0, V2.B16
	VMOVI $0, V3.B16
	VMOVI $0, V4.B16
	VMOVI $0, V5.B16
	VMOVI $0, V6.B16
	VMOVI $0, V7.B16

columns:
	VLD1.P 16(R3), [V12.B16]
	SXTL(12, 8)
	SXTL2(12, 9)
	ACCUMULATE(R4, 0, 1)
	ACCUMULATE(R5, 2, 3)
	ACCUMULATE(R6, 4, 5)
	ACCUMULATE(R7, 6, 7)
	SUBS $16, R8
	BNE  columns

	VADDP  V1.S4, V0.S4, V0.S4       // add up the partial sums
	VADDP  V3.S4, V2.S4, V2.S4
	VADDP  V5.S4, V4.S4, V4.S4
	VADDP  V7.S4, V6.S4, V6.S4
	VADDP  V2.S4, V0.S4, V0.S4
	VADDP  V6.S4, V4.S4, V4.S4
	VADDP  V4.S4, V0.S4, V0.S4
	VST1.P [V0.S4], 16(R0)
	SUBS   $1, R1
	BNE    row
	RET
