// cuBLAS: column-major, with the checks of its arguments that its manual states.
#include <cublas_v2.h>

#include <complex>
#include <cstring>

#include "state.h"

struct cublasContext {
  CUstream stream;
  cublasMath_t mode;
  void* workspace;
};

namespace {

typedef std::complex<double> Number;

bool isHalf(cudaDataType type) { return type == CUDA_R_16F || type == CUDA_R_16BF; }
bool isDouble(cudaDataType type) { return type == CUDA_R_64F || type == CUDA_C_64F; }
bool isComplex(cudaDataType type) { return type == CUDA_C_32F || type == CUDA_C_64F; }
size_t sizeOf(cudaDataType type) { return isHalf(type) ? 2 : 4 << isDouble(type) << isComplex(type); }

Number load(const void* at, cudaDataType type) {
  switch (type) {
    case CUDA_R_16F: return __half2float(*static_cast<const __half*>(at));
    case CUDA_R_16BF: return __bfloat162float(*static_cast<const __nv_bfloat16*>(at));
    case CUDA_R_32F: return *static_cast<const float*>(at);
    case CUDA_R_64F: return *static_cast<const double*>(at);
    case CUDA_C_32F: return Number(*static_cast<const std::complex<float>*>(at));
    default: return *static_cast<const Number*>(at);
  }
}

void store(void* at, cudaDataType type, Number x) {
  switch (type) {
    case CUDA_R_16F: *static_cast<__half*>(at) = __float2half(x.real()); break;
    case CUDA_R_16BF: *static_cast<__nv_bfloat16*>(at) = __float2bfloat16(x.real()); break;
    case CUDA_R_32F: *static_cast<float*>(at) = x.real(); break;
    case CUDA_R_64F: *static_cast<double*>(at) = x.real(); break;
    case CUDA_C_32F: *static_cast<std::complex<float>*>(at) = x; break;
    default: *static_cast<Number*>(at) = x;
  }
}

void* element(const void* base, cudaDataType type, long long index) {
  return reach(reinterpret_cast<CUdeviceptr>(base) + index * sizeOf(type), sizeOf(type), sizeOf(type));
}

Number inTF32(Number x) { return __builtin_bit_cast(float, __builtin_bit_cast(unsigned, float(x.real())) & ~0x1fffu); }

// Tensor cores load 16 bytes at a time.
bool isPacked(const void* base, cudaDataType type, long long leading, long long stride) {
  return (uintptr_t(base) | leading * sizeOf(type) | stride * sizeOf(type)) % 16 == 0;
}

int narrowProducts, batchedProducts;

}  // namespace

#define BLAS_NEED(condition) \
  if (!(condition)) return violation(std::string(__func__) + " needs " #condition), CUBLAS_STATUS_INVALID_VALUE

extern "C" {

int standInNarrowProducts() { CONTROL; return narrowProducts; }
int standInBatchedProducts() { CONTROL; return batchedProducts; }

cublasStatus_t cublasGetProperty(libraryPropertyType type, int* value) { return *value = type == MAJOR_VERSION ? 13 : 0, CUBLAS_STATUS_SUCCESS; }
const char* cublasGetStatusString(cublasStatus_t) { return "the stand-in was misused"; }
cublasStatus_t cublasCreate(cublasHandle_t* handle) { LOCK; BLAS_NEED(current && mayInterrupt(nullptr)); return *handle = new cublasContext(), CUBLAS_STATUS_SUCCESS; }
cublasStatus_t cublasSetStream(cublasHandle_t handle, cudaStream_t stream) { return handle->stream = stream, handle->workspace = nullptr, CUBLAS_STATUS_SUCCESS; }
cublasStatus_t cublasSetMathMode(cublasHandle_t handle, cublasMath_t mode) { return handle->mode = mode, CUBLAS_STATUS_SUCCESS; }

cublasStatus_t cublasSetWorkspace(cublasHandle_t handle, void* workspace, size_t bytes) {
  LOCK;
  const Block* block = blockAt(reinterpret_cast<CUdeviceptr>(workspace));
  BLAS_NEED(block && block->context == current && bytes <= block->bytes && reinterpret_cast<CUdeviceptr>(workspace) % 256 == 0);
  return handle->workspace = workspace, CUBLAS_STATUS_SUCCESS;
}

static cublasStatus_t gemm(cublasHandle_t handle, cublasOperation_t transa, cublasOperation_t transb, int m, int n, int k,
                           const void* alpha, const void* A, cudaDataType Atype, int lda, long long strideA,
                           const void* B, cudaDataType Btype, int ldb, long long strideB, const void* beta, void* C,
                           cudaDataType Ctype, int ldc, long long strideC, int batchCount,
                           cublasComputeType_t computeType, cublasGemmAlgo_t algo) {
  const bool plainA = transa == CUBLAS_OP_N, plainB = transb == CUBLAS_OP_N, tf32 = computeType == CUBLAS_COMPUTE_32F_FAST_TF32;
  BLAS_NEED(inContext(handle->stream) && algo == CUBLAS_GEMM_DEFAULT);
  BLAS_NEED(!handle->stream->capture || handle->workspace);  // or else it allocates inside the graph
  BLAS_NEED(handle->mode == CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION);
  BLAS_NEED((plainA || transa == CUBLAS_OP_T) && (plainB || transb == CUBLAS_OP_T));
  BLAS_NEED(m > 0 && n > 0 && k > 0 && batchCount > 0);
  BLAS_NEED(lda >= (plainA ? m : k) && ldb >= (plainB ? k : n) && ldc >= m);
  BLAS_NEED(strideA >= 0 && strideB >= 0 && (batchCount == 1 || strideC >= 1ll * ldc * n || (strideC >= m && strideC * batchCount <= ldc)));
  BLAS_NEED(Atype == Btype && (Ctype == Atype || (isHalf(Atype) && Ctype == CUDA_R_32F)));
  BLAS_NEED(tf32 ? Atype == CUDA_R_32F : computeType == (isDouble(Atype) ? CUBLAS_COMPUTE_64F : CUBLAS_COMPUTE_32F));
  BLAS_NEED(Atype != CUDA_R_16BF || current == &contexts[0]);
  const cudaDataType scaleType = isHalf(Ctype) ? CUDA_R_32F : Ctype;
  BLAS_NEED(uintptr_t(alpha) % sizeOf(scaleType) == 0 && uintptr_t(beta) % sizeOf(scaleType) == 0);
  const Number scale = load(alpha, scaleType), kept = load(beta, scaleType);
  narrowProducts += isHalf(Atype) && isPacked(A, Atype, lda, strideA) && isPacked(B, Btype, ldb, strideB) && isPacked(C, Ctype, ldc, strideC);
  enqueue(handle->stream, [=] {
    if (estimating) { // as if each element were moved once
      moved += sizeOf(Atype) * k * (1ul * m * (strideA ? batchCount : 1) + 1ul * n * (strideB ? batchCount : 1));
      moved += sizeOf(Ctype) * m * n * batchCount * (kept == 0.0 ? 1 : 2);
      return;
    }
    const auto times = [=](Number x, Number y) { return isComplex(Atype) ? x * y : x.real() * y.real(); };
    for (long long batch = 0; batch < batchCount; batch++) {
      for (long long column = 0; column < n; column++) {
        for (long long row = 0; row < m; row++) {
          Number total = 0;
          for (long long i = 0; i < k; i++) {
            const Number a = load(element(A, Atype, batch * strideA + (plainA ? row + i * lda : i + row * lda)), Atype);
            const Number b = load(element(B, Btype, batch * strideB + (plainB ? i + column * ldb : column + i * ldb)), Btype);
            total += tf32 ? times(inTF32(a), inTF32(b)) : times(a, b);
          }
          void* c = element(C, Ctype, batch * strideC + row + column * ldc);
          store(c, Ctype, times(scale, total) + (kept == 0.0 ? 0 : times(kept, load(c, Ctype))));
        }
      }
    }
  });
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasGemmStridedBatchedEx(cublasHandle_t handle, cublasOperation_t transa, cublasOperation_t transb, int m, int n, int k,
                                          const void* alpha, const void* A, cudaDataType Atype, int lda, long long strideA,
                                          const void* B, cudaDataType Btype, int ldb, long long strideB, const void* beta, void* C,
                                          cudaDataType Ctype, int ldc, long long strideC, int batchCount,
                                          cublasComputeType_t computeType, cublasGemmAlgo_t algo) {
  LOCK;
  batchedProducts++;
  return gemm(handle, transa, transb, m, n, k, alpha, A, Atype, lda, strideA, B, Btype, ldb, strideB, beta, C, Ctype, ldc, strideC, batchCount, computeType, algo);
}

cublasStatus_t cublasGemmEx(cublasHandle_t handle, cublasOperation_t transa, cublasOperation_t transb, int m, int n, int k,
                            const void* alpha, const void* A, cudaDataType Atype, int lda, const void* B, cudaDataType Btype, int ldb,
                            const void* beta, void* C, cudaDataType Ctype, int ldc, cublasComputeType_t computeType, cublasGemmAlgo_t algo) {
  LOCK;
  return gemm(handle, transa, transb, m, n, k, alpha, A, Atype, lda, 0, B, Btype, ldb, 0, beta, C, Ctype, ldc, 0, 1, computeType, algo);
}

}  // extern "C"
