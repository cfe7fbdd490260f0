package cuda

import "github.com/gonabla/gonabla/runtime/backend"

// Arities returns the number of arguments of each symbol that is called.
func Arities() map[string]int {
	arities := map[string]int{}
	for _, table := range []any{new(driverFunctions), new(compilerFunctions), new(blasFunctions)} {
		for _, f := range declare(table) {
			arities[f.symbol] = f.arity
		}
	}
	return arities
}

var FoldersUnder = foldersUnder

// Constants holds each constant under NVIDIA's name.
var Constants = map[string]int{
	"CUDA_ERROR_OUT_OF_MEMORY":   errorOutOfMemory,
	"CUDA_ERROR_NOT_READY":       errorNotReady,
	"CUDA_ERROR_ILLEGAL_ADDRESS": errorIllegalAddress,
	"CUDA_ERROR_LAUNCH_FAILED":   errorLaunchFailed,

	"CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT":     attributeProcessors,
	"CU_DEVICE_ATTRIBUTE_INTEGRATED":               attributeIntegrated,
	"CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR": attributeMajor,
	"CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR": attributeMinor,

	"CU_STREAM_NON_BLOCKING":                streamNonBlocking,
	"CU_STREAM_CAPTURE_MODE_THREAD_LOCAL":   captureThreadLocal,
	"CU_EVENT_DISABLE_TIMING":               eventNoTiming,
	"CU_LAUNCH_PARAM_END_AS_INT":            launchEnd,
	"CU_LAUNCH_PARAM_BUFFER_POINTER_AS_INT": launchBufferPointer,
	"CU_LAUNCH_PARAM_BUFFER_SIZE_AS_INT":    launchBufferSize,

	"MAJOR_VERSION":              propertyMajor,
	"MINOR_VERSION":              propertyMinor,
	"CUBLAS_STATUS_ALLOC_FAILED": blasAllocFailed,
	"CUBLAS_OP_N":                plain,
	"CUBLAS_OP_T":                transposed,
	"CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION": mathFullReductions,
	"CUBLAS_GEMM_DEFAULT":                              defaultAlgorithm,
	"CUBLAS_COMPUTE_32F":                               computeFloat32,
	"CUBLAS_COMPUTE_64F":                               computeFloat64,
	"CUBLAS_COMPUTE_32F_FAST_TF32":                     computeTF32,

	"CUDA_R_16F":  int(dataTypes[backend.Float16]),
	"CUDA_R_16BF": int(dataTypes[backend.BFloat16]),
	"CUDA_R_32F":  int(dataTypes[backend.Float32]),
	"CUDA_R_64F":  int(dataTypes[backend.Float64]),
	"CUDA_C_32F":  int(dataTypes[backend.Complex64]),
	"CUDA_C_64F":  int(dataTypes[backend.Complex128]),

	"CUDA_SUCCESS": 0, "NVRTC_SUCCESS": 0, "CUBLAS_STATUS_SUCCESS": 0,
	"sizeof(CUdevice)": 4, "sizeof(CUdeviceptr)": 8,
}
