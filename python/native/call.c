/* The ways to make a call. Each takes (target, function, args, kwargs, timeout). */
#include "native.h"

typedef struct plan {
    const char *worker;
    muster_reference *reference; /* instead of a worker */
    const char *function;
    muster_call_options options;
    py_outgoing outgoing;
    py_wait wait;
    bool raw;
    char prefixed[2 * MUSTER_MAX_NAME]; /* a name that this cuts short is too long anyway */
} plan;

static bool read_target(plan *self, py_core *core, PyObject *target) {
    self->worker = NULL;
    self->reference = NULL;
    if (Py_TYPE(target) != py_types.handle)
        return py_to_text(target, &self->worker);
    py_handle *handle = (py_handle *)target;
    self->reference = handle->reference;
    return handle->core == core || py_raise(MUSTER_INVALID, "the reference is another agent's");
}

static bool is_one_message(PyObject *args, PyObject *keywords) {
    return Py_SIZE(args) == 1 && keywords == Py_None &&
           PyObject_TypeCheck(PyTuple_GetItem(args, 0), (PyTypeObject *)py_imports.message_type);
}

/* Names the function, and gives what is to be sent to it. */
static PyObject *compose(plan *self, PyObject *function, PyObject *args, PyObject *keywords) {
    self->raw = false;
    if (!PyUnicode_Check(function)) {
        if (!PyCallable_Check(function))
            return PyErr_Format(PyExc_TypeError, "expected a function or its name, not %R",
                                function);
        self->function = PY_APPLY;
        self->wait.function = function;
        return PyTuple_Pack(3, args, keywords, function);
    }
    if (!py_to_text(function, &self->function))
        return NULL;
    self->raw = is_one_message(args, keywords);
    if (self->raw)
        return Py_NewRef(PyTuple_GetItem(args, 0));
    size_t size = strnlen(self->function, MUSTER_MAX_NAME);
    char *name = stpcpy(self->prefixed, PY_FUNCTION_PREFIX);
    memcpy(name, self->function, size);
    name[size] = '\0';
    self->function = self->prefixed;
    return PyTuple_Pack(2, args, keywords);
}

/* If this succeeds, finish() must follow. */
static bool prepare(plan *self, py_core *core, PyObject *const *args, Py_ssize_t count) {
    if (count != 5 || !PyTuple_Check(args[2]) || (args[3] != Py_None && !PyDict_Check(args[3])))
        return PY_FAIL(
            PyErr_Format(PyExc_TypeError, "a call's arguments are a tuple, and a dict or None"));
    self->options = (muster_call_options){0};
    self->wait = (py_wait){.status = MUSTER_INVALID};
    if (!read_target(self, core, args[0]) || !py_to_timeout(args[4], &self->options.timeout))
        return false;
    PyObject *keywords = args[3] != Py_None && PyDict_Size(args[3]) ? args[3] : Py_None;
    PyObject *content = compose(self, args[1], args[2], keywords);
    bool done = content && (self->raw || py_core_allows_pickles(core)) &&
                py_encode(&self->outgoing, content, self->raw);
    Py_XDECREF(content);
    return done;
}

static void finish(plan *self) {
    py_outgoing_clear(&self->outgoing, self->wait.status == MUSTER_OK);
}

/* The library has each kind of call twice: to a worker, and to the owner of an object. */
#define SEND(self, to_worker, to_owner, result)                                                    \
    ((self).reference ? to_owner((self).reference, (self).function, &(self).outgoing.message,      \
                                 &(self).options, result)                                          \
                      : to_worker((self).wait.agent, (self).worker, (self).function,               \
                                  &(self).outgoing.message, &(self).options, result))

static PyObject *take_result(py_core *core, muster_message *result, bool raw) {
    if (!result->tensor_count) {
        PyObject *value = py_decode(core, result, NULL, raw);
        muster_result_free(result);
        return value;
    }
    PyObject *owner = py_result_owner(result);
    PyObject *value = owner ? py_decode(core, result, owner, raw) : NULL;
    Py_XDECREF(owner);
    return value;
}

PyObject *py_call(py_core *core, PyObject *const *args, Py_ssize_t count) {
    plan self;
    if (!prepare(&self, core, args, count))
        return NULL;
    muster_message *result = NULL;
    bool done = PY_WAIT(&self.wait, core, SEND(self, muster_call, muster_reference_call, &result));
    finish(&self);
    if (done && result)
        return take_result(core, result, self.raw);
    muster_result_free(result);
    return NULL;
}

PyObject *py_call_async(py_core *core, PyObject *const *args, Py_ssize_t count) {
    plan self;
    if (!prepare(&self, core, args, count))
        return NULL;
    py_future *call = py_future_new(core, self.raw);
    if (call && py_outgoing_lend(&self.outgoing, core, true) &&
        PY_WAIT(&self.wait, core,
                SEND(self, muster_call_async, muster_reference_call_async, &call->future)))
        call->function = Py_XNewRef(self.wait.function);
    else
        Py_CLEAR(call);
    finish(&self);
    return (PyObject *)call;
}

PyObject *py_call_remote(py_core *core, PyObject *const *args, Py_ssize_t count) {
    plan self;
    if (!prepare(&self, core, args, count))
        return NULL;
    py_handle *handle = py_handle_new(core);
    if (!handle || !py_outgoing_lend(&self.outgoing, core, true) ||
        !PY_WAIT(&self.wait, core,
                 SEND(self, muster_call_remote, muster_reference_call_remote, &handle->reference)))
        Py_CLEAR(handle);
    finish(&self);
    return (PyObject *)handle;
}

/* Nothing would tell the sender when its arrays may change again, so they are copied. */
PyObject *py_call_one_way(py_core *core, PyObject *const *args, Py_ssize_t count) {
    plan self;
    if (!prepare(&self, core, args, count))
        return NULL;
    bool done = py_outgoing_lend(&self.outgoing, core, false) &&
                PY_WAIT(&self.wait, core,
                        muster_call_one_way(self.wait.agent, self.worker, self.function,
                                            &self.outgoing.message, &self.options));
    finish(&self);
    return done ? Py_NewRef(Py_None) : NULL;
}
