/* Request: an incoming call as handlers see it, and the holder of one that is deferred. */
#include "native.h"

#include <structmember.h>

bool py_request_keep_tensors(muster_request *request, PyObject **owner) {
    muster_message *message;
    if (!muster_request_message(request)->tensor_count)
        return true;
    if (muster_request_retain_message(request, &message) != MUSTER_OK)
        return PY_FAIL(py_raise_last(NULL));
    return (*owner = py_result_owner(message));
}

static bool read_message(py_request *self, const py_debt *debt) {
    static const muster_message empty = {.body = ""};
    const muster_message *message = debt->raw ? muster_request_message(debt->request) : &empty;
    PyObject *owner = NULL;
    if (debt->raw && !py_request_keep_tensors(debt->request, &owner))
        return false;
    self->tensors = py_decode_tensors(message, owner);
    Py_XDECREF(owner);
    return self->tensors &&
           (self->body = PyBytes_FromStringAndSize(message->body, message->body_size));
}

py_request *py_request_new(const py_debt *debt, PyObject *object) {
    py_request *self = py_new(py_types.request);
    if (!self)
        return NULL;
    self->object = Py_NewRef(object ? object : Py_None);
    self->from_outside = muster_request_from_outside(debt->request);
    self->caller_incarnation = muster_request_caller_incarnation(debt->request);
    self->caller = PyUnicode_FromString(muster_request_caller(debt->request));
    if (!self->caller || !read_message(self, debt)) {
        Py_DECREF((PyObject *)self);
        return NULL;
    }
    self->debt = *debt;
    Py_INCREF((PyObject *)debt->core);
    return self;
}

/* NULL once it has been answered, or freed along with the agent. */
static muster_request *live(const py_request *self) {
    return self->debt.request && self->debt.core->agent ? self->debt.request : NULL;
}

/* Whoever gets a request from this must answer it. */
static py_debt take_debt(py_request *self) {
    py_debt debt = self->debt;
    debt.request = live(self);
    self->debt.request = NULL;
    if (debt.request)
        self->cancelled = muster_request_cancelled(debt.request) != MUSTER_OK;
    if (self->address) {
        PyObject *type, *error, *traceback;
        PyErr_Fetch(&type, &error, &traceback);
        PyDict_DelItem(debt.core->deferred, self->address);
        PyErr_Restore(type, error, traceback);
        Py_CLEAR(self->address);
    }
    return debt;
}

void py_request_answer(py_request *self, PyObject *value) {
    py_debt debt = take_debt(self);
    if (debt.request)
        py_answer(&debt, value);
    else
        PyErr_Clear();
    Py_CLEAR(self->on_cancel);
}

static void abandon(py_request *self, const char *why) {
    py_debt debt = take_debt(self);
    if (debt.request)
        muster_reply_error(debt.request, 0, "%s", why);
}

/* The Python object may have been answered and freed while this waited for the GIL, so it is looked
 * up rather than given as the context. */
static void on_cancel(muster_request *request, void *context) {
    py_core *core = context;
    py_visit visit;
    if (!py_visit_begin(&visit, core))
        return;
    PyObject *address = PyLong_FromVoidPtr(request);
    PyObject *found = address ? PyDict_GetItem(core->deferred, address) : NULL;
    Py_XDECREF(address);
    PyErr_Clear();
    if (found) {
        py_request *self = PyLong_AsVoidPtr(found);
        PyObject *callback = self->on_cancel;
        self->on_cancel = NULL;
        abandon(self, "cancelled");
        self->cancelled = true;
        if (callback)
            py_visit_report(callback, PyObject_CallNoArgs(callback));
        Py_XDECREF(callback);
    }
    py_visit_end(&visit);
}

bool py_request_defer(py_request *self, PyObject *later) {
    py_core *core = self->debt.core;
    PyObject *own_address = PyLong_FromVoidPtr(self);
    self->address = own_address ? PyLong_FromVoidPtr(self->debt.request) : NULL;
    bool listed = self->address && PyDict_SetItem(core->deferred, self->address, own_address) == 0;
    Py_XDECREF(own_address);
    if (!listed)
        return false;
    muster_defer(self->debt.request, on_cancel, core);
    PyObject *result = PyObject_CallFunctionObjArgs(core->defer, self, later, NULL);
    Py_XDECREF(result);
    return result;
}

static void request_dealloc(py_request *self) {
    abandon(self, "the future that the handler returned was dropped before it was set");
    Py_XDECREF(self->caller);
    Py_XDECREF(self->body);
    Py_XDECREF(self->tensors);
    Py_XDECREF(self->object);
    Py_XDECREF(self->on_cancel);
    Py_XDECREF((PyObject *)self->debt.core);
    py_delete(self);
}

static PyObject *request_time_left(py_request *self, PyObject *unused) {
    return PyFloat_FromDouble(live(self) ? muster_request_time_left(live(self)) : 0);
}

static PyObject *request_cancelled(py_request *self, PyObject *unused) {
    if (live(self))
        return PyBool_FromLong(muster_request_cancelled(live(self)) != MUSTER_OK);
    return PyBool_FromLong(self->cancelled || self->debt.request);
}

static PyObject *request_answer(py_request *self, PyObject *value) {
    py_request_answer(self, value);
    Py_RETURN_NONE;
}

static PyObject *request_fail(py_request *self, PyObject *error) {
    PyErr_Restore(Py_NewRef((PyObject *)Py_TYPE(error)), Py_NewRef(error),
                  PyException_GetTraceback(error));
    py_request_answer(self, NULL);
    Py_RETURN_NONE;
}

static PyObject *request_on_cancel(py_request *self, PyObject *callback) {
    if (!live(self))
        return PyObject_CallNoArgs(callback);
    Py_XDECREF(self->on_cancel);
    self->on_cancel = Py_NewRef(callback);
    Py_RETURN_NONE;
}

static PyMethodDef methods[] = {
    {"time_left", (PyCFunction)request_time_left, METH_NOARGS,
     "Seconds until the caller's deadline, which can be a nested call's timeout."},
    {"cancelled", (PyCFunction)request_cancelled, METH_NOARGS,
     "Whether the caller has given up, timed out or gone."},
    PY_METHOD("_answer", request_answer, METH_O),
    PY_METHOD("_fail", request_fail, METH_O),
    PY_METHOD("_on_cancel", request_on_cancel, METH_O),
    {0},
};

static PyMemberDef members[] = {
    {"caller", T_OBJECT, offsetof(py_request, caller), READONLY, "The calling worker's name."},
    {"caller_incarnation", T_ULONGLONG, offsetof(py_request, caller_incarnation), READONLY,
     "The incarnation that made the call, as in Worker."},
    {"from_outside", T_BOOL, offsetof(py_request, from_outside), READONLY,
     "Whether it came through a front door, or from an inspector."},
    {"body", T_OBJECT, offsetof(py_request, body), READONLY, "For a handler, the message's body."},
    {"tensors", T_OBJECT, offsetof(py_request, tensors), READONLY,
     "For a handler, the message's tensors."},
    {"object", T_OBJECT, offsetof(py_request, object), READONLY,
     "The object that it was called on, through a reference; or None."},
    {0},
};

static PyType_Slot slots[] = {{Py_tp_doc, "An incoming call."},
                              {Py_tp_dealloc, request_dealloc},
                              {Py_tp_methods, methods},
                              {Py_tp_members, members},
                              {0}};

PyType_Spec py_request_spec = {"muster.Request", sizeof(py_request), 0, PY_INTERNAL_TYPE, slots};
