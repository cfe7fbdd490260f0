package lower

import (
	"fmt"
	"hash/crc32"
	"os"
	"slices"

	"golang.org/x/tools/go/ssa"

	"github.com/gonabla/gonabla/kernel/interp/internal/machine"
)

// write returns what fn's code runs in each tier that it may be in. A function with a loop
// starts in the fast tier, since a call cannot change tiers once it has begun. So does
// an imported one, which is written only when it is called. Any other starts in yaegi, and the machine moves it when it is hot.
//
// GONABLA_TIER forces "yaegi" or "fast", or with "mixed" gives each function one of them.
func (p *Program) write(fn *ssa.Function) *machine.Code {
	code, blocks := new(machine.Code), schedule(fn, p.probesOf(fn))
	p.at(fn.Pos())
	p.checkLimits(fn)

	inYaegi, inBytecode := !hasLoop(fn) && !p.isImported(), hasLoop(fn) || fn.Object() != p.cell.Entry
	switch tier := os.Getenv("GONABLA_TIER"); tier {
	case "":
	case "yaegi", "fast":
		inYaegi, inBytecode = tier == "yaegi", tier == "fast"
	case "mixed":
		inYaegi = crc32.ChecksumIEEE([]byte(fn.String()))%2 == 0
		inBytecode = !inYaegi
	default:
		refuse("GONABLA_TIER is %q; it may be yaegi, fast, mixed or empty", tier)
	}
	if inBytecode {
		code.Bytecode = p.assemble(fn, blocks)
	}
	if code.Bytecode != nil && showsLowered() {
		fmt.Fprintf(os.Stderr, "bytecode of %s\n%v\n", fn, code.Bytecode)
	}
	if inYaegi || code.Bytecode == nil {
		code.Compile = p.writeSource(fn, blocks)
	}
	return code
}

func showsLowered() bool { return os.Getenv("GONABLA_SHOW_LOWERED") != "" }

func hasLoop(fn *ssa.Function) bool {
	const entered, left = 1, 2
	state := make([]int8, len(fn.Blocks))
	var reachesCycle func(*ssa.BasicBlock) bool
	reachesCycle = func(block *ssa.BasicBlock) bool {
		if state[block.Index] != 0 {
			return state[block.Index] == entered
		}
		state[block.Index] = entered
		found := slices.ContainsFunc(block.Succs, reachesCycle)
		state[block.Index] = left
		return found
	}
	return reachesCycle(fn.Blocks[0])
}
