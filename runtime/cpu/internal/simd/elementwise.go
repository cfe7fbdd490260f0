package simd

// Add sets dst to a + b.
func Add(dst, a, b []float32) { active.Load().add(dst, fit(a, dst), fit(b, dst)) }

// Sub sets dst to a - b.
func Sub(dst, a, b []float32) { active.Load().sub(dst, fit(a, dst), fit(b, dst)) }

// Mul sets dst to a * b.
func Mul(dst, a, b []float32) { active.Load().mul(dst, fit(a, dst), fit(b, dst)) }

// Div sets dst to a / b.
func Div(dst, a, b []float32) { active.Load().div(dst, fit(a, dst), fit(b, dst)) }

// Maximum sets dst to Go's max(a, b): NaN if either is, and +0 is above -0.
func Maximum(dst, a, b []float32) { active.Load().maximum(dst, fit(a, dst), fit(b, dst)) }

// Minimum sets dst to Go's min(a, b): NaN if either is, and -0 is below +0.
func Minimum(dst, a, b []float32) { active.Load().minimum(dst, fit(a, dst), fit(b, dst)) }

// SubScalar sets dst to x - s.
func SubScalar(dst, x []float32, s float32) { active.Load().subScalar(dst, fit(x, dst), s) }

// MulScalar sets dst to x * s.
func MulScalar(dst, x []float32, s float32) { active.Load().mulScalar(dst, fit(x, dst), s) }

// Axpy adds s * x to dst. The product may be left unrounded.
func Axpy(dst []float32, s float32, x []float32) { active.Load().axpy(dst, fit(x, dst), s) }

// Clip sets dst to x, raised to low or lowered to high, where low <= high.
func Clip(dst, x []float32, low, high float32) { active.Load().clip(dst, fit(x, dst), low, high) }

// Cube sets dst to x * x * x.
func Cube(dst, x []float32) { active.Load().cube(dst, fit(x, dst)) }

// Neg sets dst to -x.
func Neg(dst, x []float32) { active.Load().neg(dst, fit(x, dst)) }

// Abs sets dst to |x|.
func Abs(dst, x []float32) { active.Load().abs(dst, fit(x, dst)) }

// Sqrt sets dst to the square root of x.
func Sqrt(dst, x []float32) { active.Load().sqrt(dst, fit(x, dst)) }

// ReLU sets dst to 0 where x <= 0, and to x elsewhere, so NaN stays.
func ReLU(dst, x []float32) { active.Load().relu(dst, fit(x, dst)) }

// Exp sets dst to e to the power x.
func Exp(dst, x []float32) { active.Load().exp(dst, fit(x, dst)) }

// Log sets dst to the natural logarithm of x.
func Log(dst, x []float32) { active.Load().log(dst, fit(x, dst)) }

// Tanh sets dst to the hyperbolic tangent of x.
func Tanh(dst, x []float32) { active.Load().tanh(dst, fit(x, dst)) }

// Sigmoid sets dst to 1 / (1 + exp(-x)).
func Sigmoid(dst, x []float32) { active.Load().sigmoid(dst, fit(x, dst)) }

// GELU sets dst to x/2 * (1 + tanh(√(2/π) * (x + 0.044715x³))). At -Inf it
// gives the limit, zero.
func GELU(dst, x []float32) { active.Load().gelu(dst, fit(x, dst)) }

// ReLUGrad sets dst to 0 where x <= 0, and to grad elsewhere. x may be either
// the input or the output of ReLU.
func ReLUGrad(dst, grad, x []float32) { active.Load().reluGrad(dst, fit(grad, dst), fit(x, dst)) }

// GELUGrad sets dst to grad times the derivative of GELU at x.
func GELUGrad(dst, grad, x []float32) { active.Load().geluGrad(dst, fit(grad, dst), fit(x, dst)) }

// Fill sets every element of dst to s.
func Fill(dst []float32, s float32) { active.Load().fill(dst, s) }

// FromUint8 sets dst to the values of x, from 0 to 255.
func FromUint8(dst []float32, x []uint8) { active.Load().fromUint8(dst, fit(x, dst)) }
