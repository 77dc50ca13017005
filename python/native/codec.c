/* Python values as messages, and back. Plain values are pickled straight from here, and the rest
 * by _pickling.py. */
#include "native.h"

enum {
    MOST_PLAIN_ITEMS = 256,
    ALWAYS_COPIED = 16 << 10, /* by the library, whether or not it is lent */
};

/* Whether the value holds nothing that _pickling.py would treat in its own way. */
static bool is_plain(PyObject *value, int *budget) {
    PyTypeObject *type = Py_TYPE(value);
    if (--*budget < 0)
        return false;
    if (value == Py_None || type == &PyBytes_Type || type == &PyUnicode_Type ||
        type == &PyLong_Type || type == &PyFloat_Type || type == &PyBool_Type ||
        type == &PyType_Type || (PyObject *)type == py_imports.function_type)
        return true;
    if (type == &PyTuple_Type || type == &PyList_Type) {
        bool is_tuple = type == &PyTuple_Type;
        for (Py_ssize_t i = 0; i < Py_SIZE(value); i++)
            if (!is_plain(is_tuple ? PyTuple_GetItem(value, i) : PyList_GetItem(value, i), budget))
                return false;
        return true;
    }
    if (type == &PyDict_Type) {
        PyObject *key, *item;
        for (Py_ssize_t at = 0; PyDict_Next(value, &at, &key, &item);)
            if (!is_plain(key, budget) || !is_plain(item, budget))
                return false;
        return true;
    }
    if (type != &PyCFunction_Type)
        return false;
    PyObject *bound = PyCFunction_GetSelf(value);
    return !bound || PyModule_Check(bound);
}

static bool set_body(py_outgoing *outgoing, PyObject *body) {
    char *bytes;
    Py_ssize_t size;
    if (!body || PyBytes_AsStringAndSize(body, &bytes, &size) < 0)
        return false;
    outgoing->message.body = bytes;
    outgoing->size = outgoing->message.body_size = size;
    return true;
}

static bool set_tensors(py_outgoing *outgoing, PyObject *list) {
    Py_ssize_t count = list ? PyList_Size(list) : -1;
    if (count <= 0)
        return count == 0;
    muster_tensor *tensors = PyMem_Calloc(count, sizeof *tensors);
    if (!tensors)
        return PY_FAIL(PyErr_NoMemory());
    outgoing->message.tensors = tensors;
    outgoing->message.tensor_count = count;
    for (Py_ssize_t i = 0; i < count; i++) {
        PyObject *item = PyList_GetItem(list, i);
        if (Py_TYPE(item) != py_types.tensor)
            return PY_FAIL(PyErr_Format(PyExc_TypeError, "expected a muster.Tensor, not %R", item));
        tensors[i] = ((py_tensor *)item)->tensor;
        outgoing->size += tensors[i].size;
    }
    return true;
}

bool py_encode(py_outgoing *outgoing, PyObject *value, bool raw) {
    *outgoing = (py_outgoing){0};
    int budget = MOST_PLAIN_ITEMS;
    if (!raw && is_plain(value, &budget)) {
        outgoing->owner =
            PyObject_CallFunctionObjArgs(py_imports.dumps, value, py_imports.protocol, NULL);
        if (set_body(outgoing, outgoing->owner))
            return true;
    } else {
        PyObject *packed = outgoing->owner =
            PyObject_CallFunctionObjArgs(raw ? py_imports.pack : py_imports.dump, value, NULL);
        if (packed && set_body(outgoing, PyTuple_GetItem(packed, 0)) &&
            set_tensors(outgoing, PyTuple_GetItem(packed, 1))) {
            outgoing->has_arrays = !raw && PyTuple_GetItem(packed, 2) == Py_True;
            return true;
        }
    }
    py_outgoing_clear(outgoing, false);
    return false;
}

bool py_outgoing_is_large(const py_outgoing *outgoing) {
    return outgoing->size > ALWAYS_COPIED;
}

bool py_outgoing_lend(py_outgoing *outgoing, const py_core *core, bool tensors_too) {
    tensors_too &= !(core->copies_arrays && outgoing->has_arrays);
    if (!py_outgoing_is_large(outgoing) || (outgoing->message.tensor_count && !tensors_too))
        return true;
    /* Not the references, which need not outlast the sending. */
    PyObject *owner = outgoing->owner;
    PyObject *memory = PyTuple_Check(owner) ? PyTuple_GetSlice(owner, 0, 2) : Py_NewRef(owner);
    void *loan = memory ? py_loan_new(memory) : NULL;
    Py_XDECREF(memory);
    outgoing->message.release = loan ? py_loan_return : NULL;
    outgoing->message.release_context = loan;
    return loan;
}

void py_outgoing_clear(py_outgoing *outgoing, bool taken) {
    if (outgoing->message.release && !taken)
        py_loan_return(outgoing->message.release_context);
    PyMem_Free((void *)outgoing->message.tensors);
    Py_XDECREF(outgoing->owner);
}

/* Decoding. */

static _Thread_local py_core *decoding;

PyObject *py_decoding_core(PyObject *module, PyObject *unused) {
    if (!decoding)
        return PyErr_Format(PyExc_RuntimeError, "a reference is unpickled only from a message");
    return Py_NewRef((PyObject *)decoding);
}

static void free_result(PyObject *capsule) {
    muster_result_free(PyCapsule_GetPointer(capsule, NULL));
}

PyObject *py_result_owner(muster_message *result) {
    PyObject *owner = PyCapsule_New(result, NULL, free_result);
    if (!owner)
        muster_result_free(result);
    return owner;
}

PyObject *py_unless_failure(PyObject *value) {
    if (!value || (PyObject *)Py_TYPE(value) != py_imports.failure_type)
        return value;
    PyObject *error = PyObject_CallMethod(value, "thaw", NULL);
    Py_DECREF(value);
    if (error)
        PyErr_SetObject((PyObject *)Py_TYPE(error), error);
    Py_XDECREF(error);
    return NULL;
}

PyObject *py_decode_tensors(const muster_message *message, PyObject *owner) {
    PyObject *list = PyList_New(0);
    for (size_t i = 0; list && i < message->tensor_count; i++) {
        PyObject *tensor = py_tensor_wrap(&message->tensors[i], owner);
        if (!tensor || PyList_Append(list, tensor) < 0)
            Py_CLEAR(list);
        Py_XDECREF(tensor);
    }
    return list;
}

static PyObject *unpickle(const muster_message *message, PyObject *owner) {
    PyObject *body = PyMemoryView_FromMemory((char *)message->body, message->body_size, PyBUF_READ);
    PyObject *value = NULL;
    if (body && !message->tensor_count) {
        value = PyObject_CallFunctionObjArgs(py_imports.loads, body, NULL);
    } else if (body) {
        PyObject *args = PyTuple_Pack(1, body);
        PyObject *keywords =
            args ? Py_BuildValue("{sN}", "buffers", py_decode_tensors(message, owner)) : NULL;
        value = keywords ? PyObject_Call(py_imports.loads, args, keywords) : NULL;
        Py_XDECREF(args);
        Py_XDECREF(keywords);
    }
    Py_XDECREF(body);
    return value;
}

PyObject *py_decode(py_core *core, const muster_message *message, PyObject *owner, bool raw) {
    if (raw)
        return PyObject_CallFunction(py_imports.message_type, "y#N", message->body,
                                     (Py_ssize_t)message->body_size,
                                     py_decode_tensors(message, owner));
    py_core *outer = decoding;
    decoding = core;
    PyObject *value = unpickle(message, owner);
    decoding = outer;
    return py_unless_failure(value);
}
