package gpu

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"

	"github.com/gonabla/gonabla/runtime/backend"
)

// A plan is an elementwise program in CUDA C.
type plan struct {
	name string
	// body computes the result from the inputs v0, v1 and so on, whatever their dtypes.
	body                string
	supported, fallible bool
}

type planKey struct {
	def   *backend.Def
	dtype backend.DType
	fused string
}

var (
	plansMu sync.RWMutex
	plans   = map[planKey]*plan{}
)

// The primitives that elementwise.cu has for real numbers, and for complex ones.
var (
	realPrimitives = `Cast Neg Sign Abs Sqrt Exp Expm1 Log Log1p Sin Cos Tan Asin Acos Atan Sinh Cosh Tanh Asinh Acosh Atanh
		Erf Erfc ErfInv LogGamma Floor Ceil Round Trunc Not And Or Add Mul Sub Pow Div FloorDiv Mod Atan2 Hypot
		BitAnd BitOr BitXor Complex Maximum Minimum Equal Less LessEqual Where`
	complexPrimitives = "Cast Neg Sign Abs Conj Real Imag Add Mul Sub Div Equal Where"
)

func planOf(op backend.Op) *plan {
	key := planKey{def: op.Def()}
	if key.def.Elementwise() != 0 {
		key.dtype = op.DType()
	} else {
		key.fused = op.String()
	}
	plansMu.RLock()
	p := plans[key]
	plansMu.RUnlock()
	if p == nil {
		plansMu.Lock()
		defer plansMu.Unlock()
		if plans[key] == nil {
			plans[key] = newPlan(op)
		}
		p = plans[key]
	}
	return p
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
	// operands has a byte for the result and for each input: its dtype, and literalBit.
	operands string
	// pack is how many elements a thread takes at once.
	pack int
	// updates is set if the result is a variable, which is left alone after a fault.
	updates bool
}

const literalBit = 0x80

// definition returns the kernel's struct, from after its name.
func (k programKernel) definition() string {
	var fields, loads string
	var parameters, arguments []string
	arrays := 1
	for i, code := range []byte(k.operands[1:]) {
		dtype := cTypes[code&^literalBit]
		parameters = append(parameters, fmt.Sprintf("%s v%d", dtype, i))
		if code&literalBit != 0 {
			fields += fmt.Sprintf("  Literal<%s> in%d;\n", dtype, i)
			arguments = append(arguments, fmt.Sprintf("in%d.value()", i))
			continue
		}
		fields += fmt.Sprintf("  Array<Pack<%s, pack>> in%d;\n", dtype, i)
		loads += fmt.Sprintf("      const auto x%d = in%[1]d[at[%d]];\n", i, arrays)
		arguments = append(arguments, fmt.Sprintf("x%d.of[k]", i))
		arrays++
	}
	return fmt.Sprintf(programTemplate, k.pack, arrays, cTypes[k.operands[0]], fields,
		strings.Join(parameters, ", "), k.plan.body, k.updates, loads, strings.Join(arguments, ", "))
}

const programTemplate = ` {
  enum { pack = %d, arrays = %d };
  typedef %s Result;
  Guard guard;
  Walk<arrays> walk;
  Array<Pack<Result, pack>> out;
%s
  Result compute(%s) const {
%s  }

  void run() const {
    if (%t && guard.tripped()) return;
    EACH(i, walk.size) {
      i64 at[arrays];
      walk.locate(i, at);
%s      Pack<Result, pack> y;
#pragma unroll
      for (int k = 0; k < pack; k++) y.of[k] = compute(%s);
      out[at[0]] = y;
    }
  }
};
`
