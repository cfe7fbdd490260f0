package transcript

import (
	"slices"

	"github.com/gonabla/gonabla/internal/core/eager"
)

// Detach turns the constants of a program with no parameters into parameters, and returns
// them as the arguments to run it with. The caller must release them. Under graph.Compile
// they have no values yet, so the program can run only later, with the values that they get.
// reads has the index of each argument that was read from a variable.
func (p *Program) Detach() (arguments []*eager.Tensor, reads []int) {
	for n, x := range p.constants {
		if x != nil {
			arguments, p.parameters = append(arguments, x), append(p.parameters, n)
		}
	}
	for _, read := range p.reads {
		reads = append(reads, slices.Index(arguments, read.value))
	}
	clear(p.constants)
	p.reads = nil
	return arguments, reads
}
