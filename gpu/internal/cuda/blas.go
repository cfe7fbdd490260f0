package cuda

import (
	"unsafe"

	"github.com/gonabla/gonabla/internal/base/ints"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/status"
)

type blasFunctions struct {
	property     function `c:"cublasGetProperty,2"`
	statusString function `c:"cublasGetStatusString,1"`
	create       function `c:"cublasCreate_v2,1"`
	setStream    function `c:"cublasSetStream_v2,2"`
	setMathMode  function `c:"cublasSetMathMode,2"`
	setWorkspace function `c:"cublasSetWorkspace_v2,3"`
	gemm         function `c:"cublasGemmEx,19"`
	gemmBatched  function `c:"cublasGemmStridedBatchedEx,23"`
}

// The test of the headers lists each of these with NVIDIA's name for it.
const (
	propertyMajor = 0
	propertyMinor = 1

	blasAllocFailed = 3

	plain      = 0
	transposed = 1

	mathFullReductions = 16
	defaultAlgorithm   = -1

	computeFloat32 = 68
	computeFloat64 = 70
	computeTF32    = 77
)

var dataTypes = [...]uintptr{
	backend.Float32: 0, backend.Float64: 1, backend.Float16: 2, backend.Complex64: 4, backend.Complex128: 5, backend.BFloat16: 14,
}

// BLAS is cuBLAS.
type BLAS struct {
	Library
	c blasFunctions
}

// LoadBLAS finds a cuBLAS whose major version is at most the one given.
func LoadBLAS(folders []string, major int) (*BLAS, error) {
	b := new(BLAS)
	b.explain = func(result int32) (status.Code, string) {
		text := goString(b.c.statusString.raw(uintptr(result)))
		if result == blasAllocFailed {
			return status.ResourceExhausted, text
		}
		return status.Internal, text
	}
	files := versioned(major, file{"libcublas.so.%d", "libcublasLt.so.%d"}, file{"cublas64_%d.dll", "cublasLt64_%d.dll"})
	return b, search(folders, files, func(path string) {
		b.bind(path, &b.c)
		var major, minor int32
		b.c.property.call(propertyMajor, uintptr(unsafe.Pointer(&major)))
		b.c.property.call(propertyMinor, uintptr(unsafe.Pointer(&minor)))
		b.Major, b.Minor = int(major), int(minor)
	})
}

// A Multiplier is a cuBLAS handle. It queues matrix products on a stream, between that stream's Enter and Leave.
type Multiplier struct {
	c      *blasFunctions
	handle uintptr
	*factors
	call [23]uintptr // the arguments, which would otherwise be allocated for each product
}

// factors are 0 and 1, each with an imaginary part. cuBLAS takes complex ones to be
// aligned to their size, which they are in an allocation of 64 bytes.
type factors struct {
	doubles [2][2]float64
	singles [2][2]float32
	_       [16]byte
}

// NewMultiplier returns a multiplier that sums 16-bit products in float32 throughout.
func (b *BLAS) NewMultiplier(s *Stream) *Multiplier {
	m := &Multiplier{c: &b.c, factors: &factors{singles: [2][2]float32{1: {1}}, doubles: [2][2]float64{1: {1}}}}
	b.c.create.call(uintptr(unsafe.Pointer(&m.handle)))
	b.c.setStream.call(m.handle, s.handle)
	b.c.setMathMode.call(m.handle, mathFullReductions)
	return m
}

// Matrices is a batch of row-major matrices, or of their transposes.
type Matrices struct {
	Address Address
	DType   backend.DType
	// Leading is the step between the stored rows, and Stride that between matrices, in elements.
	Leading, Stride int
	Transposed      bool
}

// T returns the transposes.
func (m Matrices) T() Matrices {
	m.Transposed = !m.Transposed
	return m
}

// From returns the matrices from one of the batch on, each from one of its rows on.
func (m Matrices) From(matrix, row int) Matrices {
	if !m.Transposed {
		row *= m.Leading
	}
	m.Address = Address(m.at(matrix)) + Address(row*m.DType.Size())
	return m
}

// A Product is C = A·B, or C += A·B, for each of a batch. All its lengths are
// positive and within 32 bits. C is not transposed, and has the dtype of A and B, or that widened.
type Product struct {
	C, A, B                     Matrices
	Batch, Rows, Columns, Depth int
	Accumulate, TF32            bool
}

// Multiply queues a product.
func (m *Multiplier) Multiply(p Product) {
	kept := ints.OneIf(p.Accumulate)
	compute, alpha, beta := uintptr(computeFloat32), unsafe.Pointer(&m.singles[1]), unsafe.Pointer(&m.singles[kept])
	if p.A.DType.Real() == backend.Float64 {
		compute, alpha, beta = computeFloat64, unsafe.Pointer(&m.doubles[1]), unsafe.Pointer(&m.doubles[kept])
	} else if p.TF32 && p.A.DType == backend.Float32 {
		compute = computeTF32
	}
	const batchAtMost = 1<<16 - 1 // a batch may become a grid's third axis
	algorithm := defaultAlgorithm
	// To cuBLAS, which is column-major, each matrix is its transpose, so it is asked for Cᵀ = Bᵀ·Aᵀ.
	if p.Batch == 1 {
		m.c.gemm.call(append(m.call[:0],
			m.handle, p.B.operation(), p.A.operation(), uintptr(p.Columns), uintptr(p.Rows), uintptr(p.Depth), uintptr(alpha),
			p.B.at(0), dataTypes[p.B.DType], uintptr(p.B.Leading),
			p.A.at(0), dataTypes[p.A.DType], uintptr(p.A.Leading), uintptr(beta),
			p.C.at(0), dataTypes[p.C.DType], uintptr(p.C.Leading), compute, uintptr(algorithm))...)
		return
	}
	for first := 0; first < p.Batch; first += batchAtMost {
		m.call = [...]uintptr{
			m.handle, p.B.operation(), p.A.operation(), uintptr(p.Columns), uintptr(p.Rows), uintptr(p.Depth), uintptr(alpha),
			p.B.at(first), dataTypes[p.B.DType], uintptr(p.B.Leading), uintptr(p.B.Stride),
			p.A.at(first), dataTypes[p.A.DType], uintptr(p.A.Leading), uintptr(p.A.Stride), uintptr(beta),
			p.C.at(first), dataTypes[p.C.DType], uintptr(p.C.Leading), uintptr(p.C.Stride),
			uintptr(min(batchAtMost, p.Batch-first)), compute, uintptr(algorithm),
		}
		m.c.gemmBatched.call(m.call[:]...)
	}
}

func (m Matrices) at(i int) uintptr { return uintptr(m.Address) + uintptr(i*m.Stride*m.DType.Size()) }

func (m Matrices) operation() uintptr {
	if m.Transposed {
		return transposed
	}
	return plain
}
