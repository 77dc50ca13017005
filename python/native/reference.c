/* Handle: a muster_reference; and Python values as the objects that those refer to. */
#include "native.h"

/* Objects. The pointer of each is a tuple of its Core and its value. */

static void destroy_object(void *pointer) {
    py_visit visit;
    if (!py_visit_begin(&visit, NULL))
        return;
    Py_DECREF((PyObject *)pointer);
    py_visit_end(&visit);
}

static PyObject *value_of(PyObject *pointer) {
    return py_unless_failure(Py_NewRef(PyTuple_GetItem(pointer, 1)));
}

/* The library's own fetch may come from a C worker, and so gets a message and never a pickle. */
static void serve_fetch(muster_request *request, void *pointer) {
    py_visit visit;
    if (!py_visit_begin(&visit, NULL))
        return;
    py_debt debt = {(py_core *)PyTuple_GetItem(pointer, 0), request, .raw = true};
    PyObject *value = value_of(pointer);
    py_answer(&debt, value);
    Py_XDECREF(value);
    py_visit_end(&visit);
}

bool py_object_init(muster_object *object, py_core *core, PyObject *value) {
    *object = (muster_object){
        .pointer = PyTuple_Pack(2, core, value), .destroy = destroy_object, .reply = serve_fetch};
    return object->pointer;
}

void py_object_clear(muster_object *object) {
    Py_DECREF((PyObject *)object->pointer);
}

PyObject *py_object_value(const muster_object *object) {
    if (object->destroy != destroy_object)
        return py_raise(MUSTER_INVALID, "the object is not a Python object");
    return value_of(object->pointer);
}

/* Handles. */

py_handle *py_handle_new(py_core *core) {
    py_handle *self = py_new(py_types.handle);
    if (self)
        self->core = (py_core *)Py_NewRef((PyObject *)core);
    return self;
}

static void handle_dealloc(py_handle *self) {
    muster_reference_free(self->reference);
    Py_DECREF((PyObject *)self->core);
    py_delete(self);
}

static bool wrap(py_handle *self, PyObject *value) {
    muster_object object;
    if (!py_object_init(&object, self->core, value))
        return false;
    bool done = py_core_is_open(self->core) &&
                (muster_reference_new(self->core->agent, &object, &self->reference) == MUSTER_OK ||
                 py_raise_last(NULL));
    if (!done)
        py_object_clear(&object);
    return done;
}

PyObject *py_reference_new(py_core *core, PyObject *value) {
    py_handle *self = py_handle_new(core);
    if (self && !wrap(self, value))
        Py_CLEAR(self);
    return (PyObject *)self;
}

PyObject *py_reference_import(py_core *core, PyObject *args) {
    const char *bytes;
    Py_ssize_t size;
    double timeout;
    if (!PyArg_ParseTuple(args, "y#O&", &bytes, &size, py_to_timeout, &timeout))
        return NULL;
    if (size != MUSTER_REFERENCE_SIZE)
        return PyErr_Format(PyExc_ValueError, "an exported reference has %d bytes, not %zd",
                            MUSTER_REFERENCE_SIZE, size);
    py_handle *self = py_handle_new(core);
    py_wait wait = {0};
    if (self && !PY_WAIT(&wait, core,
                         muster_reference_import(wait.agent, bytes, timeout, &self->reference)))
        Py_CLEAR(self);
    return (PyObject *)self;
}

static PyObject *handle_export(py_handle *self, PyObject *argument) {
    char bytes[MUSTER_REFERENCE_SIZE];
    double timeout;
    py_wait wait = {0};
    if (!py_to_timeout(argument, &timeout) ||
        !PY_WAIT(&wait, self->core, muster_reference_export(self->reference, timeout, bytes)))
        return NULL;
    return PyBytes_FromStringAndSize(bytes, sizeof bytes);
}

static PyObject *handle_wait(py_handle *self, PyObject *argument) {
    double timeout;
    py_wait wait = {0};
    if (!py_to_timeout(argument, &timeout) ||
        !PY_WAIT(&wait, self->core, muster_reference_wait(self->reference, timeout)))
        return NULL;
    Py_RETURN_NONE;
}

static PyObject *handle_local(py_handle *self, PyObject *argument) {
    const muster_object *object;
    double timeout;
    py_wait wait = {0};
    if (!py_to_timeout(argument, &timeout) ||
        !PY_WAIT(&wait, self->core, muster_reference_local(self->reference, timeout, &object)))
        return NULL;
    /* A shutdown may have destroyed it since, but cannot while this thread has the GIL. */
    if (muster_reference_local(self->reference, timeout, &object) != MUSTER_OK)
        return py_raise_last(NULL);
    return py_object_value(object);
}

static PyObject *handle_fetch_message(py_handle *self, PyObject *argument) {
    muster_call_options options = {0};
    if (!py_to_timeout(argument, &options.timeout))
        return NULL;
    py_future *call = py_future_new(self->core, true);
    py_wait wait = {0};
    if (call && !PY_WAIT(&wait, self->core,
                         muster_reference_fetch_async(self->reference, &options, &call->future)))
        Py_CLEAR(call);
    return (PyObject *)call;
}

static PyObject *handle_core(py_handle *self, void *unused) {
    return Py_NewRef((PyObject *)self->core);
}

static PyObject *handle_owner(py_handle *self, void *unused) {
    return PyUnicode_FromString(muster_reference_owner(self->reference));
}

static PyObject *handle_address(py_handle *self, void *unused) {
    return PyLong_FromVoidPtr(self->reference);
}

static PyObject *handle_reduce(py_handle *self, PyObject *unused) {
    return PyErr_Format(PyExc_TypeError,
                        "a reference is pickled only among a call's arguments or in its result");
}

static PyMethodDef methods[] = {
    PY_METHOD("export", handle_export, METH_O),
    PY_METHOD("wait", handle_wait, METH_O),
    PY_METHOD("local", handle_local, METH_O),
    PY_METHOD("fetch_message", handle_fetch_message, METH_O),
    PY_METHOD("__reduce__", handle_reduce, METH_NOARGS),
    {0},
};

static PyGetSetDef properties[] = {{.name = "core", (getter)handle_core},
                                   {.name = "owner", (getter)handle_owner},
                                   {.name = "address", (getter)handle_address},
                                   {0}};

static PyType_Slot slots[] = {
    {Py_tp_dealloc, handle_dealloc}, {Py_tp_methods, methods}, {Py_tp_getset, properties}, {0}};

PyType_Spec py_handle_spec = {"muster._native.Handle", sizeof(py_handle), 0, PY_INTERNAL_TYPE,
                              slots};
