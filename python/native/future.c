/* Call: a muster_future. It owns its reply, and so outlives the tensors that are made from that. */
#include "native.h"

py_future *py_future_new(py_core *core, bool raw) {
    py_future *self = py_new(py_types.call);
    if (self) {
        self->core = (py_core *)Py_NewRef((PyObject *)core);
        self->raw = raw;
    }
    return self;
}

static void return_loan(muster_future *future, void *loan) {
    py_loan_return(loan);
}

static void call_dealloc(py_future *self) {
    bool done = true;
    if (self->loan && self->future && !self->has_callback)
        muster_future_set_callback(self->future, return_loan, self->loan, &done);
    if (self->loan && done)
        py_loan_return(self->loan);
    muster_future_free(self->future);
    Py_XDECREF(self->function);
    Py_DECREF((PyObject *)self->core);
    py_delete(self);
}

/* The call's own failure is for result() to report. */
static muster_status await(muster_future *future, double timeout) {
    if (timeout != 0 && timeout != MUSTER_FOREVER)
        return muster_future_wait_any(&future, 1, timeout, NULL);
    muster_future_wait(future, NULL);
    return MUSTER_OK;
}

static PyObject *call_wait(py_future *self, PyObject *argument) {
    double timeout;
    py_wait wait = {.function = self->function};
    if (!py_to_timeout(argument, &timeout) || !PY_WAIT(&wait, NULL, await(self->future, timeout)))
        return NULL;
    Py_RETURN_NONE;
}

/* Only after wait(). */
static PyObject *call_result(py_future *self, PyObject *unused) {
    const muster_message *result;
    if (muster_future_wait(self->future, &result) != MUSTER_OK)
        return py_raise_last(self->function);
    if (self->loan)
        Py_RETURN_NONE;
    return py_decode(self->core, result, (PyObject *)self, self->raw);
}

static PyObject *call_done(py_future *self, PyObject *unused) {
    return PyBool_FromLong(muster_future_done(self->future));
}

static PyObject *call_cancel(py_future *self, PyObject *unused) {
    muster_future_cancel(self->future);
    Py_RETURN_NONE;
}

/* The context is a tuple of the Call and the callback. */
static void run_callback(muster_future *future, void *context) {
    py_visit visit;
    if (!py_visit_begin(&visit, NULL))
        return;
    py_core *core = ((py_future *)PyTuple_GetItem(context, 0))->core;
    PyObject *callback = PyTuple_GetItem(context, 1);
    core->users++;
    py_visit_report(callback, PyObject_CallNoArgs(callback));
    core->users--;
    Py_DECREF((PyObject *)context);
    py_visit_end(&visit);
}

/* Returns False if the call is complete. Otherwise the first callback that it was given will run.
 */
static PyObject *call_notify(py_future *self, PyObject *callback) {
    if (self->has_callback)
        return PyBool_FromLong(!muster_future_done(self->future));
    PyObject *context = PyTuple_Pack(2, self, callback);
    if (!context)
        return NULL;
    bool done = true;
    muster_status status = muster_future_set_callback(self->future, run_callback, context, &done);
    if (status == MUSTER_OK && !done)
        self->has_callback = true;
    else
        Py_DECREF(context);
    return PyBool_FromLong(!done);
}

static PyMethodDef methods[] = {
    PY_METHOD("wait", call_wait, METH_O),      PY_METHOD("result", call_result, METH_NOARGS),
    PY_METHOD("done", call_done, METH_NOARGS), PY_METHOD("cancel", call_cancel, METH_NOARGS),
    PY_METHOD("notify", call_notify, METH_O),  {0},
};

static PyType_Slot slots[] = {{Py_tp_dealloc, call_dealloc}, {Py_tp_methods, methods}, {0}};

PyType_Spec py_call_spec = {"muster._native.Call", sizeof(py_future), 0, PY_INTERNAL_TYPE, slots};
