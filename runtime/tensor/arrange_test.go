package tensor_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/gonabla/gonabla/runtime/tensor"
)

func TestMakingAgreesWithPyTorch(t *testing.T) {
	compare(t, "torch.zeros(2, 0)", func() T { return tensor.Zeros(2, 0) })
	compare(t, "torch.ones(())", func() T { return tensor.Ones() })
	compare(t, "torch.full((2,), 3)", func() T { return tensor.Full(3, 2) })
	compare(t, "torch.arange(4)", func() T { return tensor.Arange(4) })
	compare(t, "torch.eye(0)", func() T { return tensor.Eye(0) })
	compare(t, "torch.tensor([[1], [2]])", func() T { return tensor.Of([][]int{{1}, {2}}) })
	sweep(t, "torch.zeros_like(a)", tensor.ZerosLike, everything, anyShape...)
	sweep(t, "torch.ones_like(a)", tensor.OnesLike, everything, anyShape...)
	sweep(t, "torch.full_like(a, 3)", func(a T) T { return tensor.FullLike(a, 3) }, everything, anyShape...)
}

func TestArrangingAgreesWithPyTorch(t *testing.T) {
	rows := []dims{{2, 3, 5}, {0, 2, 4}}
	sweep(t, "a.flatten()", T.Flatten, everything, anyShape...)
	sweep(t, "a.transpose(0, -1).squeeze()", func(a T) T { return a.Transpose(0, -1).Squeeze() }, everything, matrices...)
	sweep(t, "a[..., 1:-1:2]", func(a T) T { return a.SliceStep(-1, 1, -1, 2) }, everything, rows...)
	sweep(t, "a.flip(0)[::3]", func(a T) T { return a.SliceStep(0, 0, a.Dim(0), -3) }, everything, matrices...)
	sweep(t, "a.split([1, 0, a.shape[-1] - 1], -1)[2]", func(a T) T { return a.Split(-1, 1, 0, a.Dim(-1)-1)[2] }, everything, rows...)
	sweep(t, "a.tensor_split(3)[1]", func(a T) T { return a.Chunk(0, 3)[1] }, everything, matrices...)
	sweep(t, "a.unbind(1)[1]", func(a T) T { return a.Unstack(1)[1] }, everything, rows...)
	sweep(t, "a.tile(2, 1, 3)", func(a T) T { return a.Tile(2, 1, 3) }, everything, anyShape...)
	sweep(t, "a.tile(2)", func(a T) T { return a.Tile(2) }, wideFloats, matrices...)
	sweep(t, "a.repeat_interleave(3, 0)", func(a T) T { return a.Repeat(0, 3) }, everything, matrices...)
	sweep(t, "a.roll(-7, 0).roll(1, -1)", func(a T) T { return a.Roll(0, -7).Roll(-1, 1) }, everything, matrices...)
	sweep(t, "F.pad(a, (2, 1), value=1)", func(a T) T { return a.Pad(-1, 2, 1, 1) }, everything, matrices...)
	sweep(t, "F.pad(a, (3, 1), 'reflect')", func(a T) T { return a.PadReflect(-1, 3, 1) }, numbers, rows...)
	sweep(t, "F.pad(a, (1, 7), 'replicate')", func(a T) T { return a.PadReplicate(-1, 1, 7) }, numbers, rows...)
	sweep(t, "F.pad(a, (4, 2), 'circular')", func(a T) T { return a.PadCircular(-1, 4, 2) }, numbers, rows...)
	sweep(t, "torch.stack(torch.meshgrid(a, b[1:], indexing='ij'))", func(a, b T) T { return tensor.Stack(0, tensor.Meshgrid(a, b.Slice(0, 1, b.Size()))...) }, numbers, dims{3}, dims{1})
	for _, k := range []int{0, 1, -2, 9} {
		sweep(t, fmt.Sprintf("a.tril(%d)", k), func(a T) T { return a.Tril(k) }, everything[6:], matrices...)
		sweep(t, fmt.Sprintf("a.triu(%d)", k), func(a T) T { return a.Triu(k) }, allFloats[2:], matrices...)
		sweep(t, fmt.Sprintf("a.diagonal(%d, -2, -1)", k), func(a T) T { return a.Diagonal(k) }, everything[6:], matrices...)
		sweep(t, fmt.Sprintf("a.diag_embed(%d)", k), func(a T) T { return a.DiagEmbed(k) }, everything[6:], matrices...)
	}
}

func TestSortingAgreesWithPyTorch(t *testing.T) {
	ordered := append(dtypes{tensor.Bool}, reals...)
	sweep(t, "a.sort(dim=0, stable=True).values", func(a T) T { return a.Sort(0) }, ordered, anyShape...)
	sweep(t, "a.sort(descending=True, stable=True).values", func(a T) T { return a.SortDescending(-1) }, ordered, anyShape...)
	sweep(t, "a.argsort(stable=True)", func(a T) T { return a.ArgSort(-1) }, ordered, anyShape...)
	sweep(t, "a.topk(3, 0).values", func(a T) T { values, _ := a.TopK(0, 3); return values }, wideFloats, dims{200, 2}, dims{3}, dims{4, 0})
	sweep(t, "a.argsort(descending=True, stable=True)[:5]", func(a T) T { _, at := a.TopK(0, 5); return at }, reals, dims{99})
	sweep(t, "a.unique()", T.Unique, append(dtypes{tensor.Bool}, integers...), anyShape...)
	sweep(t, "torch.searchsorted(a.flatten().sort().values, b)", func(a, b T) T { return a.Flatten().Sort(0).SearchSorted(b) }, reals, anyShape...)
	edges := floats(1, nan, -inf, 1, inf, nan, 0)
	compare(t, "a.argsort(stable=True)", func(a T) T { return a.ArgSort(0) }, edges)
	compare(t, "a.argsort(descending=True, stable=True)", func(a T) T { return a.ArgSortDescending(0) }, edges)
}

func TestScatteringAgreesWithPyTorch(t *testing.T) {
	for _, dtype := range numbers {
		for _, shapes := range [][2]dims{{{3, 3, 4}, {2, 7, 3}}, {{3, 3}, {0, 2}}, {{}, {}}} {
			axis := min(1, len(shapes[0]))
			x, at, values := sample(dtype, shapes[0]), tensor.RandInt(1+2*axis, shapes[1]...), sample(dtype, shapes[1])
			compare(t, fmt.Sprintf("a.gather(%d, b)", axis), func(a, b T) T { return a.Gather(axis, b) }, x, at)
			compare(t, fmt.Sprintf("a.scatter_add(%d, b, c)", axis), func(a, b, c T) T { return a.ScatterAdd(axis, b, c) }, x, at, values)
			compare(t, fmt.Sprintf("a.scatter(%d, b, 2)", axis), func(a, b T) T { return a.Scatter(axis, b, 2) }, x, at)
			// PyTorch gives a gradient to values that were overwritten.
			compareValues(t, fmt.Sprintf("a.scatter(%d, b, c)", axis), func(a, b, c T) T { return a.Scatter(axis, b, c) }, x, at, values)
		}
	}
	compare(t, "a.scatter(0, b, c)", func(a, b, c T) T { return a.Scatter(0, b, c) }, randn(6), tensor.Perm(4), randn(4))
	sweep(t, "a.index_add(-1, torch.tensor([1, 0, 1]), b)", func(a, b T) T { return a.IndexAdd(-1, tensor.Of([]int8{1, 0, -2}), b) }, numbers, dims{2, 3}, dims{0, 3})
	sweep(t, "a.masked_fill(b.real > 0, 1)", func(a, b T) T { return a.MaskedFill(b.Real().Greater(0), 1) }, everything, anyShape...)
	sweep(t, "a.masked_select(b.real > 0)", func(a, b T) T { return a.MaskedSelect(b.Real().Greater(0)) }, everything, anyShape...)
	compare(t, "a.masked_select(b)", T.MaskedSelect, randn(3, 1), tensor.Of([]bool{true, false, true}))
	sweep(t, "a.nonzero()", T.NonZero, everything, anyShape...)
	sweep(t, "F.one_hot(a.long() % 4, 5)", func(a T) T { return a.Mod(4).OneHot(5) }, integers, anyShape...)
	sweep(t, "(a % 4).flatten().bincount(minlength=5)", func(a T) T { return a.Mod(4).BinCount(5) }, integers, anyShape...)
}

func TestStrings(t *testing.T) {
	words := []string{"the", "", "quick", "\x00\xff", "the", strings.Repeat("z", 1000)}
	x := tensor.Of(words)
	expect := func(x T, want ...string) {
		t.Helper()
		if got := x.Strings(); !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	expect(tensor.Of([]string{}))
	for _, shape := range []dims{{6}, {1, 6}, {6, 1}, {3, 2}} {
		expect(tensor.Variable(x.Reshape(shape...)), words...)
	}
	expect(x.Sort(0), slices.Sorted(slices.Values(words))...)
	expect(x.Unique(), "", "\x00\xff", "quick", "the", words[5])
	expect(x.MaskedSelect(x.Equal("the")).Pad(0, 1, 0, "<").Tile(2), "<", "the", "the", "<", "the", "the")
	expect(x.Slice(0, 0, 2).Scatter(0, tensor.Of([]int{1}), "end").DiagEmbed(0).Tril(0), "the", "", "", "end")
	if got := x.Unique().SearchSorted(x).Ints(); !slices.Equal(got, []int{3, 0, 2, 1, 3, 4}) {
		t.Errorf("the words are numbered %v", got)
	}
}
