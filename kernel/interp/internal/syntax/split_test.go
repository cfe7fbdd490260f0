package syntax

import "testing"

func TestFunctionsAndMethodsAreToldFromLiterals(t *testing.T) {
	for text, want := range map[string]ItemKind{
		"func f() {}":                                Declaration,
		"func f[T any](x T) {}":                      Declaration,
		"func (p *Point) Move() {}":                  Declaration,
		"func (l List[E]) Map[R ~[]E](f func(E)) {}": Declaration,
		"func() {}()":                                Statement,
		"func(f func()) int { return 1 }(nil)":       Statement,
		"func() (int, error) { return 1, nil }()":    Statement,
		"func(x int) List[[]int] { return nil }(1)":  Statement,
		"func(x int) time.Duration { return 0 }(1)":  Statement,
		"func (p Point":                              Statement,
	} {
		if items := Split(text).Items; len(items) != 1 || items[0].Kind != want {
			t.Errorf("%s is split as %v, want one item of kind %d", text, items, want)
		}
	}
}
