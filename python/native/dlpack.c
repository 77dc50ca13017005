/* Tensors to and from DLPack capsules, in the unversioned form that every library still takes. */
#include "native.h"

#define CAPSULE_NAME "dltensor"

/* The layout of DLManagedTensor. */
typedef struct managed {
    struct {
        void *data;
        int32_t device_type, device_id;
        int32_t dimensions;
        uint8_t code, bits;
        uint16_t lanes;
        const int64_t *shape, *strides; /* strides are in items; NULL if it is row-major */
        uint64_t byte_offset;
    } tensor;
    void *context;
    void (*deleter)(struct managed *self);
} managed;

/* The capsule is not marked as used, so it deletes the tensor when it goes. */
static PyObject *from_capsule(PyObject *capsule) {
    const managed *source = PyCapsule_GetPointer(capsule, CAPSULE_NAME);
    if (!source)
        return NULL;
    if (source->tensor.device_type != MUSTER_DEVICE_CPU)
        return PyErr_Format(PyExc_ValueError, "the tensor is not in CPU memory; move it there");
    Py_ssize_t shape[MUSTER_MAX_DIMENSIONS], strides[MUSTER_MAX_DIMENSIONS];
    Py_buffer view = {.buf = source->tensor.data,
                      .len = source->tensor.bits / 8,
                      .itemsize = source->tensor.bits / 8,
                      .ndim = source->tensor.dimensions,
                      .shape = shape,
                      .strides = source->tensor.strides ? strides : NULL};
    if (view.buf)
        view.buf = (char *)view.buf + source->tensor.byte_offset;
    for (int i = 0; i < Py_MIN(view.ndim, MUSTER_MAX_DIMENSIONS); i++) {
        view.len *= shape[i] = source->tensor.shape[i];
        strides[i] = source->tensor.strides ? source->tensor.strides[i] * view.itemsize : 0;
    }
    return py_tensor_from_view(
        &view, MUSTER_DTYPE(source->tensor.code, source->tensor.bits, source->tensor.lanes),
        capsule);
}

PyObject *py_dlpack_import(PyObject *source) {
    if (!PyObject_HasAttrString(source, "__dlpack__"))
        return PyErr_Format(PyExc_TypeError, "%R has neither the buffer protocol nor DLPack",
                            Py_TYPE(source));
    PyObject *capsule = PyObject_CallMethod(source, "__dlpack__", NULL);
    PyObject *self = capsule ? from_capsule(capsule) : NULL;
    Py_XDECREF(capsule);
    return self;
}

/* On any thread, with the GIL or without. */
static void delete_managed(managed *self) {
    py_loan_return(self->context);
    free(self);
}

static void delete_if_unused(PyObject *capsule) {
    if (PyCapsule_IsValid(capsule, CAPSULE_NAME))
        delete_managed(PyCapsule_GetPointer(capsule, CAPSULE_NAME));
}

PyObject *py_dlpack_export(py_tensor *self, PyObject *args, PyObject *keywords) {
    PyObject *copy = keywords ? PyDict_GetItemString(keywords, "copy") : NULL;
    if (self->read_only || copy == Py_True)
        return PyErr_Format(PyExc_BufferError, "only a writable tensor is exported, and no copy");
    managed *exported = calloc(1, sizeof *exported);
    if (!exported)
        return PyErr_NoMemory();
    muster_dtype dtype = self->tensor.dtype == MUSTER_BYTES ? MUSTER_UINT8 : self->tensor.dtype;
    exported->tensor.data = self->tensor.data;
    exported->tensor.device_type = MUSTER_DEVICE_CPU;
    exported->tensor.dimensions = self->tensor.dimensions;
    exported->tensor.code = MUSTER_DTYPE_CODE(dtype);
    exported->tensor.bits = MUSTER_DTYPE_BITS(dtype);
    exported->tensor.lanes = MUSTER_DTYPE_LANES(dtype);
    exported->tensor.shape = self->tensor.shape;
    exported->deleter = delete_managed;
    exported->context = py_loan_new((PyObject *)self);
    if (!exported->context) {
        free(exported);
        return NULL;
    }
    PyObject *capsule = PyCapsule_New(exported, CAPSULE_NAME, delete_if_unused);
    if (!capsule)
        delete_managed(exported);
    return capsule;
}
