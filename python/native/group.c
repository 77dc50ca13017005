/* Group: a muster_group, and the start of its collectives. */
#include "native.h"

#include <structmember.h>

typedef struct py_group {
    PyObject head;
    muster_group *group; /* NULL once closed; freed by the agent if that is closed first */
    py_core *core;
    int rank, size;
} py_group;

static PyObject *form(py_core *core, const char *name, const muster_group_options *options) {
    py_group *self = py_new(py_types.group);
    if (!self)
        return NULL;
    self->core = (py_core *)Py_NewRef((PyObject *)core);
    py_wait wait = {0};
    if (!PY_WAIT(&wait, core, muster_group_new(wait.agent, name, options, &self->group))) {
        Py_DECREF((PyObject *)self);
        return NULL;
    }
    self->rank = muster_group_rank(self->group);
    self->size = muster_group_size(self->group);
    return (PyObject *)self;
}

PyObject *py_group_new(py_core *core, PyObject *args) {
    const char *name;
    PyObject *workers;
    muster_group_options options = {0};
    if (!PyArg_ParseTuple(args, "sOO&", &name, &workers, py_to_timeout, &options.timeout))
        return NULL;
    py_names names;
    PyObject *self = NULL;
    if (py_names_read(&names, workers)) {
        options.workers = names.items;
        options.worker_count = names.count;
        self = form(core, name, &options);
    }
    py_names_clear(&names);
    return self;
}

static void free_group(py_group *self) {
    if (self->core->agent)
        muster_group_free(self->group);
    self->group = NULL;
}

static PyObject *group_close(py_group *self, PyObject *unused) {
    free_group(self);
    Py_RETURN_NONE;
}

static void group_dealloc(py_group *self) {
    free_group(self);
    Py_DECREF((PyObject *)self->core);
    py_delete(self);
}

typedef struct collective {
    const char *name;
    const muster_tensor *input, *output;
    int reduction, root;
    muster_collective_options options;
} collective;

static muster_status start(muster_group *group, const collective *c, muster_future **future) {
    if (strcmp(c->name, "broadcast") == 0)
        return muster_broadcast_async(group, c->input, c->root, &c->options, future);
    if (strcmp(c->name, "gather") == 0)
        return muster_gather_async(group, c->input, c->output, c->root, &c->options, future);
    if (strcmp(c->name, "all_gather") == 0)
        return muster_all_gather_async(group, c->input, c->output, &c->options, future);
    if (strcmp(c->name, "reduce") == 0)
        return muster_reduce_async(group, c->input, c->output, c->reduction, c->root, &c->options,
                                   future);
    return muster_all_reduce_async(group, c->input, c->output, c->reduction, &c->options, future);
}

static bool read_collective(collective *self, PyObject *args) {
    py_tensor *input, *output;
    if (!PyArg_ParseTuple(args, "sO!OiiO&", &self->name, py_types.tensor, &input, &output,
                          &self->reduction, &self->root, py_to_timeout, &self->options.timeout))
        return false;
    self->input = &input->tensor;
    if ((PyObject *)output == Py_None)
        return true;
    if (Py_TYPE((PyObject *)output) != py_types.tensor || output->read_only)
        return PY_FAIL(
            py_raise(MUSTER_INVALID, "a collective's output must be contiguous and writable"));
    self->output = &output->tensor;
    return true;
}

static bool is_open(const py_group *self) {
    return py_core_is_open(self->core) &&
           (self->group || py_raise(MUSTER_INVALID, "the group has been closed"));
}

static PyObject *group_start(py_group *self, PyObject *args) {
    collective plan = {0};
    if (!read_collective(&plan, args))
        return NULL;
    PyObject *lent = PyTuple_Pack(2, self, args);
    py_future *call = lent ? py_future_new(self->core, true) : NULL;
    if (!call || !(call->loan = py_loan_new(lent)) || !is_open(self) ||
        (start(self->group, &plan, &call->future) != MUSTER_OK && !py_raise_last(NULL)))
        Py_CLEAR(call);
    Py_XDECREF(lent);
    return (PyObject *)call;
}

static PyMethodDef methods[] = {PY_METHOD("start", group_start, METH_VARARGS),
                                PY_METHOD("close", group_close, METH_NOARGS),
                                {0}};

static PyMemberDef members[] = {{"rank", T_INT, offsetof(py_group, rank), READONLY, NULL},
                                {"size", T_INT, offsetof(py_group, size), READONLY, NULL},
                                {0}};

static PyType_Slot slots[] = {
    {Py_tp_dealloc, group_dealloc}, {Py_tp_methods, methods}, {Py_tp_members, members}, {0}};

PyType_Spec py_group_spec = {"muster._native.Group", sizeof(py_group), 0, PY_INTERNAL_TYPE, slots};
