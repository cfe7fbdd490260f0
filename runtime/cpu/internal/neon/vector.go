package neon

import (
	"fmt"
	"log"
	"math/bits"
	"strings"
)

// An encoding has an instruction's operands in GNU syntax, and its word with all
// fields zero for lanes of 4 bytes and of 8. In the syntax, D, N and M are the
// registers in the fields of those names, T is the arrangement, and E a lane's letter.
type encoding struct {
	syntax         string
	single, double uint32
}

func same(word uint32) encoding    { return encoding{"vD.T, vN.T, vM.T", word, word | 1<<22} }
func oneOf(word uint32) encoding   { return encoding{"vD.T, vN.T", word, word | 1<<22} }
func bitwise(word uint32) encoding { return encoding{"vD.16b, vN.16b, vM.16b", word, word} }

// encodings are by mnemonic. What follows a space tells the forms of one mnemonic apart.
var encodings = map[string]encoding{
	"fadd": same(0x4e20d400), "fsub": same(0x4ea0d400), "fmul": same(0x6e20dc00), "fdiv": same(0x6e20fc00),
	"fmax": same(0x4e20f400), "fmin": same(0x4ea0f400), "fmla": same(0x4e20cc00), "faddp": same(0x6e20d400),
	"fcmeq": same(0x4e20e400), "fcmge": same(0x6e20e400), "fcmgt": same(0x6ea0e400),
	"add": same(0x4ea08400), "sub": same(0x6ea08400), "cmeq": same(0x6ea08c00), "cmgt": same(0x4ea03400),
	"zip1": same(0x4e803800), "zip2": same(0x4e807800),

	"fsqrt": oneOf(0x6ea1f800), "fneg": oneOf(0x6ea0f800), "fabs": oneOf(0x4ea0f800), "scvtf": oneOf(0x4e21d800),
	"frintn": oneOf(0x4e218800), "frintm": oneOf(0x4e219800), "frintp": oneOf(0x4ea18800), "frintz": oneOf(0x4ea19800),

	"and": bitwise(0x4e201c00), "orr": bitwise(0x4ea01c00), "eor": bitwise(0x6e201c00), "bsl": bitwise(0x6e601c00),

	"mvn":       {"vD.16b, vN.16b", 0x6e205800, 0x6e205800},
	"movi":      {"vD.2d, #0x0", 0x6f00e400, 0x6f00e400},
	"cmlt":      {"vD.T, vN.T, #0", 0x4ea0a800, 0x4ee0a800},
	"fmla lane": {"vD.T, vN.T, vM.E[0]", 0x4f801000, 0x4fc01000},
	"dup":       {"vD.T, vN.E[0]", 0x4e040400, 0x4e080400},
	"mov lane":  {"vD.E[0], vN.E[0]", 0x6e040400, 0x6e080400},

	// These take lanes of 4 bytes to or from lanes of 8.
	"fcvtl":  {"vD.2d, vN.2s", 0x0e617800, 0x0e617800},
	"fcvtl2": {"vD.2d, vN.4s", 0x4e617800, 0x4e617800},
	"fcvtn":  {"vD.2s, vN.2d", 0x0e616800, 0x0e616800},
	"uxtl 4": {"vD.2d, vN.2s", 0x2f20a400, 0x2f20a400},
	"xtn 4":  {"vD.2s, vN.2d", 0x0ea12800, 0x0ea12800},
	// These take lanes of 2 bytes to or from lanes of 4.
	"fcvtl 2": {"vD.4s, vN.4h", 0x0e217800, 0x0e217800},
	"fcvtn 2": {"vD.4h, vN.4s", 0x0e216800, 0x0e216800},
	"uxtl 2":  {"vD.4s, vN.4h", 0x2f10a400, 0x2f10a400},
	"sxtl 2":  {"vD.4s, vN.4h", 0x0f10a400, 0x0f10a400},
	"xtn 2":   {"vD.4h, vN.4s", 0x0e612800, 0x0e612800},
	// These take bytes to or from lanes of 2.
	"uxtl 1": {"vD.8h, vN.8b", 0x2f08a400, 0x2f08a400},
	"sxtl 1": {"vD.8h, vN.8b", 0x0f08a400, 0x0f08a400},
	"xtn 1":  {"vD.8b, vN.8h", 0x0e212800, 0x0e212800},
}

// Into emits an instruction on lanes of a size, with its destination first.
func Into(name string, size int, registers ...*Register) {
	e, ok := encodings[name]
	if !ok {
		log.Fatalf("no encoding for %s", name)
	}
	mnemonic, _, _ := strings.Cut(name, " ")
	word := e.single
	if size == 8 {
		word = e.double
	}
	encode(word, mnemonic+" "+e.syntax, size, registers)
}

// Op is Into with a new destination, which it returns.
func Op(name string, size int, operands ...*Register) *Register {
	result := Vector()
	Into(name, size, append([]*Register{result}, operands...)...)
	return result
}

// encode emits a word, with a comment that is what a disassembler must make of it.
func encode(word uint32, syntax string, size int, registers []*Register) {
	code = append(code, instruction{registers, func() string {
		words := []string{"T", "4s", "E", "s"}
		if size == 8 {
			words = []string{"T", "2d", "E", "d"}
		}
		for i, r := range registers {
			word |= uint32(r.number) << []int{0, 5, 16}[i]
			words = append(words, "DNM"[i:i+1], fmt.Sprint(r.number))
		}
		return fmt.Sprintf("WORD $0x%08x // %s", word, strings.NewReplacer(words...).Replace(syntax))
	}})
}

// Shift shifts lanes left by n bits, or right by -n, with zeros coming in.
func Shift(x *Register, size, n int) *Register {
	result := Vector()
	if n >= 0 {
		encode(0x4f005400|uint32(8*size+n)<<16, fmt.Sprint("shl vD.T, vN.T, #", n), size, []*Register{result, x})
	} else {
		encode(0x6f000400|uint32(16*size+n)<<16, fmt.Sprint("ushr vD.T, vN.T, #", -n), size, []*Register{result, x})
	}
	return result
}

// Move copies a vector. It costs nothing if dst is new, and this is the last use of src.
func Move(dst, src *Register) {
	if dst.copyOf == nil {
		dst.copyOf = src
	}
	code = append(code, instruction{[]*Register{dst, src}, func() string {
		if dst.number == src.number {
			return ""
		}
		return fmt.Sprintf("VMOV V%d.B16, V%d.B16", src, dst)
	}})
}

// Zero returns a vector of zeros.
func Zero() *Register { return Op("movi", 8) }

// Load reads 1, 2, 4, 8 or 16 bytes to the start of a new vector, of which the rest is zero.
func Load(base *Register, offset, bytes int) *Register {
	v := Vector()
	transfer(true, v, base, offset, bytes)
	return v
}

// Store writes the first 1, 2, 4, 8 or 16 bytes of a vector.
func Store(v, base *Register, offset, bytes int) { transfer(false, v, base, offset, bytes) }

// transfer encodes its instructions too, since Go's assembler has none for 1 or 2 bytes.
func transfer(load bool, v, base *Register, offset, bytes int) {
	scale := bits.TrailingZeros(uint(bytes))
	word, mnemonic := 0x3d000000|uint32(scale&3)<<30|uint32(scale>>2)<<23|uint32(offset/bytes)<<10, "str"
	if load {
		word, mnemonic = word|1<<22, "ldr"
	}
	place := "[xN]"
	if offset != 0 {
		place = fmt.Sprintf("[xN, #%d]", offset)
	}
	encode(word, fmt.Sprintf("%s %cD, %s", mnemonic, "bhsdq"[scale], place), bytes, []*Register{v, base})
}

// Transpose turns as many vectors as one has lanes from rows into columns.
func Transpose(rows []*Register) []*Register {
	half, size := len(rows)/2, VectorBytes/len(rows)
	for range half {
		var zipped []*Register
		for i := range half {
			zipped = append(zipped, Op("zip1", size, rows[i], rows[i+half]), Op("zip2", size, rows[i], rows[i+half]))
		}
		rows = zipped
	}
	return rows
}
