package tensor

func (x *Tensor) compare(op string, y Operand) *Tensor {
	if x.inner(op).Spec().DType == String {
		if result := compareTimes(op, x, y); result != nil {
			return result
		}
	}
	return elementwise(op, x, y)
}

// Equal returns where x == y, as Bool. In it and its kin, strings that are all times, such as "2024-01-31 08:30",
// compare as times, also with a time.Time. Among them "" is missing, and is neither less nor greater than any.
func (x *Tensor) Equal(y Operand) *Tensor { return x.compare("Equal", y) }

// NotEqual returns where x != y, as Bool.
func (x *Tensor) NotEqual(y Operand) *Tensor { return x.compare("NotEqual", y) }

// Less returns where x < y, as Bool.
func (x *Tensor) Less(y Operand) *Tensor { return x.compare("Less", y) }

// LessEqual returns where x <= y, as Bool.
func (x *Tensor) LessEqual(y Operand) *Tensor { return x.compare("LessEqual", y) }

// Greater returns where x > y, as Bool.
func (x *Tensor) Greater(y Operand) *Tensor { return x.compare("Greater", y) }

// GreaterEqual returns where x >= y, as Bool.
func (x *Tensor) GreaterEqual(y Operand) *Tensor { return x.compare("GreaterEqual", y) }

// And returns where x and y are both true, or not 0.
func (x *Tensor) And(y Operand) *Tensor { return elementwise("And", x, y) }

// Or returns where x or y is true, or not 0.
func (x *Tensor) Or(y Operand) *Tensor { return elementwise("Or", x, y) }

// Not returns where x is false, or 0.
func (x *Tensor) Not() *Tensor { return elementwise("Not", x) }

// IsNaN returns where x is NaN.
func (x *Tensor) IsNaN() *Tensor { return elementwise("IsNaN", x) }

// IsInf returns where x is infinite.
func (x *Tensor) IsInf() *Tensor { return elementwise("IsInf", x) }

// IsFinite returns where x is neither infinite nor NaN.
func (x *Tensor) IsFinite() *Tensor { return elementwise("IsFinite", x) }

// Xor returns where just one of x and y is true, or not 0.
func (x *Tensor) Xor(y Operand) *Tensor {
	return compose("Xor", func() *Tensor { return x.Or(y).And(x.And(y).Not()) })
}

// Where returns a where cond is true, and b elsewhere. The side that is not chosen
// gets a gradient of 0, and 0 times NaN is NaN: to keep Sqrt or Log away from bad
// values, mask their input too.
func Where(cond *Tensor, a, b Operand) *Tensor { return elementwise("Where", cond, a, b) }
