package tensor_test

import (
	"fmt"
	"testing"

	"github.com/gonabla/gonabla/runtime/tensor"
)

func TestLinearAlgebraAgreesWithPyTorch(t *testing.T) {
	double, squares := wideFloats[1:], []dims{{2, 4, 4}, {1, 1}, {0, 0}, {0, 2, 2}}
	const la, safe = "L = torch.linalg; ", "L = torch.linalg; a = a + 6 * torch.eye(a.shape[-1]); "
	firm := func(a T) T { return a.Add(tensor.Eye(a.Dim(-1)).Mul(6)) }
	sweep(t, safe+"L.solve(a, b)", func(a, b T) T { return firm(a).Solve(b) }, inexact, squares...)
	sweep(t, safe+"L.inv(a)", func(a T) T { return firm(a).Inverse() }, inexact, squares...)
	sweep(t, safe+"L.cholesky(a)", func(a T) T { return firm(a).Cholesky() }, wideFloats, squares...)
	sweep(t, safe+"a.logdet()", func(a T) T { return firm(a).LogDet() }, wideFloats, squares...)
	sweep(t, "a.det()", T.Det, wideFloats, squares...)
	sweep(t, "torch.mul(*a.slogdet())", func(a T) T { sign, size := a.SLogDet(); return sign.Mul(size) }, double, squares...)
	sweep(t, la+"L.eigvalsh(a)", func(a T) T { values, _ := a.Eigh(); return values }, double, squares...)
	sweep(t, la+"L.eigh(a)[1].abs()", func(a T) T { _, vectors := a.Eigh(); return vectors.Abs() }, double, squares...)
	sweep(t, la+"L.qr(a)[0]", func(a T) T { q, _ := a.QR(); return q }, double, matrices...)
	sweep(t, la+"L.qr(a)[1]", func(a T) T { _, r := a.QR(); return r }, double, matrices...)
	sweep(t, la+"L.svdvals(a)", func(a T) T { _, s, _ := a.SVD(); return s }, wideFloats, matrices...)
	sweep(t, la+"L.svd(a, False)[0].abs()", func(a T) T { u, _, _ := a.SVD(); return u.Abs() }, double, matrices...)
	sweep(t, la+"L.svd(a, False)[2].abs()", func(a T) T { _, _, vt := a.SVD(); return vt.Abs() }, double, matrices...)
	sweep(t, "a", func(a T) T { u, s, vt := a.SVD(); return u.MatMul(s.DiagEmbed(0)).MatMul(vt) }, double, dims{30, 4}, dims{4, 30})
	sweep(t, la+"L.pinv(a) @ b", T.LeastSquares, double, dims{2, 6, 3}, dims{3, 6})
	sweep(t, "a.diagonal(0, -2, -1).sum(-1)", T.Trace, numbers, matrices...)
	sweep(t, "a.dot(b)", T.Dot, numbers, dims{7}, dims{0})
	sweep(t, "a.outer(b)", T.Outer, everything, dims{3}, dims{0})
	sweep(t, la+"L.cross(a, b)", T.Cross, inexact, dims{4, 3}, dims{0, 3})
	sweep(t, "a.contiguous().kron(b.contiguous())", T.Kron, numbers, anyShape...)
	compare(t, "a.kron(b)", T.Kron, randn(2), randn(2, 3, 2))
	compare(t, la+"L.solve(a, b)", T.Solve, firm(randn(2, 3, 3)), randn(3))
	compare(t, la+"L.solve(a, b)", T.Solve, firm(randn(2, 1, 3, 3)), randn(4, 3, 2))
	compare(t, la+"L.inv(a)", T.Inverse, firm(randn(130, 130).Mul(0.1)))
}

func TestEinsumAgreesWithPyTorch(t *testing.T) {
	for spec, shapes := range map[string][]dims{
		"ij,jk->ik": {{2, 3}, {3, 4}}, "ba": {{2, 3}}, "ii": {{3, 3}}, "iji->ji": {{3, 2, 3}}, "iii->i": {{2, 2, 2}}, "ij->": {{2, 3}},
		"i,j": {{2}, {3}}, "aB,c": {{2, 3}, {1}}, ",->": {{}, {}}, "": {{}}, "ij,ij->i": {{2, 0}, {2, 0}}, "i j, i j -> j": {{1, 3}, {4, 1}},
		"...ij,...jk": {{5, 1, 2, 3}, {4, 3, 2}}, "i...i->...": {{2, 3, 4, 2}}, "...a->a": {{2, 3, 4}}, "b...,b->b...": {{2}, {2}},
		"bhqd,bhkd->bhqk": {{2, 2, 3, 4}, {2, 2, 5, 4}}, "ab,cd,bc,d,e->a": {{2, 3}, {4, 2}, {3, 4}, {2}, {2}}, "i,i,i": {{3}, {3}, {3}},
	} {
		for _, dtype := range append(dtypes{tensor.Int64}, inexact...) {
			var inputs []T
			for _, shape := range shapes {
				inputs = append(inputs, sample(dtype, shape))
			}
			compare(t, fmt.Sprintf("torch.einsum(%q, *inputs)", spec), func(xs ...T) T { return tensor.Einsum(spec, xs...) }, inputs...)
		}
	}
}

func TestFourierAgreesWithPyTorch(t *testing.T) {
	lengths := []dims{{1, 2}, {2, 3}, {7, 2}, {12, 1}, {64, 2}, {37, 2}, {202, 1}}
	sweep(t, "torch.fft.fft(a, dim=0)", func(a T) T { return a.FFT(0) }, inexact, lengths...)
	sweep(t, "torch.fft.ifftn(a)", func(a T) T { return a.IFFT() }, inexact, lengths...)
	sweep(t, "torch.fft.fft2(a)", func(a T) T { return a.FFT(-2, -1) }, integers, dims{2, 3, 4})
	sweep(t, "torch.fft.rfft(a, dim=0)", func(a T) T { return a.RFFT(0) }, wideFloats, lengths...)
	sweep(t, "torch.fft.irfft(a, 2 * len(a) - 1, 0)", func(a T) T { return a.IRFFT(0, 2*a.Dim(0)-1) }, inexact, lengths...)
	sweep(t, "torch.fft.irfft(a, dim=0)", func(a T) T { return a.IRFFT(0, 2*a.Dim(0)-2) }, inexact, lengths[1:]...)
	sweep(t, "torch.fft.fftshift(a)", func(a T) T { return a.FFTShift() }, inexact, matrices...)
	sweep(t, "torch.fft.ifftshift(a, 0)", func(a T) T { return a.IFFTShift(0) }, inexact, matrices...)
	sweep(t, "a", func(a T) T { return a.RFFT(0).IRFFT(0, a.Dim(0)) }, wideFloats, matrices...)
}
