package gpu

import (
	"encoding/binary"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/gonabla/gonabla/runtime/backend"
)

// A plan is an elementwise program in CUDA C.
type plan struct {
	name string
	// body computes the result from the inputs v0, v1 and so on, whatever their dtypes.
	body                string
	supported, fallible bool
}

// plans is replaced whole, so that an op finds its plan with no lock.
var (
	plans   atomic.Pointer[map[string]*plan]
	plansMu sync.Mutex // for those who replace it
)

// The primitives that elementwise.cu has for real numbers, and for complex ones.
var (
	realPrimitives = `Cast Neg Sign Abs Sqrt Exp Expm1 Log Log1p Sin Cos Tan Asin Acos Atan Sinh Cosh Tanh Asinh Acosh Atanh
		Erf Erfc ErfInv LogGamma Floor Ceil Round Trunc Not And Or Add Mul Sub Pow Div FloorDiv Mod Atan2 Hypot
		BitAnd BitOr BitXor Complex Maximum Minimum Equal Less LessEqual Where`
	complexPrimitives = "Cast Neg Sign Abs Conj Real Imag Add Mul Sub Div Equal Where"
)

// appendPlanKey adds all that an op's plan depends on.
func appendPlanKey(key []byte, op backend.Op) []byte {
	if key = append(key, op.Name()...); op.Def().Elementwise() != 0 {
		return append(key, 0, byte(op.DType()))
	}
	program, _ := op.Program()
	key = binary.AppendUvarint(append(key, 0), uint64(program.Inputs))
	for _, step := range program.Steps {
		key = append(append(key, step.Op...), 0, byte(step.DType), byte(len(step.Args)))
		for _, arg := range step.Args {
			key = binary.AppendUvarint(key, uint64(arg))
		}
		key = binary.AppendUvarint(key, math.Float64bits(step.Value))
	}
	return key
}

func knownPlans() map[string]*plan {
	if known := plans.Load(); known != nil {
		return *known
	}
	return nil
}

func planOf(op backend.Op) *plan {
	key := appendPlanKey(make([]byte, 0, 256), op)
	if p := knownPlans()[string(key)]; p != nil {
		return p
	}
	plansMu.Lock()
	defer plansMu.Unlock()
	more := map[string]*plan{string(key): newPlan(op)}
	maps.Copy(more, knownPlans()) // a plan that came meanwhile stays
	plans.Store(&more)
	return more[string(key)]
}

func newPlan(op backend.Op) *plan {
	program, _ := op.Program()
	program = program.Expand(func(string, backend.DType) bool { return false })
	p := &plan{name: op.Name(), supported: true}
	var body strings.Builder
	for i, step := range program.Steps {
		primitives := realPrimitives
		if step.DType.Is(backend.Complexes) {
			primitives = complexPrimitives
		}
		if step.DType == backend.String || step.Op != "" && !slices.Contains(strings.Fields(primitives), step.Op) {
			return &plan{}
		}
		p.fallible = p.fallible || divides(step) && step.DType.Is(backend.Integers)
		fmt.Fprintf(&body, "    const auto v%d = cast<%s>(%s);\n", program.Inputs+i, cTypes[step.Result()], expression(step))
	}
	p.body = fmt.Sprintf("%s    return v%d;\n", &body, program.Inputs+len(program.Steps)-1)
	return p
}

func divides(step backend.Step) bool { return step.Op == "FloorDiv" || step.Op == "Mod" }

// expression returns a step's value before it is rounded to its dtype.
func expression(step backend.Step) string {
	switch step.Op {
	case "":
		return fmt.Sprintf("__longlong_as_double(i64(%#xull))", math.Float64bits(step.Value))
	case "Cast":
		return fmt.Sprint("v", step.Args[0])
	}
	var args []string
	if divides(step) {
		args = append(args, "guard")
	}
	for i, arg := range step.Args {
		lane := laneOf(step.DType)
		if backend.Lookup(step.Op).Elementwise() == backend.Bools || step.Op == "Where" && i == 0 {
			lane = backend.Bool
		}
		args = append(args, fmt.Sprintf("cast<%s>(v%d)", cTypes[lane], arg))
	}
	return step.Op + "(" + strings.Join(args, ", ") + ")"
}

// A programKernel is a plan with all that its kernel is specialised for.
type programKernel struct {
	plan *plan
	// operands has a byte for the result and for each input: its dtype, and the bits below.
	operands string
	// pack is how many elements a thread takes at once.
	pack int
	// updates is set if the result is a variable, which is left alone after a fault.
	updates bool
}

const (
	literalBit = 0x80
	// broadcastBit marks an input whose one element serves a whole pack.
	broadcastBit = 0x40
)

// definition returns the kernel's struct, from after its name.
func (k programKernel) definition() string {
	var fields, loads string
	var parameters, arguments []string
	arrays := 1
	for i, code := range []byte(k.operands[1:]) {
		dtype := cTypes[code&^(literalBit|broadcastBit)]
		parameters = append(parameters, fmt.Sprintf("%s v%d", dtype, i))
		if code&literalBit != 0 {
			fields += fmt.Sprintf("  Literal<%s> in%d;\n", dtype, i)
			arguments = append(arguments, fmt.Sprintf("in%d.value()", i))
			continue
		}
		fields += fmt.Sprintf("  Array<%s> in%d;\n", dtype, i)
		if code&broadcastBit != 0 {
			loads += fmt.Sprintf("    const auto x%d = in%[1]d[at[%d]];\n", i, arrays)
			arguments = append(arguments, fmt.Sprintf("x%d", i))
		} else {
			loads += fmt.Sprintf("    const auto x%d = in%[1]d.pack(n, at[%d] + past);\n", i, arrays)
			arguments = append(arguments, fmt.Sprintf("x%d.of[k]", i))
		}
		arrays++
	}
	return fmt.Sprintf(programTemplate, k.pack, arrays, cTypes[k.operands[0]], fields,
		strings.Join(parameters, ", "), k.plan.body, loads, strings.Join(arguments, ", "), k.updates)
}

const programTemplate = ` {
  enum { pack = %d, arrays = %d };
  typedef %s Result;
  Guard guard;
  Walk<arrays> walk;
  Array<Result> out;
%s
  Result compute(%s) const {
%s  }

  // apply computes N elements, from some way past the start of pack i.
  template <int N> void apply(Width<N> n, i64 i, i64 past) const {
    i64 at[arrays];
    walk.locate(i, at);
%s    Pack<Result, N> y;
    EACH_LANE(k, n) y.of[k] = compute(%s);
    out.pack(n, at[0] + past) = y;
  }

  void run() const {
    if (%t && guard.tripped()) return;
    EACH(i, walk.size) apply(Width<pack>(), i, 0);
    if constexpr (pack > 1) EACH(i, walk.tail) apply(Width<1>(), walk.size, i);
  }
};
`
