package interp

import (
	"strings"
	"testing"
)

const shapes = `package shapes

const Sides = 4

var Unit = "cm"

type Shape interface{ Area() int }

type Square struct{ Side int }

func (s Square) Area() int { return s.Side * s.Side }

type Box[T any] struct{ Item T }

func (b Box[T]) Label() string { return "old box" }

func Describe(s Shape) int { return s.Area() }

func Pick[T any](a, b T) T { return a }
`

// withShapes starts a notebook that has imported app/shapes, and app/wrap, which imports that.
func withShapes(t *testing.T) *notebook {
	t.Helper()
	n := inFolder(t, "-- go.mod --\nmodule app\ngo 1.22\n-- shapes/shapes.go --\n"+shapes+`-- wrap/wrap.go --
package wrap
import "app/shapes"
type Tile struct{ shapes.Square }
func Unit() string { return shapes.Unit }
`)
	n.run("import (\n\"app/shapes\"\n\"app/wrap\"\n)")
	return n
}

// edit writes the first text of package shapes, with replacements.
func (n *notebook) edit(oldAndNew ...string) {
	writeFiles(n, "-- shapes/shapes.go --\n"+strings.NewReplacer(oldAndNew...).Replace(shapes))
}

func TestReloadReachesOlderValuesAndCode(t *testing.T) {
	n := withShapes(t)
	n.run(`type mine int
		type holder struct{ square shapes.Square }
		square, tile := shapes.Square{3}, wrap.Tile{shapes.Square{2}}
		held, boxed, area := holder{square}, shapes.Shape(square), square.Area
		ints, own := shapes.Box[int]{1}, shapes.Box[mine]{1}
		labels := []interface{ Label() string }{ints, own}
		func unit() string { return shapes.Unit }
		func pick[T any](a, b T) T { return shapes.Pick(a, b) }
		func label() string { return own.Label() }
		literal := func(s shapes.Square) int { return shapes.Describe(s) + shapes.Sides }
		func all() string {
			return fmt.Sprint(square.Area(), tile.Area(), shapes.Describe(held.square), boxed.Area(), area(), literal(square), pick(1, 2),
				[]string{unit(), wrap.Unit(), ints.Label(), label(), labels[0].Label(), labels[1].Label()})
		}`)
	n.expect("all()", "9 4 9 9 9 13 1 [cm cm old box old box old box old box]")
	n.notes("%reload", "no imported package has changed")

	n.edit("s.Side * s.Side", "-s.Side", `"cm"`, `"mm"`, "old box", "new box", "return a", "return b", "= 4", "= 40")
	n.notes("%reload", "reloaded app/shapes, app/wrap")
	n.expect("all()", "-3 -2 -3 -3 -3 37 2 [mm mm new box new box new box new box]")
	n.expect("boxed.(shapes.Square) == holder{shapes.Square{3}}.square", "true")

	// Running an import again does the same, and a new method reaches values in interfaces.
	n.edit("func Describe", "func (Square) String() string { return \"a square\" }\nfunc Describe")
	n.expect("import \"app/shapes\"\nall()", "9 4 9 9 9 13 1 [cm cm old box old box old box old box]")
	n.expect("fmt.Sprint(boxed, any(tile).(fmt.Stringer))", "a square a square")
	n.expect("type holder struct{ square shapes.Square }\nheld == holder{square}", "true")
}

func TestReloadOfAChangedTypeLeavesOldValuesOld(t *testing.T) {
	n := withShapes(t)
	n.run(`type row [shapes.Sides]int
		type holder struct{ square shapes.Square }
		func side(s shapes.Square) any { return s.Side }`)
	n.run("square, held := shapes.Square{3}, holder{shapes.Square{5}}")
	n.edit("Side int", "Name string; Side float64", "return s.Side * s.Side", "return len(s.Name)", "= 4", "= 6")
	n.run("%reload")
	n.expect("fmt.Sprint(square, square.Area(), held, len(row{}))", "{3} 9 {{5}} 6")
	n.expect(`fmt.Sprint(side(holder{shapes.Square{"a", 0.5}}.square))`, "0.5")
	n.refuses("side(square)", "square was made before a reload changed shapes.Square, so run cell 3 again")
	n.expect("_, ok := any(square).(shapes.Square); ok", "false")
}

func TestReloadThatRemovesSomethingSaysSo(t *testing.T) {
	n := withShapes(t)
	n.run("boxed := shapes.Shape(shapes.Square{3})\nfunc unit() string { return shapes.Unit }")
	n.edit(`var Unit = "cm"`, `var Unit = 1`, "func (s Square) Area() int", "func (s Square) Size() int")
	n.refuses("%reload", "wrap.go, line 4: cannot use shapes.Unit")
	n.expect("fmt.Sprint(unit(), boxed.Area())", "cm9")

	writeFiles(t, "-- wrap/wrap.go --\npackage wrap\n")
	n.run("%reload")
	n.refuses("unit()", "unit (from cell 2) does not compile, since app/shapes was reloaded")
	n.refuses("boxed.Area()", "Area is gone")
}

func TestAFailedInitialiserCanBeMended(t *testing.T) {
	n := withShapes(t)
	n.run("square := shapes.Square{3}")
	n.edit("func Describe", "func init() { panic(\"no\") }\nfunc Describe")
	n.refuses("%reload", "no (while app/shapes was initialised)")
	n.refuses("shapes.Unit", "the initialisation of app/shapes did not finish")
	n.refuses("square.Area()", "the initialisation of app/shapes did not finish")
	n.refuses("wrap.Unit()", "app/wrap is not initialised")
	n.edit(`"cm"`, `"km"`)
	n.expect("%reload\nfmt.Sprint(wrap.Unit(), shapes.Describe(square))", "km9")
}
