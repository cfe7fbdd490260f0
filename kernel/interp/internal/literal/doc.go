// Package literal turns a large composite literal into data, and builds its value
// from that data at run time.
//
// Lowered like other code, each element of a literal would be a statement, for which
// go/ssa and yaegi keep about 18 KB. So before go/ssa sees it,
//
//	[][]float64{{1, 2}, {3, f()}, ...}
//
// is replaced by
//
//	*Build("the constants", []float64{f()}, (*[][]float64)(nil)).(*[][]float64)
//
// The string holds the shape and the constants. The slice holds the operands, which
// are the elements that must be computed, in their order. The nil pointers give the
// type of the literal, and then the types of the values that it puts in interfaces.
package literal

// Each value in the data starts with one of these bytes.
const (
	zeroValue    byte = iota
	operandValue      // the next of the operands
	// encodedValue is followed, as the type that is being filled requires, by
	//
	//	a number or a bool     a uvarint of its bits, or two for a complex number
	//	a string               its length and its bytes
	//	a pointer              the value that it points to
	//	an interface           the index of a type, and a value of that type
	//	a map                  a count, and so many keys and values
	//	a struct or an array   a count, and so many indices and values
	//	a slice                its length, and then as for an array
	encodedValue
)
