/* Core: an agent, from its making to its end. */
#include "native.h"

#include <structmember.h>

bool py_core_is_open(const py_core *core) {
    return core->agent || py_raise(MUSTER_SHUT_DOWN, "the agent has been closed");
}

bool py_core_allows_pickles(const py_core *core) {
    return core->pickles ||
           py_raise(MUSTER_DENIED,
                    "pickles are not allowed here, as they are not by default with authentication "
                    "off, since whoever sends one can run any code; if you trust all who can reach "
                    "the job, pass allow_pickle=True or set MUSTER_ALLOW_PICKLE=on");
}

py_callback *py_callback_new(py_core *core, PyObject *callable) {
    if (!py_core_is_open(core))
        return NULL;
    py_callback *callback = PyMem_Malloc(sizeof *callback);
    if (!callback) {
        PyErr_NoMemory();
        return NULL;
    }
    *callback = (py_callback){core, Py_XNewRef(callable), .next = core->callbacks};
    return core->callbacks = callback;
}

static bool start(py_core *self, PyObject *keywords) {
    muster_options options;
    PyObject *strings = py_options_read(&options, keywords);
    if (!strings)
        return false;
    self->agent = muster_agent_new(&options);
    if (!self->agent)
        py_raise_last(NULL);
    Py_DECREF(strings);
    return self->agent;
}

static void free_agent(py_core *self) {
    muster_agent *agent = self->agent;
    self->agent = NULL;
    PyThreadState *thread = PyEval_SaveThread();
    muster_agent_free(agent);
    PyEval_RestoreThread(thread);
    Py_CLEAR(self->serial);
    for (py_callback *callback; (callback = self->callbacks);) {
        self->callbacks = callback->next;
        Py_XDECREF(callback->callable);
        PyMem_Free(callback);
    }
}

static PyObject *core_new(PyTypeObject *type, PyObject *args, PyObject *unused) {
    PyObject *keywords, *allow_pickle, *defer;
    if (!PyArg_ParseTuple(args, "O!OO", &PyDict_Type, &keywords, &allow_pickle, &defer) ||
        !py_imports_load())
        return NULL;
    if (allow_pickle != Py_None && !PyBool_Check(allow_pickle))
        return PyErr_Format(PyExc_TypeError, "allow_pickle is True or False, not %R", allow_pickle);
    py_core *self = py_new(type);
    if (!self)
        return NULL;
    self->process = getpid();
    self->defer = Py_NewRef(defer);
    self->deferred = PyDict_New();
    self->serial = self->deferred ? PyList_New(0) : NULL;
    if (self->serial && start(self, keywords)) {
        self->pickles =
            allow_pickle == Py_None ? muster_authenticates(self->agent) : allow_pickle == Py_True;
        if (py_serve_callables(self))
            return Py_NewRef((PyObject *)self);
        free_agent(self);
    }
    Py_DECREF((PyObject *)self);
    return NULL;
}

static void core_dealloc(py_core *self) {
    Py_XDECREF(self->defer);
    Py_XDECREF(self->deferred);
    Py_XDECREF(self->serial);
    Py_XDECREF(self->facts);
    Py_XDECREF(self->counters);
    py_delete(self);
}

static PyObject *run(py_core *self, muster_status (*operation)(muster_agent *)) {
    py_wait wait = {0};
    return PY_WAIT(&wait, self, operation(wait.agent)) ? Py_NewRef(Py_None) : NULL;
}

static PyObject *core_join(py_core *self, PyObject *unused) {
    py_share_signal_mask();
    return run(self, muster_join);
}

static PyObject *core_shutdown(py_core *self, PyObject *unused) {
    return run(self, muster_shutdown);
}

static PyObject *core_leave(py_core *self, PyObject *unused) {
    return run(self, muster_leave);
}

static PyObject *core_stop(py_core *self, PyObject *unused) {
    if (self->agent)
        muster_shutdown_now(self->agent);
    Py_RETURN_NONE;
}

static PyObject *core_facts(py_core *self, PyObject *unused) {
    const muster_agent *agent = self->agent;
    if (!agent)
        return Py_NewRef(self->facts);
    return Py_BuildValue("{ss si si ss ss si si si si}", "name", muster_name(agent), "rank",
                         muster_rank(agent), "world_size", muster_world_size(agent), "job",
                         muster_job(agent), "role", muster_role(agent), "role_index",
                         muster_role_index(agent), "local_rank", muster_local_rank(agent),
                         "replica", muster_replica(agent), "door_port", muster_door_port(agent));
}

static PyObject *core_counters(py_core *self, PyObject *unused) {
    if (!self->agent)
        return PyDict_Copy(self->counters);
    muster_counters counters;
    muster_counters_read(self->agent, &counters);
#define COUNTER(name) #name, (unsigned long long)counters.name
    return Py_BuildValue("{sK sK sK sK sK sK sK sK sK sK sK sK sK sK sK}", COUNTER(pipes_open),
                         COUNTER(pipes_peak), COUNTER(pipes_dialled), COUNTER(pipes_accepted),
                         COUNTER(pipes_shm), COUNTER(pipes_evicted), COUNTER(pipes_broken),
                         COUNTER(calls_started), COUNTER(calls_failed), COUNTER(requests_served),
                         COUNTER(bytes_sent), COUNTER(bytes_received), COUNTER(store_operations),
                         COUNTER(store_bytes), COUNTER(threads));
#undef COUNTER
}

/* The users that a forked child has inherited are threads that it lacks. */
static bool is_in_use(const py_core *self) {
    return self->agent && self->users && self->process == getpid();
}

static bool remember(py_core *self, PyObject **place, py_method *read) {
    PyObject *value = read(self, NULL);
    if (!value)
        return false;
    Py_XDECREF(*place);
    *place = value;
    return true;
}

/* Frees a stopped agent, unless its handlers outlast the patience. Returns whether it is gone. */
static PyObject *core_close(py_core *self, PyObject *args) {
    double patience;
    if (!PyArg_ParseTuple(args, "d", &patience))
        return NULL;
    if (self->agent && (!remember(self, &self->facts, core_facts) ||
                        !remember(self, &self->counters, core_counters)))
        return NULL;
    if (self->agent && py_within_library())
        Py_RETURN_FALSE;
    for (int milliseconds = 0; is_in_use(self); milliseconds++) {
        if (milliseconds > patience * 1000)
            Py_RETURN_FALSE;
        PyThreadState *thread = PyEval_SaveThread();
        nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
        PyEval_RestoreThread(thread);
        if (PyErr_CheckSignals() < 0)
            return NULL;
    }
    if (self->agent) {
        free_agent(self);
        Py_DECREF((PyObject *)self);
    }
    Py_RETURN_TRUE;
}

static PyMethodDef methods[] = {
    PY_METHOD("join", core_join, METH_NOARGS),
    PY_METHOD("shutdown", core_shutdown, METH_NOARGS),
    PY_METHOD("leave", core_leave, METH_NOARGS),
    PY_METHOD("stop", core_stop, METH_NOARGS),
    PY_METHOD("close", core_close, METH_VARARGS),
    PY_METHOD("facts", core_facts, METH_NOARGS),
    PY_METHOD("counters", core_counters, METH_NOARGS),
    PY_METHOD("register", py_register, METH_VARARGS),
    PY_METHOD("call", py_call, METH_FASTCALL),
    PY_METHOD("call_async", py_call_async, METH_FASTCALL),
    PY_METHOD("call_one_way", py_call_one_way, METH_FASTCALL),
    PY_METHOD("call_remote", py_call_remote, METH_FASTCALL),
    PY_METHOD("reference", py_reference_new, METH_O),
    PY_METHOD("import_reference", py_reference_import, METH_VARARGS),
    PY_METHOD("worker", py_worker, METH_O),
    PY_METHOD("wait_for_worker", py_wait_for_worker, METH_VARARGS),
    PY_METHOD("workers", py_workers, METH_NOARGS),
    PY_METHOD("watch_workers", py_watch_workers, METH_O),
    PY_METHOD("barrier", py_barrier, METH_VARARGS),
    PY_METHOD("group", py_group_new, METH_VARARGS),
    PY_METHOD("store_set", py_store_set, METH_VARARGS),
    PY_METHOD("store_get", py_store_get, METH_VARARGS),
    PY_METHOD("store_get_many", py_store_get_many, METH_O),
    PY_METHOD("store_add", py_store_add, METH_VARARGS),
    PY_METHOD("store_compare_set", py_store_compare_set, METH_VARARGS),
    PY_METHOD("store_delete", py_store_delete, METH_VARARGS),
    PY_METHOD("store_list", py_store_list, METH_VARARGS),
    PY_METHOD("store_wait", py_store_wait, METH_VARARGS),
    PY_METHOD("store_watch", py_store_watch, METH_VARARGS),
    PY_METHOD("store_unwatch", py_store_unwatch, METH_O),
    {0},
};

static PyMemberDef members[] = {
    {"copies_arrays", T_BOOL, offsetof(py_core, copies_arrays), 0, NULL},
    {0},
};

static PyType_Slot slots[] = {
    {Py_tp_new, core_new},
    {Py_tp_dealloc, core_dealloc},
    {Py_tp_methods, methods},
    {Py_tp_members, members},
    {0},
};

PyType_Spec py_core_spec = {"muster._native.Core", sizeof(py_core), 0, Py_TPFLAGS_DEFAULT, slots};
