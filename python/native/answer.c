/* Answering a request with a value or an exception. */
#include "native.h"

static const char *own_name(const py_debt *debt) {
    return muster_name(muster_request_agent(debt->request));
}

/* Clears the current exception, and gives it with its traceback. */
static PyObject *take_exception(void) {
    PyObject *type, *error, *traceback;
    PyErr_Fetch(&type, &error, &traceback);
    PyErr_NormalizeException(&type, &error, &traceback);
    if (traceback)
        PyException_SetTraceback(error, traceback);
    Py_XDECREF(type);
    Py_XDECREF(traceback);
    return error;
}

static bool keep(const py_debt *debt, PyObject *value) {
    muster_object object;
    if (!py_object_init(&object, debt->core, value))
        return false;
    if (muster_reply_object(debt->request, &object) != MUSTER_OK)
        py_object_clear(&object);
    return true;
}

/* A serial function's next call may change the arrays that it returned, so those are copied. */
static bool send_value(const py_debt *debt, PyObject *value) {
    py_outgoing outgoing;
    if (!py_encode(&outgoing, value, debt->raw))
        return false;
    if (!py_outgoing_lend(&outgoing, debt->core, !debt->serial)) {
        py_outgoing_clear(&outgoing, false);
        return false;
    }
    /* Giving up the GIL for a moment may cost far more than a small reply does. */
    PyThreadState *thread = py_outgoing_is_large(&outgoing) ? PyEval_SaveThread() : NULL;
    muster_status status = muster_reply(debt->request, &outgoing.message);
    if (thread)
        PyEval_RestoreThread(thread);
    py_outgoing_clear(&outgoing, status == MUSTER_OK);
    return true;
}

/* False if the request is still to be answered. */
static bool deliver(const py_debt *debt, PyObject *value) {
    if (muster_request_wants_reference(debt->request))
        return keep(debt, value);
    if (!muster_request_is_one_way(debt->request))
        return send_value(debt, value);
    muster_reply(debt->request, NULL);
    return true;
}

static bool deliver_failure(const py_debt *debt, PyObject *error) {
    PyObject *failure = PyObject_CallFunction(py_imports.failure_type, "Os", error, own_name(debt));
    bool done = failure && deliver(debt, failure);
    Py_XDECREF(failure);
    PyErr_Clear();
    return done;
}

static void send_text(const py_debt *debt, PyObject *error) {
    PyObject *description =
        PyObject_CallFunction(py_imports.describe, "OsO", error, own_name(debt),
                              muster_request_from_outside(debt->request) ? Py_True : Py_False);
    int code = 0;
    const char *text = "the handler raised an exception that could not be described";
    if (!description || !PyArg_ParseTuple(description, "iy", &code, &text))
        PyErr_Clear();
    muster_reply_error(debt->request, code, "%s", text);
    Py_XDECREF(description);
}

void py_answer(const py_debt *debt, PyObject *value) {
    debt->core->users++;
    if (!value || !deliver(debt, value)) {
        PyObject *error = take_exception();
        if (debt->raw || muster_request_is_one_way(debt->request) || !deliver_failure(debt, error))
            send_text(debt, error);
        Py_XDECREF(error);
    }
    debt->core->users--;
}
