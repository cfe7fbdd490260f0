package neon

import (
	"errors"
	"fmt"
	"slices"
)

// A Register is virtual. It gets a number that is its own from its first mention to its last.
type Register struct {
	isVector bool
	number   int
	live     span
	copyOf   *Register // whose number it takes if it can, which spares a move
}

// General returns a new general register.
func General() *Register { return &Register{} }

// Vector returns a new vector register.
func Vector() *Register { return &Register{isVector: true} }

// Format prints the register's number.
func (r *Register) Format(f fmt.State, _ rune) { fmt.Fprint(f, r.number) }

// Asm returns the register's name. It lets formulas hold the register where they would hold an operand of avo.
func (r *Register) Asm() string {
	if r.isVector {
		return fmt.Sprint("V", r.number)
	}
	return fmt.Sprint("R", r.number)
}

// A span is the places of a first and a last instruction.
type span struct{ first, last int }

// loops are those of the function that is being emitted, the inner before the outer.
var loops []span

// usable leaves out the general registers of the linker, the platform and Go's runtime.
func (r *Register) usable(number int) bool {
	return r.isVector || number < 16 || 19 <= number && number <= 25
}

// allocate numbers the registers of code in one pass. There is no spilling.
func allocate() error {
	var registers []*Register
	for place, instruction := range code {
		for _, r := range instruction.registers {
			if !slices.Contains(registers, r) {
				registers, r.live.first = append(registers, r), place
			}
			r.live.last = place
		}
	}
	holders := map[bool]*[32]*Register{false: {}, true: {}}
	for _, r := range registers {
		for _, loop := range loops {
			if r.live.first < loop.first && r.live.last >= loop.first { // the next turn needs it too
				r.live.last = max(r.live.last, loop.last)
			}
		}
		holder := holders[r.isVector]
		free := func(n int) bool { return r.usable(n) && (holder[n] == nil || holder[n].live.last <= r.live.first) }
		if r.copyOf != nil && free(r.copyOf.number) {
			r.number = r.copyOf.number
		}
		for !free(r.number) {
			if r.number++; r.number == len(holder) {
				return errors.New("out of registers")
			}
		}
		holder[r.number] = r
	}
	return nil
}
