// Command gen writes the AVX2 and AVX-512 kernels of package gemm. Run it through
// go generate. The kernels' contracts are in that package's kernels.go.
package main

import (
	"fmt"
	"strings"

	asm "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

const (
	stripRows   = 6
	vectorBytes = 32
	panelBytes  = 2 * vectorBytes
)

type (
	instruction = func(...operand.Op)
	mem         = operand.Mem
)

// A precision is an element type, with the instructions that differ by type.
type precision struct {
	size                int
	broadcast, fma, add instruction
}

func main() {
	masks = asm.GLOBL("masks", asm.RODATA|asm.NOPTR)
	for offset := 0; offset < 2*panelBytes; offset += 8 {
		if offset < panelBytes {
			asm.DATA(offset, ^operand.U64(0))
		} else {
			asm.DATA(offset, operand.U64(0))
		}
	}
	for _, p := range []precision{
		{4, asm.VBROADCASTSS, asm.VFMADD231PS, asm.VADDPS},
		{8, asm.VBROADCASTSD, asm.VFMADD231PD, asm.VADDPD},
	} {
		p.strip()
		p.wideStrip("wideStrip", "is kernels.strip, for AVX-512.", stripper.usualSteps)
		p.wideStream()
		p.dots()
		p.copyPanels("copyStrips", stripRows*p.size)
		p.copyPanels("copyPanels", panelBytes)
		p.transpose()
	}
	defineThin()
	definePairs()
	asm.Generate()
}

// function begins a function. In its parameters, T stands for the element type.
func (p precision) function(name, parameters, doc string) {
	name += fmt.Sprint(8 * p.size)
	parameters = strings.ReplaceAll(parameters, "[]T", fmt.Sprint("[]float", 8*p.size))
	asm.TEXT(name, asm.NOSPLIT, "func("+parameters+")")
	asm.Doc(name + " " + doc)
	asm.Pragma("noescape")
}

func finish() {
	asm.VZEROUPPER()
	asm.RET()
}

func pointer(name string) reg.Register { return asm.Load(asm.Param(name).Base(), asm.GP64()) }
func integer(name string) reg.Register { return asm.Load(asm.Param(name), asm.GP64()) }

// bytes loads a parameter that counts elements, as a count of bytes.
func (p precision) bytes(name string) reg.Register {
	r := integer(name)
	asm.SHLQ(operand.U8(p.size/4+1), r)
	return r
}

func clone(r reg.Register) reg.Register {
	c := asm.GP64()
	asm.MOVQ(r, c)
	return c
}

func at(base reg.Register) mem { return mem{Base: base} }

// y is a vector register. They are assigned by hand, as the kernels need all 16.
func y(i int) reg.VecPhysical {
	return []reg.VecPhysical{
		reg.Y0, reg.Y1, reg.Y2, reg.Y3, reg.Y4, reg.Y5, reg.Y6, reg.Y7,
		reg.Y8, reg.Y9, reg.Y10, reg.Y11, reg.Y12, reg.Y13, reg.Y14, reg.Y15,
	}[i]
}

// rowSet addresses equally spaced rows, three from each base register.
type rowSet struct {
	bases  []reg.Register
	stride reg.Register
}

func newRowSet(first, stride reg.Register, count int) rowSet {
	set := rowSet{[]reg.Register{clone(first)}, stride}
	for i := 3; i < count; i += 3 {
		next := asm.GP64()
		asm.LEAQ(set.row(i-1), next)
		asm.ADDQ(stride, next)
		set.bases = append(set.bases, next)
	}
	return set
}

func (s rowSet) row(i int) mem {
	if i%3 == 0 {
		return at(s.bases[i/3])
	}
	return at(s.bases[i/3]).Idx(s.stride, uint8(i%3))
}

func (s rowSet) advance(by operand.Op) {
	for _, base := range s.bases {
		asm.ADDQ(by, base)
	}
}

// masks is a panel's width of ones, followed by as many zeros.
var masks mem

// maskOf locates a mask, a panel wide, that selects the first n bytes.
func maskOf(n reg.Register) mem {
	address := asm.GP64()
	asm.LEAQ(masks.Offset(panelBytes), address)
	asm.SUBQ(n, address)
	return at(address)
}

var labels int

func newLabel(name string) string {
	labels++
	return fmt.Sprint(name, labels)
}

// whileAtLeast repeats body, taking step from count each time, while count >= step.
func whileAtLeast(count reg.Register, step int, body func()) {
	loop, done := newLabel("loop"), newLabel("done")
	asm.CMPQ(count, operand.U32(step))
	asm.JL(operand.LabelRef(done))
	asm.Label(loop)
	body()
	asm.SUBQ(operand.U32(step), count)
	if step == 1 {
		asm.JG(operand.LabelRef(loop))
	} else {
		asm.CMPQ(count, operand.U32(step))
		asm.JGE(operand.LabelRef(loop))
	}
	asm.Label(done)
}

// unless runs body, except when jump is taken on comparing r with value.
func unless(r reg.Register, jump func(operand.Op), value int, body func()) {
	skip := newLabel("skip")
	asm.CMPQ(r, operand.U32(value))
	jump(operand.LabelRef(skip))
	body()
	asm.Label(skip)
}

// ifAdding runs body if the parameter add is true.
func ifAdding(body func()) { unless(integer("add"), asm.JE, 0, body) }
