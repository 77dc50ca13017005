/* The agent's store. Values are parsed as "s#" or "z#", which take only what cannot change. */
#include "native.h"

#define STORE muster_agent_store(wait.agent)

static PyObject *none_if(bool done) {
    return done ? Py_NewRef(Py_None) : NULL;
}

/* Each of these two frees the entries. */
static PyObject *value_if(bool done, muster_entry *entry) {
    PyObject *value =
        done && entry ? PyBytes_FromStringAndSize(entry->value, (Py_ssize_t)entry->size) : NULL;
    muster_entries_free(entry);
    return value;
}

static PyObject *pair_of(const muster_entry *entry) {
    return Py_BuildValue("Ny#", PyUnicode_DecodeUTF8(entry->key, strlen(entry->key), "replace"),
                         entry->value, (Py_ssize_t)entry->size);
}

static PyObject *pairs_if(bool done, muster_entry *entries, size_t count) {
    PyObject *list = done ? PyList_New(0) : NULL;
    for (size_t i = 0; list && entries && i < count; i++) {
        PyObject *pair = pair_of(&entries[i]);
        if (!pair || PyList_Append(list, pair) < 0)
            Py_CLEAR(list);
        Py_XDECREF(pair);
    }
    muster_entries_free(entries);
    return list;
}

PyObject *py_store_set(py_core *core, PyObject *args) {
    const char *key, *value;
    Py_ssize_t size;
    int ephemeral;
    py_wait wait = {0};
    return none_if(PyArg_ParseTuple(args, "ss#p", &key, &value, &size, &ephemeral) &&
                   PY_WAIT(&wait, core,
                           ephemeral ? muster_store_set_ephemeral(STORE, key, value, size)
                                     : muster_store_set(STORE, key, value, size)));
}

PyObject *py_store_get(py_core *core, PyObject *args) {
    const char *key;
    muster_entry *entry = NULL;
    py_wait wait = {0};
    bool done = PyArg_ParseTuple(args, "s", &key) &&
                PY_WAIT(&wait, core, muster_store_get(STORE, key, &entry));
    return value_if(done, entry);
}

PyObject *py_store_get_many(py_core *core, PyObject *sequence) {
    py_names keys;
    muster_entry *entries = NULL;
    py_wait wait = {0};
    bool done =
        py_names_read(&keys, sequence) &&
        PY_WAIT(&wait, core, muster_store_get_many(STORE, keys.items, keys.count, &entries));
    py_names_clear(&keys);
    return pairs_if(done, entries, keys.count);
}

PyObject *py_store_add(py_core *core, PyObject *args) {
    const char *key;
    long long amount;
    int64_t total = 0;
    py_wait wait = {0};
    if (!PyArg_ParseTuple(args, "sL", &key, &amount) ||
        !PY_WAIT(&wait, core, muster_store_add(STORE, key, amount, &total)))
        return NULL;
    return PyLong_FromLongLong(total);
}

PyObject *py_store_compare_set(py_core *core, PyObject *args) {
    const char *key, *expected, *value;
    Py_ssize_t expected_size, size;
    py_wait wait = {0};
    return none_if(
        PyArg_ParseTuple(args, "sz#s#", &key, &expected, &expected_size, &value, &size) &&
        PY_WAIT(&wait, core,
                muster_store_compare_set(STORE, key, expected, expected_size, value, size)));
}

PyObject *py_store_delete(py_core *core, PyObject *args) {
    const char *key;
    py_wait wait = {0};
    return none_if(PyArg_ParseTuple(args, "s", &key) &&
                   PY_WAIT(&wait, core, muster_store_delete(STORE, key)));
}

PyObject *py_store_list(py_core *core, PyObject *args) {
    const char *prefix;
    muster_entry *entries = NULL;
    size_t count = 0;
    py_wait wait = {0};
    bool done = PyArg_ParseTuple(args, "s", &prefix) &&
                PY_WAIT(&wait, core, muster_store_list(STORE, prefix, &entries, &count));
    return pairs_if(done, entries, count);
}

PyObject *py_store_wait(py_core *core, PyObject *args) {
    const char *key;
    double timeout;
    muster_entry *entry = NULL;
    py_wait wait = {0};
    bool done = PyArg_ParseTuple(args, "sO&", &key, py_to_timeout, &timeout) &&
                PY_WAIT(&wait, core, muster_store_wait(STORE, key, timeout, &entry));
    return value_if(done, entry);
}

static void on_change(const muster_entry *entry, void *context) {
    const py_callback *watcher = context;
    py_visit visit;
    if (!py_visit_begin(&visit, watcher->core))
        return;
    PyObject *pair = pair_of(entry);
    py_visit_report(watcher->callable, pair ? PyObject_CallObject(watcher->callable, pair) : NULL);
    Py_XDECREF(pair);
    py_visit_end(&visit);
}

PyObject *py_store_watch(py_core *core, PyObject *args) {
    const char *prefix;
    PyObject *callable;
    if (!PyArg_ParseTuple(args, "sO", &prefix, &callable))
        return NULL;
    py_callback *watcher = py_callback_new(core, callable);
    muster_watch *watch = NULL;
    py_wait wait = {0};
    if (!watcher ||
        !PY_WAIT(&wait, core, muster_store_watch(STORE, prefix, on_change, watcher, &watch)))
        return NULL;
    return PyLong_FromVoidPtr(watch);
}

static muster_status free_watch(muster_watch *watch) {
    muster_watch_free(watch);
    return MUSTER_OK;
}

PyObject *py_store_unwatch(py_core *core, PyObject *address) {
    muster_watch *watch = PyLong_AsVoidPtr(address);
    py_wait wait = {0};
    return none_if(!PyErr_Occurred() && (!core->agent || PY_WAIT(&wait, core, free_watch(watch))));
}
