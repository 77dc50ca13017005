/* The kinds of argument that several methods take. */
#include "native.h"

int py_to_timeout(PyObject *object, void *seconds) {
    double *value = seconds;
    *value = 0;
    if (object == Py_None)
        return true;
    *value = PyFloat_AsDouble(object);
    if (*value == -1 && PyErr_Occurred())
        return false;
    if (*value == 0)
        *value = MUSTER_NO_WAIT; /* in Python, no time is no time */
    return true;
}

int py_to_text(PyObject *object, void *text) {
    if (!PyUnicode_Check(object)) {
        PyErr_Format(PyExc_TypeError, "expected a string, not %R", object);
        return false;
    }
    Py_ssize_t size;
    const char *bytes = PyUnicode_AsUTF8AndSize(object, &size);
    if (bytes && strlen(bytes) != (size_t)size) {
        PyErr_Format(PyExc_ValueError, "%R holds a null character", object);
        return false;
    }
    *(const char **)text = bytes;
    return bytes != NULL;
}

bool py_names_read(py_names *names, PyObject *sequence) {
    *names = (py_names){0};
    if (sequence == Py_None)
        return true;
    if (PyUnicode_Check(sequence)) {
        PyErr_Format(PyExc_TypeError, "expected a list of strings, not %R", sequence);
        return false;
    }
    names->owner = PySequence_Tuple(sequence);
    if (!names->owner)
        return false;
    names->count = PyTuple_Size(names->owner);
    names->items = PyMem_Calloc(names->count + 1, sizeof *names->items);
    if (!names->items)
        return PY_FAIL(PyErr_NoMemory());
    for (size_t i = 0; i < names->count; i++)
        if (!py_to_text(PyTuple_GetItem(names->owner, i), &names->items[i]))
            return false;
    return true;
}

void py_names_clear(py_names *names) {
    PyMem_Free(names->items);
    Py_XDECREF(names->owner);
}
