/* Tensor: contiguous memory with a type and a shape, which speaks the buffer protocol. */
#include "native.h"

static const struct kind {
    muster_dtype dtype;
    const char *name, *format;
} kinds[] = {
    {MUSTER_UINT8, "uint8", "B"},
    {MUSTER_DTYPE(1, 16, 1), "uint16", "H"},
    {MUSTER_DTYPE(1, 32, 1), "uint32", "I"},
    {MUSTER_DTYPE(1, 64, 1), "uint64", sizeof(long) == 8 ? "L" : "Q"},
    {MUSTER_INT8, "int8", "b"},
    {MUSTER_INT16, "int16", "h"},
    {MUSTER_INT32, "int32", "i"},
    {MUSTER_INT64, "int64", sizeof(long) == 8 ? "l" : "q"},
    {MUSTER_FLOAT16, "float16", "e"},
    {MUSTER_FLOAT32, "float32", "f"},
    {MUSTER_FLOAT64, "float64", "d"},
    {MUSTER_DTYPE(5, 64, 1), "complex64", "Zf"},
    {MUSTER_DTYPE(5, 128, 1), "complex128", "Zd"},
    {MUSTER_BOOL, "bool", "?"},
    {MUSTER_BFLOAT16, "bfloat16", "H"}, /* the protocol has no such format, so these are its bits */
    {MUSTER_BYTES, "bytes", "B"},
};

/* A type that is not listed is seen as bytes. */
static const struct kind *kind_of(muster_dtype dtype) {
    const struct kind *kind = kinds;
    while (kind->dtype != dtype && kind->dtype != MUSTER_BYTES)
        kind++;
    return kind;
}

static size_t item_size(muster_dtype dtype) {
    return dtype == MUSTER_BYTES ? 1 : MUSTER_DTYPE_BITS(dtype) / 8;
}

static bool shape_fits(const muster_tensor *tensor) {
    size_t size = item_size(tensor->dtype);
    for (int i = 0; i < tensor->dimensions; i++)
        if (tensor->shape[i] < 0 || __builtin_mul_overflow(size, tensor->shape[i], &size))
            return false;
    return size == tensor->size;
}

static bool set_shape(py_tensor *self, const int64_t *shape, int dimensions) {
    int64_t *own = PyMem_Calloc(dimensions + 1, sizeof *own);
    self->tensor.shape = own;
    self->tensor.dimensions = dimensions;
    self->extents = PyMem_Calloc(2 * dimensions + 1, sizeof *self->extents);
    if (!own || !self->extents)
        return PY_FAIL(PyErr_NoMemory());
    size_t stride = item_size(self->tensor.dtype);
    for (int i = dimensions; i-- > 0; stride *= shape[i]) {
        self->extents[i] = own[i] = shape[i];
        self->extents[dimensions + i] = stride;
    }
    return true;
}

/* C need not give a shape, and then the tensor is a row. */
PyObject *py_tensor_wrap(const muster_tensor *tensor, PyObject *owner) {
    py_tensor *self = py_new(py_types.tensor);
    if (!self)
        return NULL;
    muster_dtype dtype = kind_of(tensor->dtype)->dtype;
    self->tensor = (muster_tensor){.data = tensor->data, .size = tensor->size, .dtype = dtype};
    self->owner = Py_NewRef(owner);
    bool shaped = dtype == tensor->dtype && (tensor->dimensions || dtype != MUSTER_BYTES) &&
                  shape_fits(tensor);
    int64_t row = tensor->size / item_size(dtype);
    if (!set_shape(self, shaped ? tensor->shape : &row, shaped ? tensor->dimensions : 1))
        Py_CLEAR(self);
    return (PyObject *)self;
}

PyObject *py_tensor_from_view(const Py_buffer *view, muster_dtype dtype, PyObject *owner) {
    if (kind_of(dtype)->dtype != dtype || view->ndim > MUSTER_MAX_DIMENSIONS)
        return PyErr_Format(PyExc_TypeError, "a muster.Tensor cannot have this type or shape");
    int64_t shape[MUSTER_MAX_DIMENSIONS] = {0};
    for (int i = 0; i < view->ndim; i++)
        shape[i] = view->shape[i];
    muster_tensor tensor = {
        .data = view->buf, .size = view->len, .shape = shape, .dimensions = view->ndim, dtype};
    PyObject *copy = NULL;
    if (!PyBuffer_IsContiguous(view, 'C')) {
        copy = PyBytes_FromStringAndSize(NULL, view->len);
        tensor.data = copy ? PyBytes_AsString(copy) : NULL;
        if (!copy || PyBuffer_ToContiguous(tensor.data, view, view->len, 'C') < 0) {
            Py_XDECREF(copy);
            return NULL;
        }
    }
    py_tensor *self = (py_tensor *)py_tensor_wrap(&tensor, copy ? copy : owner);
    if (self)
        self->read_only = view->readonly || copy;
    Py_XDECREF(copy);
    return (PyObject *)self;
}

static bool read_format(const Py_buffer *view, muster_dtype *dtype) {
    static const char *const letters[] = {"bhilqn", "BHILQNc", "efd", "", "", "Z", "?"};
    const char *format = view->format ? view->format : "B";
    const char *type = format + strspn(format, PY_LITTLE_ENDIAN ? "@=<" : "@=>!");
    size_t length = *type == 'Z' ? 2 : 1;
    for (unsigned code = 0; strlen(type) == length && code < py_countof(letters); code++) {
        *dtype = MUSTER_DTYPE(code, (unsigned)view->itemsize * 8, 1);
        if (strchr(letters[code], *type) && view->itemsize <= 16)
            return true;
    }
    return PY_FAIL(
        PyErr_Format(PyExc_TypeError, "a muster.Tensor cannot have the format '%s'", format));
}

/* The memoryview keeps the source from being resized. */
static PyObject *from_buffer(PyObject *source) {
    PyObject *owner = PyMemoryView_FromObject(source);
    PyObject *self = NULL;
    Py_buffer view;
    if (owner && PyObject_GetBuffer(owner, &view, PyBUF_RECORDS_RO) == 0) {
        muster_dtype dtype = MUSTER_BYTES;
        if (read_format(&view, &dtype))
            self = py_tensor_from_view(&view, dtype, owner);
        PyBuffer_Release(&view);
    }
    Py_XDECREF(owner);
    return self;
}

static PyObject *reinterpret(py_tensor *source, const char *name, PyObject *extents) {
    int64_t shape[MUSTER_MAX_DIMENSIONS] = {0};
    muster_tensor tensor = {.data = source->tensor.data, .size = source->tensor.size, shape};
    const struct kind *kind = kinds;
    while (kind->dtype != MUSTER_BYTES && strcmp(kind->name, name) != 0)
        kind++;
    if (strcmp(kind->name, name) != 0)
        return PyErr_Format(PyExc_ValueError, "a muster.Tensor cannot have the type '%s'", name);
    tensor.dtype = kind->dtype;
    Py_ssize_t dimensions = PyTuple_Size(extents);
    for (; tensor.dimensions < Py_MIN(dimensions, MUSTER_MAX_DIMENSIONS); tensor.dimensions++) {
        shape[tensor.dimensions] = PyLong_AsLongLong(PyTuple_GetItem(extents, tensor.dimensions));
        if (PyErr_Occurred())
            return NULL;
    }
    if (tensor.dimensions != dimensions || !shape_fits(&tensor))
        return PyErr_Format(PyExc_ValueError, "%zu bytes are not %s of the shape %R", tensor.size,
                            name, extents);
    py_tensor *self = (py_tensor *)py_tensor_wrap(&tensor, (PyObject *)source);
    if (self)
        self->read_only = source->read_only;
    return (PyObject *)self;
}

static PyObject *tensor_new(PyTypeObject *type, PyObject *args, PyObject *keywords) {
    static char *names[] = {"", "dtype", "shape", NULL};
    PyObject *source;
    PyObject *shape = NULL;
    const char *dtype = NULL;
    if (!PyArg_ParseTupleAndKeywords(args, keywords, "O|sO!:Tensor", names, &source, &dtype,
                                     &PyTuple_Type, &shape))
        return NULL;
    if (!dtype != !shape)
        return PyErr_Format(PyExc_TypeError, "give both a dtype and a shape, or neither");
    PyObject *self = Py_TYPE(source) == type        ? Py_NewRef(source)
                     : PyObject_CheckBuffer(source) ? from_buffer(source)
                                                    : py_dlpack_import(source);
    if (!self || !dtype)
        return self;
    PyObject *other = reinterpret((py_tensor *)self, dtype, shape);
    Py_DECREF(self);
    return other;
}

static void tensor_dealloc(py_tensor *self) {
    PyMem_Free((void *)self->tensor.shape);
    PyMem_Free(self->extents);
    Py_XDECREF(self->owner);
    py_delete(self);
}

static int tensor_get_buffer(py_tensor *self, Py_buffer *view, int flags) {
    static char nothing;
    const muster_tensor *tensor = &self->tensor;
    if (PyBuffer_FillInfo(view, (PyObject *)self, tensor->data ? tensor->data : &nothing,
                          tensor->size, self->read_only, flags) < 0)
        return -1;
    if (!(flags & PyBUF_ND))
        return 0;
    view->itemsize = item_size(tensor->dtype);
    view->ndim = tensor->dimensions;
    view->shape = self->extents;
    view->strides = view->strides ? self->extents + view->ndim : NULL;
    view->format = view->format ? (char *)kind_of(tensor->dtype)->format : NULL;
    if ((flags & PyBUF_F_CONTIGUOUS) != PyBUF_F_CONTIGUOUS || PyBuffer_IsContiguous(view, 'F'))
        return 0;
    PyBuffer_Release(view);
    PyErr_SetString(PyExc_BufferError, "a muster.Tensor is in row-major order");
    return -1;
}

static PyObject *tensor_dtype(py_tensor *self, void *unused) {
    return PyUnicode_FromString(kind_of(self->tensor.dtype)->name);
}

static PyObject *tensor_shape(py_tensor *self, void *unused) {
    PyObject *shape = PyTuple_New(self->tensor.dimensions);
    for (int i = 0; shape && i < self->tensor.dimensions; i++) {
        PyObject *extent = PyLong_FromSsize_t(self->extents[i]);
        if (!extent || PyTuple_SetItem(shape, i, extent) < 0)
            Py_CLEAR(shape);
    }
    return shape;
}

static PyObject *tensor_nbytes(py_tensor *self, void *unused) {
    return PyLong_FromSize_t(self->tensor.size);
}

static PyObject *tensor_repr(py_tensor *self) {
    PyObject *shape = tensor_shape(self, NULL);
    PyObject *text = shape ? PyUnicode_FromFormat("<muster.Tensor of %s, shape %R>",
                                                  kind_of(self->tensor.dtype)->name, shape)
                           : NULL;
    Py_XDECREF(shape);
    return text;
}

static PyObject *tensor_device(py_tensor *self, PyObject *unused) {
    return Py_BuildValue("ii", MUSTER_DEVICE_CPU, 0);
}

static PyMethodDef methods[] = {
    PY_METHOD("__dlpack__", py_dlpack_export, METH_VARARGS | METH_KEYWORDS),
    PY_METHOD("__dlpack_device__", tensor_device, METH_NOARGS),
    {0},
};

static PyGetSetDef properties[] = {
    {"dtype", (getter)tensor_dtype, .doc = "Such as 'float32', or 'bytes' if it has no type."},
    {.name = "shape", (getter)tensor_shape},
    {.name = "nbytes", (getter)tensor_nbytes},
    {0},
};

static PyType_Slot slots[] = {
    {Py_tp_doc, "A tensor of a Message. numpy.asarray() and torch.from_dlpack() share its memory.\n"
                "\n"
                "Tensor(source) wraps anything with the buffer protocol or DLPack, and\n"
                "Tensor(source, dtype, shape) gives its bytes another meaning."},
    {Py_tp_new, tensor_new},
    {Py_tp_dealloc, tensor_dealloc},
    {Py_tp_repr, tensor_repr},
    {Py_tp_methods, methods},
    {Py_tp_getset, properties},
    {Py_bf_getbuffer, tensor_get_buffer},
    {0},
};

PyType_Spec py_tensor_spec = {"muster.Tensor", sizeof(py_tensor), 0, Py_TPFLAGS_DEFAULT, slots};
