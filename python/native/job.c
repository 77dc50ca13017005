/* The workers of the job, and barriers. */
#include "native.h"

static PyObject *worker_object(const muster_worker *worker) {
    return PyObject_CallFunction((PyObject *)py_types.worker, "((siK))", worker->name, worker->rank,
                                 (unsigned long long)worker->incarnation);
}

PyObject *py_worker(py_core *core, PyObject *key) {
    const char *name = NULL;
    int rank = 0;
    if (PyUnicode_Check(key) ? !py_to_text(key, &name) : !PyArg_Parse(key, "i", &rank))
        return NULL;
    muster_worker worker;
    py_wait wait = {0};
    if (!PY_WAIT(&wait, core,
                 name ? muster_worker_by_name(wait.agent, name, &worker)
                      : muster_worker_by_rank(wait.agent, rank, &worker)))
        return NULL;
    return worker_object(&worker);
}

PyObject *py_wait_for_worker(py_core *core, PyObject *args) {
    const char *name;
    double timeout;
    muster_worker worker;
    py_wait wait = {0};
    if (!PyArg_ParseTuple(args, "sO&", &name, py_to_timeout, &timeout) ||
        !PY_WAIT(&wait, core, muster_worker_wait(wait.agent, name, timeout, &worker)))
        return NULL;
    return worker_object(&worker);
}

PyObject *py_workers(py_core *core, PyObject *unused) {
    muster_worker *workers = NULL;
    size_t count = 0;
    py_wait wait = {0};
    PyObject *list =
        PY_WAIT(&wait, core, muster_workers(wait.agent, &workers, &count)) ? PyList_New(0) : NULL;
    for (size_t i = 0; list && i < count; i++) {
        PyObject *worker = worker_object(&workers[i]);
        if (!worker || PyList_Append(list, worker) < 0)
            Py_CLEAR(list);
        Py_XDECREF(worker);
    }
    muster_workers_free(workers);
    return list;
}

static void on_worker(muster_worker_event event, const muster_worker *worker, void *context) {
    static const char *const names[] = {[MUSTER_WORKER_JOINED] = "joined",
                                        [MUSTER_WORKER_LEFT] = "left",
                                        [MUSTER_WORKER_DIED] = "died"};
    const py_callback *watcher = context;
    py_visit visit;
    if (!py_visit_begin(&visit, watcher->core))
        return;
    py_visit_report(watcher->callable, PyObject_CallFunction(watcher->callable, "sN", names[event],
                                                             worker_object(worker)));
    py_visit_end(&visit);
}

PyObject *py_watch_workers(py_core *core, PyObject *callable) {
    py_callback *watcher = py_callback_new(core, callable);
    py_wait wait = {0};
    if (!watcher || !PY_WAIT(&wait, core, muster_workers_watch(wait.agent, on_worker, watcher)))
        return NULL;
    Py_RETURN_NONE;
}

PyObject *py_barrier(py_core *core, PyObject *args) {
    const char *name;
    PyObject *workers;
    muster_barrier_options options = {0};
    if (!PyArg_ParseTuple(args, "sOO&", &name, &workers, py_to_timeout, &options.timeout))
        return NULL;
    py_names names;
    py_wait wait = {0};
    bool done = py_names_read(&names, workers);
    options.workers = names.items;
    options.worker_count = names.count;
    done = done && PY_WAIT(&wait, core, muster_barrier(wait.agent, name, &options));
    py_names_clear(&names);
    return done ? Py_NewRef(Py_None) : NULL;
}
