package compiled

import "reflect"

// CopyMap stores every entry of src in dst.
func CopyMap(dst, src any) {
	to := reflect.ValueOf(dst)
	for key, value := range reflect.ValueOf(src).Seq2() {
		to.SetMapIndex(key, value)
	}
}

// EqualMaps reports whether two maps have the same entries.
func EqualMaps(a, b any) bool {
	x, y := reflect.ValueOf(a), reflect.ValueOf(b)
	if x.Len() != y.Len() {
		return false
	}
	for key, value := range x.Seq2() {
		if other := y.MapIndex(key); !other.IsValid() || !same(value, other) {
			return false
		}
	}
	return true
}
