package tensor_test

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// functions lists what reflection cannot find by itself.
var functions = map[string]any{
	"Arange": tensor.Arange, "Categorical": tensor.Categorical, "Complex": tensor.Complex, "Concat": tensor.Concat,
	"Einsum": tensor.Einsum, "Eye": tensor.Eye, "Full": tensor.Full, "FullLike": tensor.FullLike, "Linspace": tensor.Linspace,
	"Meshgrid": tensor.Meshgrid, "Of": tensor.Of, "Ones": tensor.Ones, "OnesLike": tensor.OnesLike, "Perm": tensor.Perm,
	"Rand": tensor.Rand, "RandInt": tensor.RandInt, "RandLike": tensor.RandLike, "Randn": tensor.Randn, "RandnLike": tensor.RandnLike,
	"Stack": tensor.Stack, "Variable": tensor.Variable, "Where": tensor.Where, "Zeros": tensor.Zeros, "ZerosLike": tensor.ZerosLike,
	"Try": tensor.Try, "Wrap": tensor.Wrap,
}

// An arguments draws values of any type, many of them bad.
type arguments struct {
	*rand.Rand
	tensors []T
}

func oneOf[V any](a arguments, values ...V) V { return values[a.IntN(len(values))] }

func (a arguments) draw(typ reflect.Type) reflect.Value {
	v := reflect.New(typ).Elem()
	switch typ.Kind() {
	case reflect.Int:
		v.SetInt(oneOf[int64](a, 0, 0, 0, 1, 1, 1, -1, -1, 2, 2, -2, 3, 7, -7, 1<<44, 1<<62, math.MaxInt, math.MinInt))
	case reflect.Uint8:
		v.SetUint(a.Uint64N(19))
	case reflect.Float64:
		v.SetFloat(oneOf(a, 0, 0.5, 1, 3, -1, 1e300, math.Inf(1), math.NaN()))
	case reflect.String:
		v.SetString(oneOf(a, "", "CPU:0", "ij,jk", "ii->i", "...,...", "...->", "i->ii", "i..->j", "é", "->->", "a...b...", "ab,b,..."))
	case reflect.Slice:
		for range a.IntN(4) {
			v.Set(reflect.Append(v, a.draw(typ.Elem())))
		}
	case reflect.Struct:
		for field, value := range v.Fields() {
			if field.IsExported() && a.IntN(3) == 0 {
				value.Set(a.draw(field.Type))
			}
		}
	case reflect.Pointer:
		if typ == reflect.TypeFor[T]() {
			v.Set(reflect.ValueOf(oneOf(a, a.tensors...)))
		}
	case reflect.Interface:
		x := oneOf(a, a.tensors...)
		if operand := oneOf[any](a, x, x, x, x, nil, 0, -1, 300, 0.5, math.NaN(), 2i, true, "s", uint64(math.MaxUint64), [][]int{{1}, {}}, struct{}{}); operand != nil {
			v.Set(reflect.ValueOf(operand))
		}
	}
	return v
}

func TestBadArgumentsGiveOnlyStatusErrors(t *testing.T) {
	variable := tensor.Variable(tensor.Ones(3))
	a := arguments{rand.New(rand.NewPCG(1, 2)), []T{
		nil, new(tensor.Tensor), variable, floats(nan, inf, 0, -1).Reshape(2, 2), tensor.Of([]int{0, -1, math.MinInt}), tensor.Zeros(3, 3),
		tensor.Of([][]string{{"a", "b"}, {"", "c"}}), tensor.Of("a"), tensor.Ones(slices.Repeat(dims{1}, 254)...),
	}}
	for _, dtype := range (dtypes{tensor.Bool, tensor.Int8, tensor.Uint64, tensor.Float16, tensor.Float32, tensor.Complex64}) {
		for _, shape := range []dims{{}, {0}, {3}, {3, 3}, {2, 0}, {2, 3, 3}} {
			a.tensors = append(a.tensors, sample(dtype, shape))
		}
	}
	all := maps.Clone(functions)
	for method := range reflect.TypeFor[T]().Methods() {
		all[method.Name] = method.Func.Interface()
	}
	delete(all, "Format") // only package fmt calls it
	for _, op := range exportedOps(t) {
		if all[op.Name.Name] == nil {
			t.Errorf("%s is missing from the list of functions", op.Name.Name)
		}
	}
	calls := 300
	if testing.Short() {
		calls = 10
	}
	for _, name := range slices.Sorted(maps.Keys(all)) {
		f := reflect.ValueOf(all[name])
		for range calls {
			var args []reflect.Value
			for typ := range f.Type().Ins() {
				args = append(args, a.draw(typ))
			}
			variable.Assign(1)
			results, fault := callAndRecover(f, args)
			if len(results) > 0 && results[0].Interface() == any(variable) {
				t.Fatalf("%s%s returned a variable, which can change, for a value", name, describe(args))
			}
			if fault == nil {
				continue
			}
			// The Keep forms share the name of their op.
			if err, ok := fault.(*status.Error); !ok || err.Op != strings.TrimSuffix(name, "Keep") || err.Message == "" || err.Code == status.Internal {
				t.Errorf("%s%s panicked with %T: %.200v", name, describe(args), fault, fault)
				break
			}
			if !slices.Equal(variable.Ints(), []int{1, 1, 1}) {
				t.Fatalf("%s%s failed, and changed a variable", name, describe(args))
			}
		}
	}
}

func callAndRecover(f reflect.Value, args []reflect.Value) (results []reflect.Value, fault any) {
	defer func() { fault = recover() }()
	if f.Type().IsVariadic() {
		return f.CallSlice(args), nil
	}
	return f.Call(args), nil
}

func describe(args []reflect.Value) (texts []string) {
	for _, arg := range args {
		texts = append(texts, fmt.Sprintf("%.40s;", fmt.Sprintf("%+v", arg)))
	}
	return texts
}

func TestErrorsGiveTheValues(t *testing.T) {
	x, row := tensor.Ones(2, 3), make([]float64, 1<<20)
	for want, misuse := range map[string]func(){
		"Gather: index 3 is out of range for an axis of length 3":       func() { x.Gather(1, tensor.Of([][]int{{3}})) },
		"Scatter: indices of shape [3 1] must have the rank":            func() { x.Scatter(1, tensor.Full(0, 3, 1), 1) },
		"OneHot: the values run from -1 to 2, but must lie from 0 to 2": func() { tensor.Of([]int{-1, 2}).OneHot(3) },
		"Pad: int64[2] cannot take float32 values":                      func() { tensor.Arange(2).Pad(0, 1, 1, 0.5) },
		"PadReflect: margins 3 and 0 exceed the 2":                      func() { x.PadReflect(1, 3, 0) },
		"TopK: cannot pick 4 elements from an axis of length 3":         func() { x.TopK(1, 4) },
		"Inverse: matrix 1 of shape [2 1 1] is singular":                func() { floats(1, 0).Reshape(2, 1, 1).Inverse() },
		"Cholesky: matrix 0 of shape [2 2] is not positive definite":    func() { tensor.Eye(2).Neg().Cholesky() },
		"SVD: matrix 0 of shape [2 3] holds NaN":                        func() { x.Mul(nan).SVD() },
		"Det: takes float values, not complex64":                        func() { complexes(2, 2).Det() },
		`Einsum: in "ij,jk", axis 0 of operand 1, of shape [2 3], must`: func() { tensor.Einsum("ij,jk", x, x) },
		"Categorical: a row of the logits, of shape [2], holds NaN":     func() { tensor.Categorical(floats(-inf, -inf)) },
		"Tile: a length of 3 times 4611686018427387904":                 func() { x.Tile(1 << 62) },
		"Unstack: no room": func() { tensor.Ones().BroadcastTo(1 << 44).Unstack(0) },
		"Of: no room":      func() { tensor.Of(slices.Repeat([][]float64{row}, 1<<20)) },
	} {
		if err := tensor.Try(misuse); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
