// The C side of the tests. It knows the structs only from DLPack's own header.
#include <dlpack/dlpack.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stddef.h>
#include <stdlib.h>

// The order is that of TestLayout.
const size_t facts[] = {
    sizeof(DLDevice), offsetof(DLDevice, device_id),
    sizeof(DLDataType), offsetof(DLDataType, bits), offsetof(DLDataType, lanes),
    sizeof(DLTensor), offsetof(DLTensor, device), offsetof(DLTensor, ndim), offsetof(DLTensor, dtype),
    offsetof(DLTensor, shape), offsetof(DLTensor, strides), offsetof(DLTensor, byte_offset),
    sizeof(DLManagedTensor), offsetof(DLManagedTensor, manager_ctx), offsetof(DLManagedTensor, deleter),
    sizeof(DLManagedTensorVersioned), offsetof(DLManagedTensorVersioned, version.minor),
    offsetof(DLManagedTensorVersioned, manager_ctx), offsetof(DLManagedTensorVersioned, deleter),
    offsetof(DLManagedTensorVersioned, flags), offsetof(DLManagedTensorVersioned, dl_tensor),
    DLPACK_MAJOR_VERSION, kDLCPU, DLPACK_FLAG_BITMASK_IS_COPIED,
    kDLInt, kDLUInt, kDLFloat, kDLBfloat, kDLComplex, kDLBool,
};

size_t fact(size_t i) { return facts[i]; }

static atomic_int deleted;
int deleted_count(void) { return deleted; }

static int64_t shape[] = {2, 3};

static DLTensor counting(void) {
    float *data = malloc(6 * sizeof(float));
    for (int i = 0; i < 6; i++) data[i] = i;
    return (DLTensor){.data = data, .device = {kDLCPU, 0}, .ndim = 2, .dtype = {kDLFloat, 32, 1}, .shape = shape};
}

// Doubles the elements of a float32 matrix in place, and returns the last, or -1.
static int twice(DLTensor *t) {
    if (t->device.device_type != kDLCPU || t->ndim != 2 || t->dtype.code != kDLFloat || t->dtype.bits != 32) return -1;
    float *data = (float *)((char *)t->data + t->byte_offset), last = -1;
    for (int64_t i = 0; i < t->shape[0]; i++)
        for (int64_t j = 0; j < t->shape[1]; j++) last = data[i * t->strides[0] + j * t->strides[1]] *= 2;
    return last;
}

// For each struct: a producer, and a consumer that calls the deleter on a thread that Go has never seen.
#define PEER(name, Managed, ...)                                                   \
    static void delete_##name(Managed *m) {                                        \
        free(m->dl_tensor.data);                                                   \
        free(m);                                                                   \
        deleted++;                                                                 \
    }                                                                              \
    Managed *produce_##name(void) {                                                \
        Managed *m = malloc(sizeof *m);                                            \
        *m = (Managed){.dl_tensor = counting(), .deleter = delete_##name, __VA_ARGS__}; \
        return m;                                                                  \
    }                                                                              \
    static void *finish_##name(void *m) {                                          \
        ((Managed *)m)->deleter(m);                                                \
        return NULL;                                                               \
    }                                                                              \
    int consume_##name(Managed *m) {                                               \
        int last = twice(&m->dl_tensor);                                           \
        pthread_t thread;                                                          \
        pthread_create(&thread, NULL, finish_##name, m);                           \
        pthread_join(thread, NULL);                                                \
        return last;                                                               \
    }

PEER(legacy, DLManagedTensor)
PEER(versioned, DLManagedTensorVersioned, .version = {DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION})
