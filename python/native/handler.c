/* Running Python functions as handlers. */
#include "native.h"

/* The request that a thread is serving. Most never need a Python object. */
typedef struct service {
    py_debt debt;
    PyObject *object;    /* or NULL */
    py_request *request; /* or NULL; then the debt is its */
} service;

static _Thread_local service *current;

static py_request *request_of(service *self) {
    if (!self->request)
        self->request = py_request_new(&self->debt, self->object);
    return self->request;
}

PyObject *py_current_request(PyObject *module, PyObject *unused) {
    return current ? Py_XNewRef((PyObject *)request_of(current)) : Py_NewRef(Py_None);
}

/* Gives (args, kwargs), and for PY_APPLY (args, kwargs, function). */
static PyObject *read_content(const py_debt *debt) {
    PyObject *owner = NULL;
    if (!py_core_allows_pickles(debt->core) || !py_request_keep_tensors(debt->request, &owner))
        return NULL;
    PyObject *content = py_decode(debt->core, muster_request_message(debt->request), owner, false);
    Py_XDECREF(owner);
    return content;
}

static PyObject *prepend(PyObject *first, PyObject *args) {
    PyObject *head = PyTuple_Pack(1, first);
    PyObject *all = head ? PySequence_Concat(head, args) : NULL;
    Py_XDECREF(head);
    return all;
}

/* A serial function that is sent as a callable would run out of its turn. */
static bool may_run_unnamed(const py_core *core, const PyObject *function) {
    for (Py_ssize_t i = 0; i < Py_SIZE(core->serial); i++)
        if (PyList_GetItem(core->serial, i) == function)
            return py_raise(MUSTER_INVALID, "a serial function must be called by its name");
    return true;
}

static PyObject *apply(const service *self, PyObject *function, PyObject *content) {
    bool fits = PyTuple_Check(content) && Py_SIZE(content) == (function ? 2 : 3);
    PyObject *args = fits ? PyTuple_GetItem(content, 0) : NULL;
    PyObject *keywords = fits ? PyTuple_GetItem(content, 1) : NULL;
    if (!fits || !PyTuple_Check(args) || (keywords != Py_None && !PyDict_Check(keywords)))
        return py_raise(MUSTER_PROTOCOL, "the request is not a Python call");
    if (!function) {
        function = PyTuple_GetItem(content, 2);
        if (!may_run_unnamed(self->debt.core, function))
            return NULL;
    }
    args = self->object ? prepend(self->object, args) : Py_NewRef(args);
    if (!args)
        return NULL;
    PyObject *result = PyObject_Call(function, args, keywords == Py_None ? NULL : keywords);
    Py_DECREF(args);
    return result;
}

static PyObject *run(service *self, PyObject *function) {
    const muster_object *object = muster_request_object(self->debt.request);
    if (object && !(self->object = py_object_value(object)))
        return NULL;
    if (self->debt.raw)
        return request_of(self) ? PyObject_CallFunctionObjArgs(function, self->request, NULL)
                                : NULL;
    PyObject *content = read_content(&self->debt);
    PyObject *result = content ? apply(self, function, content) : NULL;
    Py_XDECREF(content);
    return result;
}

static bool comes_later(PyObject *result) {
    return (PyObject *)Py_TYPE(result) == py_imports.coroutine_type ||
           PyObject_TypeCheck(result, (PyTypeObject *)py_imports.future_type);
}

static void conclude(service *self, PyObject *result) {
    if (result && comes_later(result)) {
        if (request_of(self) && py_request_defer(self->request, result))
            return;
        result = NULL;
    }
    if (self->request)
        py_request_answer(self->request, result);
    else
        py_answer(&self->debt, result);
}

static void serve(muster_request *request, void *context) {
    const py_callback *function = context;
    /* The library keeps outsiders from reserved names already, but much depends on it. */
    if (!function->raw && muster_request_from_outside(request)) {
        muster_reply_error(request, 0, "pickles are accepted only from members of the job");
        return;
    }
    py_visit visit;
    if (!py_visit_begin(&visit, function->core))
        return; /* the agent has stopped, so the request has been cancelled */
    if (function->core->agent) {
        service self = {.debt = {function->core, request, function->raw, function->serial}};
        current = &self;
        PyObject *result = run(&self, function->callable);
        current = NULL;
        conclude(&self, result);
        Py_XDECREF(result);
        Py_XDECREF(self.object);
        Py_XDECREF((PyObject *)self.request);
    }
    py_visit_end(&visit);
}

static bool add(py_core *core, const char *name, PyObject *callable, bool raw, bool serial) {
    py_callback *function = py_callback_new(core, callable);
    if (!function)
        return false;
    function->raw = raw;
    function->serial = serial;
    muster_handler_options options = {.mode = serial ? MUSTER_SERIAL : MUSTER_ORDINARY};
    return muster_register(core->agent, name, serve, function, &options) == MUSTER_OK ||
           py_raise_last(NULL);
}

bool py_serve_callables(py_core *core) {
    return add(core, PY_APPLY, NULL, false, false);
}

PyObject *py_register(py_core *core, PyObject *args) {
    const char *name;
    PyObject *callable;
    int raw, serial;
    if (!PyArg_ParseTuple(args, "sOpp", &name, &callable, &raw, &serial))
        return NULL;
    if (strncmp(name, "muster.", strlen("muster.")) == 0)
        return py_raise(MUSTER_INVALID, "names that start with \"muster.\" are reserved");
    char full[2 * MUSTER_MAX_NAME];
    snprintf(full, sizeof full, "%s%s", raw ? "" : PY_FUNCTION_PREFIX, name);
    if (!add(core, full, callable, raw, serial) ||
        (serial && PyList_Append(core->serial, callable) < 0))
        return NULL;
    Py_RETURN_NONE;
}
