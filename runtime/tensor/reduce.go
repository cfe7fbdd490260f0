package tensor

// Sum adds the elements along the axes, or all of them. Integers and Bool give Int64.
func (x *Tensor) Sum(axes ...int) *Tensor { return x.reduce("Sum", axes, false) }

// SumKeep is Sum, keeping the axes with length 1.
func (x *Tensor) SumKeep(axes ...int) *Tensor { return x.reduce("Sum", axes, true) }

// Mean averages along the axes, or over all elements. Integers and Bool give Float32.
func (x *Tensor) Mean(axes ...int) *Tensor { return x.mean("Mean", axes, false) }

// MeanKeep is Mean, keeping the axes with length 1.
func (x *Tensor) MeanKeep(axes ...int) *Tensor { return x.mean("Mean", axes, true) }

// Prod multiplies the elements along the axes, or all of them. Integers and Bool give Int64.
func (x *Tensor) Prod(axes ...int) *Tensor { return x.reduce("Prod", axes, false) }

// ProdKeep is Prod, keeping the axes with length 1.
func (x *Tensor) ProdKeep(axes ...int) *Tensor { return x.reduce("Prod", axes, true) }

// Max returns the greatest along the axes, or of all. Ties share the gradient evenly.
// It and Min also take strings that are times, such as "2024-01-31", and skip "" among them.
func (x *Tensor) Max(axes ...int) *Tensor { return x.extreme("Max", axes, false) }

// MaxKeep is Max, keeping the axes with length 1.
func (x *Tensor) MaxKeep(axes ...int) *Tensor { return x.extreme("Max", axes, true) }

// Min returns the least along the axes, or of all. Ties share the gradient evenly.
func (x *Tensor) Min(axes ...int) *Tensor { return x.extreme("Min", axes, false) }

// MinKeep is Min, keeping the axes with length 1.
func (x *Tensor) MinKeep(axes ...int) *Tensor { return x.extreme("Min", axes, true) }

// Var returns the variance along the axes, or of all elements. It divides by n, as NumPy does.
func (x *Tensor) Var(axes ...int) *Tensor { return x.variance("Var", axes, false) }

// VarKeep is Var, keeping the axes with length 1.
func (x *Tensor) VarKeep(axes ...int) *Tensor { return x.variance("Var", axes, true) }

// Std returns the square root of Var. Its gradient is 0 where all the elements are equal.
func (x *Tensor) Std(axes ...int) *Tensor { return x.deviation("Std", axes, false) }

// StdKeep is Std, keeping the axes with length 1.
func (x *Tensor) StdKeep(axes ...int) *Tensor { return x.deviation("Std", axes, true) }

// L2Norm returns the Euclidean length along the axes, or of all elements. Its gradient at 0 is 0.
func (x *Tensor) L2Norm(axes ...int) *Tensor { return x.l2Norm("L2Norm", axes, false) }

// L2NormKeep is L2Norm, keeping the axes with length 1.
func (x *Tensor) L2NormKeep(axes ...int) *Tensor { return x.l2Norm("L2Norm", axes, true) }

// LogSumExp returns Log(Sum(Exp(x))) along the axes, or over all elements, without overflow.
func (x *Tensor) LogSumExp(axes ...int) *Tensor { return x.logSumExp("LogSumExp", axes, false) }

// LogSumExpKeep is LogSumExp, keeping the axes with length 1.
func (x *Tensor) LogSumExpKeep(axes ...int) *Tensor { return x.logSumExp("LogSumExp", axes, true) }

// Any reports whether any element along the axes, or at all, is true or not 0.
func (x *Tensor) Any(axes ...int) *Tensor { return x.any("Any", axes, false) }

// AnyKeep is Any, keeping the axes with length 1.
func (x *Tensor) AnyKeep(axes ...int) *Tensor { return x.any("Any", axes, true) }

// All reports whether every element along the axes, or at all, is true or not 0.
func (x *Tensor) All(axes ...int) *Tensor { return x.all("All", axes, false) }

// AllKeep is All, keeping the axes with length 1.
func (x *Tensor) AllKeep(axes ...int) *Tensor { return x.all("All", axes, true) }

// ArgMax returns the index of the first greatest element along an axis, or of the first NaN.
func (x *Tensor) ArgMax(axis int) *Tensor { return x.argExtreme("ArgMax", axis) }

// ArgMin returns the index of the first least element along an axis, or of the first NaN.
func (x *Tensor) ArgMin(axis int) *Tensor { return x.argExtreme("ArgMin", axis) }

// CumSum returns the running sum along an axis.
func (x *Tensor) CumSum(axis int) *Tensor { return x.along("CumSum", axis) }

// CumProd returns the running product along an axis.
func (x *Tensor) CumProd(axis int) *Tensor { return x.along("CumProd", axis) }

// Softmax returns Exp(x) over its sum along an axis, without overflow.
func (x *Tensor) Softmax(axis int) *Tensor { return x.floating("Softmax").along("Softmax", axis) }

// LogSoftmax returns the logarithm of Softmax, without overflow.
func (x *Tensor) LogSoftmax(axis int) *Tensor {
	return x.floating("LogSoftmax").along("LogSoftmax", axis)
}
