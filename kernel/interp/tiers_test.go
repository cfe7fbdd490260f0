package interp

import (
	"fmt"
	"os"
	"strings"
	"testing"
)

// inEachTier calls f with each tier forced, and with none. If GONABLA_TIER is set, it uses only that.
func inEachTier(t *testing.T, f func(tier string)) {
	t.Helper()
	const variable = "GONABLA_TIER"
	if forced := os.Getenv(variable); forced != "" {
		f(forced)
		return
	}
	for _, tier := range []string{"yaegi", "fast", "mixed", ""} {
		t.Setenv(variable, tier)
		f(tier)
	}
}

func TestTracebacksAreTheSameInEachTier(t *testing.T) {
	const want = `Panic: runtime error: index out of range [3] with length 1
  at cell 1, line 5, in row.at
  at cell 1, line 9, in down
  at cell 1, line 11, in down (3 calls)
  at cell 2, line 3, in func1
  at cell 2, line 2`
	inEachTier(t, func(tier string) {
		n := newNotebook(t)
		n.run(`type row []int
type table interface{ at(int) int }
func (r row) at(i int) int {
	return 1 +
		r[i]
}
func down(t table, depth, i int) int {
	if depth == 0 {
		return t.at(i)
	}
	return down(t, depth-1, i)
}
for range 10 { down(row{1}, 1, 0) }`)
		var got []string
		for line := range strings.Lines(n.try("\nsort.Slice([]int{1, 2}, func(i, j int) bool {\n return down(row{1}, 3, 3) > 0 })").report) {
			if !strings.Contains(line, " | ") {
				got = append(got, strings.TrimSuffix(line, "\n"))
			}
		}
		if report := strings.Join(got, "\n"); report != want {
			t.Errorf("in tier %q:\n%s", tier, report)
		}
	})
}

func TestAPanicThatALibraryRecoversLeavesNoTrace(t *testing.T) {
	inEachTier(t, func(tier string) {
		n := newNotebook(t)
		n.run("func fail(depth int) { if depth == 0 { tensor.Ones(2).Add(tensor.Ones(3)) }; fail(depth-1) }")
		report := n.try("for range 10 {\n_ = tensor.Try(func() { fail(3) })\n}\npanic(`later`)").report
		if !strings.Contains(report, "cell 2, line 4") || strings.Contains(report, "fail") {
			t.Errorf("in tier %q:\n%s", tier, report)
		}
	})
}

func TestAHotFunctionFollowsARedefinition(t *testing.T) {
	inEachTier(t, func(string) {
		n := newNotebook(t)
		n.run(`type unit float64
func (u unit) size() float64 { return float64(u) }
func scale() float64 { return 1 }
var boxed interface{ size() float64 } = unit(2)
func total() (sum float64) { for range 10 { sum += scale() * boxed.size() }; return sum }`)
		for _, change := range [][2]string{
			{"", "20"},
			{"func scale() float64 { return 2 }", "40"},
			{"func (u unit) size() float64 { defer func() {}(); return -float64(u) }", "-40"},
			{"scale := func() float64 { return 3 }", "-60"},
			{"scale = math.NaN", "NaN"},
			{"func scale() float64 { return 4 }", "-80"},
		} {
			n.run(change[0])
			n.expect("total()", change[1])
		}
	})
}

func TestAFrameKeepsNothingOnceItsCallHasReturned(t *testing.T) {
	t.Setenv("GONABLA_TIER", "fast")
	newNotebook(t).expect(`
type holder struct { x *tensor.Tensor; rest [40]any }
func pass(x *tensor.Tensor, list []any) *tensor.Tensor { return x }
func passLarge(h holder) holder { return h }
kept := 0
for range 10 {
	x := tensor.Ones(4)
	pointer := weak.Make(passLarge(holder{x: pass(x, []any{x})}).x)
	runtime.GC()
	if pointer.Value() != nil { kept++ }
}
kept`, "0")
}

// A map that cells fill must be the same map to compiled code, which hashes its keys by their type.
func TestMapsAgreeWithCompiledCode(t *testing.T) {
	inEachTier(t, func(string) {
		n := newNotebook(t)
		n.run(`type id int; type name string; type point struct{ x, y int }; type padded struct{ a int8; b int64 }; type blank struct{ a, _ int }`)
		for _, key := range []string{"i", "id(i)", "int32(i)", "name(fmt.Sprint(i))", "point{i, -i}", "padded{int8(i), 1}", "blank{a: i}", "float64(i)", "any(point{i, 0})", "[2]uint8{uint8(i)}"} {
			n.expect(fmt.Sprintf(`
func count[K comparable](key func(int) K) (found int) {
	m, large := map[K]int{}, map[K][20]int{}
	for i := range 200 { m[key(i%%100)]++; large[key(i%%100)] = [20]int{19: 1} }
	for i := range 100 {
		k := reflect.ValueOf(key(i))
		found += int(reflect.ValueOf(m).MapIndex(k).Int() + reflect.ValueOf(large).MapIndex(k).Index(19).Int())
	}
	return found + len(m)
}
func keys[K any](sample K, f func(int) any) func(int) K { return func(i int) K { return f(i).(K) } }
func run() int { i := 0; return count(keys(%[1]s, func(i int) any { return %[1]s })) }
run()`, key), "400")
		}
	})
}

func TestAnUnknownTierIsRefused(t *testing.T) {
	t.Setenv("GONABLA_TIER", "quick")
	if report := newNotebook(t).try("1 + 1").report; !strings.Contains(report, "yaegi, fast, mixed") {
		t.Error("got", report)
	}
}
