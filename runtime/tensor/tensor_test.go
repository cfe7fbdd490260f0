package tensor_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/tensor"
)

func TestMisuse(t *testing.T) {
	x, v := tensor.Ones(2, 3), tensor.Variable(tensor.Of([]uint8{1, 2}))
	for want, misuse := range map[string]func(){
		"Add: shapes [2 3] and [4] do not broadcast":   func() { x.Add(tensor.Ones(4)) },
		"Add: a tensor is nil":                         func() { x.Add(T(nil)) },
		"Var: a tensor is nil":                         func() { T(nil).Var() },
		"Exp: a zero Tensor":                           func() { new(tensor.Tensor).Exp() },
		"Mul: an operand must be a tensor or a number": func() { x.Mul([]int{1}) },
		"Add: no dtype holds both float32 and string":  func() { x.Add("a") },
		"Sum: axis 2 is out of range for shape [2 3]":  func() { x.Sum(2) },
		"Sum: axes [1 -1] of shape [2 3] name an axis": func() { x.Sum(1, -1) },
		"Max: axis 0 of shape [0] has no elements":     func() { tensor.Ones(0).Max() },
		"Reshape: shape [2 3] has 6 elements":          func() { x.Reshape(4) },
		"Reshape: no one length for -1":                func() { x.Reshape(-1, -1) },
		"Take: index 3 is out of range":                func() { x.Take(1, tensor.Of(3)) },
		"Slice: bounds 1 to 4 are out of range":        func() { x.Slice(1, 1, 4) },
		"At: index [2] is out of range":                func() { x.At(2) },
		"Zeros: shape [-1] has a negative length":      func() { tensor.Zeros(-1) },
		"has too many elements":                        func() { tensor.Rand(1<<32, 1<<32) },
		"Ones: no room for float32[1048576 1048576]":   func() { tensor.Ones(1<<20, 1<<20) },
		"Float32s: no room":                            func() { tensor.Ones().BroadcastTo(1 << 45).Float32s() },
		"Of: the slices are ragged":                    func() { tensor.Of([][]int{{1}, {1, 2}}) },
		"Item: shape [2 3] has 6 elements":             func() { x.Item() },
		"Mod: integer 1 is divided by zero":            func() { v.Mod(0) },
		"Where: the condition must be bool":            func() { tensor.Where(x, 1, 2) },
		"Assign: this float32[2 3] is not a variable":  func() { x.Assign(1) },
		"Assign: 300 is out of range for uint8":        func() { v.Assign(300) },
		"Assign: a variable of uint8 cannot take":      func() { v.Assign(0.5) },
		"AssignAdd: shape [3] does not broadcast":      func() { v.AssignAdd(tensor.Arange(3)) },
		`To: there is no device "TPU:0"`:               func() { x.To("TPU:0") },
	} {
		if err := tensor.Try(misuse); status.CodeOf(err) == status.OK || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	if !slices.Equal(v.Ints(), []int{1, 2}) {
		t.Errorf("refused updates left %v", v)
	}
}

func TestValues(t *testing.T) {
	words := tensor.Of([]string{"a", "\x00\xff", strings.Repeat("z", 1000), ""})
	for want, x := range map[string]T{
		`string[3] ["a!" "\x00\xff!" "!"]`: words.Reshape(2, 2).T().Flatten().Take(0, tensor.Of([]int{0, 2, 3})).Add("!"),
		"bool[4] [true false false true]":  words.Less("b").And(words.NotEqual("\x00\xff")),
		"bool[2] [true true]":              tensor.Of([]uint8{44, 255}).Less(300),
		"uint64[] 18446744073709551615":    tensor.Full(uint64(math.MaxUint64)),
		"int64[] 9007199254740993":         tensor.Of(1 << 53).Add(1),
		"int64[1] [4294967294]":            tensor.Of([]uint32{math.MaxUint32}).Add(tensor.Of([]int8{-1})),
		"float64[0 0] []":                  tensor.Of([][]float64{}),
		"complex64[1] [(1+2i)]":            floats(1).Add(2i),
		"float16[3] [6.55e+04 +Inf 0.5]":   floats(65519, 65520, 0.5001).As(tensor.Float16),
		"float32[] 0.5":                    tensor.Of([2]bool{true, false}).Mean(),
	} {
		if got := fmt.Sprintf("%+v", x); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestSnapshotsNeverChange(t *testing.T) {
	v := tensor.Variable(tensor.Zeros(100, 100))
	var group sync.WaitGroup
	for range 3 {
		group.Go(func() {
			for range 100 {
				view := v.T()
				before := view.At(0, 0).Item()
				v.AssignAdd(1)
				if low, high := view.Min().Item(), view.Max().Item(); low != before || high != before {
					t.Errorf("a view of %v now holds %v to %v", before, low, high)
				}
			}
		})
	}
	group.Wait()
	if got := v.Mean().Item(); got != 300 {
		t.Errorf("300 additions gave %v", got)
	}
	w := tensor.Variable(tensor.Arange(4).Reshape(2, 2))
	if w.AssignAdd(w.T()); !slices.Equal(w.Ints(), []int{0, 3, 3, 6}) {
		t.Errorf("adding its own transpose gave %v", w)
	}
}

func TestRandom(t *testing.T) {
	tensor.Seed(0)
	// The published block of Philox-4x32-10 for a key and a counter of 0.
	if got, want := tensor.Rand(4).Mul(1<<24).Ints(), []int{0x6627e8, 0xe169c5, 0xbc57ac, 0x9b00db}; !slices.Equal(got, want) {
		t.Errorf("got %x, want %x", got, want)
	}
	const n = 40000
	normal := randn(n)
	for what, moment := range map[string][2]float64{
		"normal mean":     {normal.Mean().Item(), 0},
		"normal variance": {normal.Var().Item(), 1},
		"integer mean":    {tensor.RandInt(3, n).Mean().Item(), 1},
		"category":        {tensor.Categorical(floats(0.2, 0, 0.8).Log().BroadcastTo(n, 3)).Mean().Item(), 1.6},
	} {
		if math.Abs(moment[0]-moment[1]) > 0.03 {
			t.Errorf("%s is %v, want %v", what, moment[0], moment[1])
		}
	}
	if perm := tensor.Perm(99).Ints(); slices.IsSorted(perm) || !slices.Equal(slices.Sorted(slices.Values(perm)), tensor.Arange(99).Ints()) {
		t.Errorf("Perm gave %v", perm)
	}
}
