package cpu

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/status"
	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/lapack"
	"gonum.org/v1/gonum/lapack/lapack64"
)

func init() {
	register("Solve", eachMatrix(solveMatrix))
	register("Det", eachMatrix(determinant))
	register("Cofactors", eachMatrix(cofactors))
	register("Cholesky", eachMatrix(cholesky))
	register("Eigh", eachMatrix(symmetricEigen))
	register("QR", eachMatrix(orthogonalTriangular))
	register("SVD", eachMatrix(singularValues))
}

type matrix = blas64.General

// A matrixRoutine takes one matrix of each input, which it may overwrite, and
// returns the elements of each output.
type matrixRoutine func(in ...matrix) ([][]float64, error)

func newMatrix(rows, columns int) matrix {
	return matrix{Rows: rows, Cols: columns, Stride: max(1, columns), Data: make([]float64, rows*columns)}
}

// needHeap fails the kernel if its working space would not fit on the Go heap.
func needHeap(bytes int) {
	if err := reserveHeap(bytes); err != nil {
		fail(status.ResourceExhausted, "%v", err)
	}
}

// eachMatrix makes a kernel of a routine, which works in double precision.
func eachMatrix(routine matrixRoutine) kernel {
	return func(j *job) {
		if !slices.ContainsFunc(j.Out, func(v backend.View) bool { return v.Shape.Size() > 0 }) {
			return
		}
		split := len(j.In[0].Shape) - 2
		count, size := j.In[0].Shape[:split].Size(), 0
		var ins, outs [][]float64
		for i, v := range j.In {
			ins, size = append(ins, input[float64](j, i)), size+v.Shape[split:].Size()
		}
		for i := range j.Out {
			outs = append(outs, output[float64](j, i))
		}
		needHeap(32 * size)
		parallel(j.Cancel, count, 16*size, func(from, to int) {
			for index := from; index < to; index++ {
				var copies []matrix
				for i, v := range j.In {
					m := newMatrix(v.Shape[split], v.Shape[split+1])
					copy(m.Data, ins[i][index*len(m.Data):])
					copies = append(copies, m)
				}
				results, err := j.abandonable(size, routine, copies)
				if err != nil {
					fail(status.InvalidArgument, "matrix %d of shape %v %v", index, j.In[0].Shape, err)
				}
				for i, result := range results {
					copy(outs[i][index*len(result):], result)
				}
			}
		})
	}
}

// abandonable calls a routine, which cannot be cancelled. A long one runs on another goroutine,
// on its own copies, so that an interrupt need not wait for it.
func (j *job) abandonable(size int, routine matrixRoutine, in []matrix) (results [][]float64, err error) {
	run := func() {
		defer func() {
			if fault := recover(); fault != nil { // gonum panics on some extreme values
				err = fmt.Errorf("could not be factorised: %v", fault)
			}
		}()
		results, err = routine(in...)
	}
	if size < 1<<14 {
		run()
		return results, err
	}
	done, ticks := make(chan struct{}), time.Tick(10*time.Millisecond)
	go func() { run(); close(done) }()
	for {
		select {
		case <-done:
			return results, err
		case <-ticks:
			poll(j.Cancel)
		}
	}
}

func solveMatrix(in ...matrix) ([][]float64, error) {
	a, b, pivots := in[0], in[1], make([]int, in[0].Rows)
	if !lapack64.Getrf(a, pivots) {
		return nil, errors.New("is singular")
	}
	lapack64.Getrs(blas.NoTrans, a, b, pivots)
	return [][]float64{b.Data}, nil
}

func determinant(in ...matrix) ([][]float64, error) {
	det, logarithm, direction, _ := factorLU(in[0])
	return [][]float64{{det}, {direction}, {logarithm}}, nil
}

// factorLU factorises a in place. The product keeps its exponent apart, so that
// only a determinant that is itself out of range overflows.
func factorLU(a matrix) (det, logarithm, direction float64, pivots []int) {
	pivots = make([]int, a.Rows)
	lapack64.Getrf(a, pivots)
	fraction, exponent := 1.0, 0
	for i, pivot := range pivots {
		d := a.Data[i*a.Stride+i]
		if pivot != i {
			d = -d
		}
		part, shift := math.Frexp(d)
		product, carry := math.Frexp(fraction * part)
		fraction, exponent, logarithm = product, exponent+shift+carry, logarithm+log(math.Abs(d))
	}
	if fraction == 0 {
		fraction = 0 // not -0
	}
	return math.Ldexp(fraction, exponent), logarithm, sign(fraction), pivots
}

func cloned(a matrix) matrix {
	a.Data = slices.Clone(a.Data)
	return a
}

func cofactors(in ...matrix) ([][]float64, error) {
	n, lu := in[0].Rows, cloned(in[0])
	result := newMatrix(n, n)
	if det, _, _, pivots := factorLU(lu); det != 0 && !math.IsInf(det, 0) || !allFinite(in[0]) {
		for i := range n {
			result.Data[i*n+i] = det
		}
		lapack64.Getrs(blas.Trans, lu, result, pivots)
		return [][]float64{result.Data}, nil
	}
	// With no inverse to use, each singular value gives way to the product of the others.
	parts, err := singularValues(in[0])
	if err != nil {
		return nil, err
	}
	u, values, vt := result, parts[1], result
	u.Data, vt.Data = parts[0], parts[2]
	_, _, left, _ := factorLU(cloned(u))
	_, _, right, _ := factorLU(cloned(vt))
	for i := range n {
		scale(vt.Data[i*n:][:n], product(values[:i])*product(values[i+1:]))
	}
	blas64.Gemm(blas.NoTrans, blas.NoTrans, left*right, u, vt, 0, result)
	return [][]float64{result.Data}, nil
}

// symmetricPart leaves the mean of a and its transpose in its lower triangle, and 0 above.
func symmetricPart(a matrix) blas64.Symmetric {
	n := a.Rows
	for i := range n {
		for k := range i {
			a.Data[i*n+k], a.Data[k*n+i] = a.Data[i*n+k]/2+a.Data[k*n+i]/2, 0
		}
	}
	return blas64.Symmetric{Uplo: blas.Lower, N: n, Stride: n, Data: a.Data}
}

func cholesky(in ...matrix) ([][]float64, error) {
	if _, ok := lapack64.Potrf(symmetricPart(in[0])); !ok {
		return nil, errors.New("is not positive definite")
	}
	return [][]float64{in[0].Data}, nil
}

// withWorkspace calls a LAPACK routine twice: to ask how much room it wants, and with that room.
func withWorkspace(call func(work []float64, size int)) {
	wanted := []float64{0}
	call(wanted, -1)
	call(make([]float64, int(wanted[0])), int(wanted[0]))
}

func allFinite(a matrix) bool {
	return !slices.ContainsFunc(a.Data, func(x float64) bool { return math.IsNaN(x) || math.IsInf(x, 0) })
}

// iterate runs a routine that converges only on finite values.
func iterate(a matrix, call func(work []float64, size int) bool) (err error) {
	if !allFinite(a) {
		return errors.New("holds NaN or an infinity")
	}
	withWorkspace(func(work []float64, size int) {
		if !call(work, size) && size > 0 {
			err = errors.New("did not converge")
		}
	})
	return err
}

// orient negates the columns whose largest element is negative, and reports each.
func orient(a matrix, negated func(column int)) {
	for k := range a.Cols {
		column := blas64.Vector{N: a.Rows, Inc: a.Stride, Data: a.Data[k:]}
		if column.Data[blas64.Iamax(column)*a.Stride] < 0 {
			blas64.Scal(-1, column)
			negated(k)
		}
	}
}

func symmetricEigen(in ...matrix) ([][]float64, error) {
	a, values := symmetricPart(in[0]), make([]float64, in[0].Rows)
	err := iterate(in[0], func(work []float64, size int) bool { return lapack64.Syev(lapack.EVCompute, a, values, work, size) })
	if err != nil {
		return nil, err
	}
	orient(in[0], func(int) {})
	return [][]float64{values, a.Data}, nil
}

func singularValues(in ...matrix) ([][]float64, error) {
	a, k := in[0], min(in[0].Rows, in[0].Cols)
	u, values, vt := newMatrix(a.Rows, k), make([]float64, k), newMatrix(k, a.Cols)
	err := iterate(a, func(work []float64, size int) bool {
		return lapack64.Gesvd(lapack.SVDStore, lapack.SVDStore, a, u, vt, values, work, size)
	})
	if err != nil {
		return nil, err
	}
	orient(u, func(row int) { scale(vt.Data[row*a.Cols:][:a.Cols], -1) })
	return [][]float64{u.Data, values, vt.Data}, nil
}

func orthogonalTriangular(in ...matrix) ([][]float64, error) {
	a, k := in[0], min(in[0].Rows, in[0].Cols)
	q, r, reflectors := newMatrix(a.Rows, k), newMatrix(k, a.Cols), make([]float64, k)
	withWorkspace(func(work []float64, size int) { lapack64.Geqrf(a, reflectors, work, size) })
	for i := range a.Rows {
		row := a.Data[i*a.Cols:][:a.Cols]
		copy(q.Data[i*k:][:k], row)
		if i < k {
			copy(r.Data[i*a.Cols+i:], row[i:])
		}
	}
	withWorkspace(func(work []float64, size int) { lapack64.Orgqr(q, reflectors, work, size) })
	return [][]float64{q.Data, r.Data}, nil
}
