package machine

import (
	"reflect"
	"slices"
	"sync"
	"unsafe"

	"github.com/gonabla/gonabla/internal/abi"
	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/kernel/interp/internal/rtype"
)

// A convention says where in memory the arguments and results of a call are, and can
// make that call to any function value.
type convention struct {
	layout             reflect.Type // of the function
	arguments, results []Register
	in, out            abi.Assignment
	// fitsRegisters is false if Go passes any value on the stack. Such calls go through reflect.
	fitsRegisters bool
}

// newConvention takes where each argument is, and where the Tuple of results starts.
func newConvention(layout reflect.Type, arguments []Register, results Register) convention {
	c := convention{layout: layout, arguments: arguments, fitsRegisters: true}
	for i, argument := range arguments {
		c.fitsRegisters = c.in.Add(layout.In(i), int32(argument)) && c.fitsRegisters
	}
	for result := range layout.Outs() {
		c.fitsRegisters = c.out.Add(result, int32(results)) && c.fitsRegisters // a Shortcut needs out in any case
		c.results = append(c.results, results)
		results += Register(wordsIn(result) * WordSize)
	}
	return c
}

// call calls a function value, with offsets from base.
func (c *convention) call(function, base unsafe.Pointer) {
	if c.fitsRegisters {
		abi.Call(function, base, &c.in, &c.out)
		return
	}
	store(base, c.results, rtype.FuncAt(c.layout, function).Call(c.loadArguments(base)))
}

func (c *convention) loadArguments(base unsafe.Pointer) []reflect.Value {
	values := make([]reflect.Value, len(c.arguments))
	for i, offset := range c.arguments {
		values[i] = rtype.At(c.layout.In(i), unsafe.Add(base, offset))
	}
	return values
}

func store(base unsafe.Pointer, offsets []Register, values []reflect.Value) {
	for i, value := range values {
		rtype.At(value.Type(), unsafe.Add(base, offsets[i])).Set(value)
	}
}

// A Signature is the layout of a function. It arranges the parameters and then the results
// as one block, which is the same in the frames of all functions with that layout.
type Signature struct {
	convention
	block         reflect.Type
	size          Register
	resultsOffset Register
	// parameters copies them from one block to another.
	parameters transfer
	// frameType is that of a frame with no registers, which serves yaegi.
	frameType *abi.Type
}

var signatures sync.Map // reflect.Type to *Signature

// SignatureOf returns the signature of a function's layout.
func SignatureOf(layout reflect.Type) *Signature {
	if known, ok := signatures.Load(layout); ok {
		return known.(*Signature)
	}
	// The last word lets a whole word be read at any part of the others.
	members := append(slices.AppendSeq(slices.Collect(layout.Ins()), layout.Outs()), reflect.TypeFor[uint64]())
	s := &Signature{block: Tuple(members)}
	var arguments []Register
	for i := range layout.NumIn() {
		arguments = append(arguments, Register(s.block.Field(i).Offset))
		s.parameters.add(layout.In(i), arguments[i], arguments[i])
	}
	s.size, s.resultsOffset = Register(s.block.Size()), Register(s.block.Field(layout.NumIn()).Offset)
	s.convention = newConvention(layout, arguments, s.resultsOffset)
	s.frameType = rtype.Descriptor(Tuple([]reflect.Type{reflect.TypeFor[Frame](), s.block}))
	signatures.Store(layout, s)
	return s
}

// Layout returns the type of the function.
func (s *Signature) Layout() reflect.Type { return s.layout }

// newBlock allocates room for the parameters and results.
func (s *Signature) newBlock() unsafe.Pointer { return abi.New(rtype.Descriptor(s.block)) }

// invoke calls a function value with the arguments in a block, and leaves its results
// there. It first gives the goroutine a thread, if compiled code started it.
func (s *Signature) invoke(function, block unsafe.Pointer) {
	state := scope.Current()
	t := threadOf(state)
	if t == nil {
		runThread(func() { s.invoke(function, block) }, nil)
		return
	}
	function, callee := resolve(function)
	if callee == nil {
		s.call(function, block)
		return
	}
	f := callee.newFrame(t)
	s.parameters.run(f.block(), block)
	f.resultsAddress = unsafe.Add(block, s.resultsOffset)
	f.run(state.Task)
	f.release()
}
