/* Keyword arguments as muster_options. The library checks their ranges. */
#include "native.h"

/* Each fills one field. What a field points to goes in the list `kept`. */
typedef bool reader(PyObject *value, void *field, PyObject *kept);

static bool read_text(PyObject *value, void *field, PyObject *kept) {
    PyObject *text = PyOS_FSPath(value);
    bool done = text && PyList_Append(kept, text) == 0 && py_to_text(text, field);
    Py_XDECREF(text);
    return done;
}

static bool read_int(PyObject *value, void *field, PyObject *kept) {
    return PyArg_Parse(value, "i", field);
}

static bool read_size(PyObject *value, void *field, PyObject *kept) {
    *(size_t *)field = PyLong_AsSize_t(value);
    return !PyErr_Occurred();
}

static bool read_seconds(PyObject *value, void *field, PyObject *kept) {
    const char *text;
    if (!PyUnicode_Check(value))
        return PyArg_Parse(value, "d", field);
    return py_to_text(value, &text) &&
           (muster_parse_duration(text, field) == MUSTER_OK || py_raise_last(NULL));
}

static bool read_optional_int(PyObject *value, void *field, PyObject *kept) {
    muster_optional_int *optional = field;
    optional->set = true;
    return read_int(value, &optional->value, kept);
}

static bool read_optional_seconds(PyObject *value, void *field, PyObject *kept) {
    muster_optional_seconds *optional = field;
    optional->set = true;
    return read_seconds(value, &optional->value, kept);
}

/* The place of the value among the words, from 1; or 0. */
static int choose(PyObject *value, const char *const *words, const char *summary) {
    for (int i = 0; PyUnicode_Check(value) && words[i]; i++)
        if (PyUnicode_CompareWithASCIIString(value, words[i]) == 0)
            return i + 1;
    PyErr_Format(PyExc_ValueError, "expected %s, not %R", summary, value);
    return 0;
}

static bool read_switch(PyObject *value, void *field, PyObject *kept) {
    static const char *const words[] = {"on", "off", "auto", NULL};
    muster_switch *choice = field;
    if (PyBool_Check(value))
        *choice = value == Py_True ? MUSTER_ON : MUSTER_OFF;
    else
        *choice = choose(value, words, "True, False or 'auto'");
    return *choice;
}

static bool read_transport(PyObject *value, void *field, PyObject *kept) {
    static const char *const words[] = {"auto", "tcp", "shm", "grpc", NULL};
    return (*(muster_transport *)field = choose(value, words, "'auto', 'tcp', 'shm' or 'grpc'"));
}

static bool read_log_level(PyObject *value, void *field, PyObject *kept) {
    static const char *const words[] = {"off", "error", "warning", "info", "debug", NULL};
    return (*(muster_log_level *)field =
                choose(value, words, "'off', 'error', 'warning', 'info' or 'debug'"));
}

/* clang-format off */
#define FIELD(name, kind) {#name, offsetof(muster_options, name), read_##kind}

static const struct field {
    const char *name;
    size_t offset;
    reader *read;
} fields[] = {
    FIELD(store, text),
    FIELD(master, text),
    FIELD(job, text),
    FIELD(name, text),
    FIELD(rank, optional_int),
    FIELD(world_size, int),
    FIELD(elastic, switch),
    FIELD(store_host, switch),
    FIELD(token, text),
    FIELD(token_file, text),
    FIELD(auth, switch),
    FIELD(transport, transport),
    FIELD(max_pipes, int),
    FIELD(mesh, switch),
    FIELD(interface, text),
    FIELD(advertise, text),
    FIELD(port_range, text),
    FIELD(join_timeout, seconds),
    FIELD(call_timeout, seconds),
    FIELD(shutdown_timeout, seconds),
    FIELD(liveness_timeout, seconds),
    FIELD(idle_timeout, seconds),
    FIELD(poll, optional_seconds),
    FIELD(handler_threads, int),
    FIELD(max_threads, int),
    FIELD(max_message_size, size),
    FIELD(max_queued_bytes, size),
    FIELD(log, log_level),
    FIELD(tls_certificate, text),
    FIELD(tls_key, text),
    FIELD(tls_authority, text),
    FIELD(tls_name, text),
    FIELD(tls_mutual, switch),
    FIELD(grpc_auth, switch),
    FIELD(grpc_listen, text),
    FIELD(grpc_token, text),
    FIELD(grpc_authority, text),
    FIELD(grpc_certificate, text),
    FIELD(grpc_key, text),
    FIELD(grpc_max_message_size, size),
    FIELD(role, text),
    FIELD(role_index, optional_int),
    FIELD(local_rank, optional_int),
    FIELD(replica, optional_int),
};
/* clang-format on */

static void blame(PyObject *name) {
    PyObject *type, *error, *traceback;
    PyErr_Fetch(&type, &error, &traceback);
    PyErr_Format(type, "option %R: %S", name, error ? error : Py_None);
    Py_XDECREF(type);
    Py_XDECREF(error);
    Py_XDECREF(traceback);
}

static bool read_option(muster_options *options, PyObject *name, PyObject *value, PyObject *kept) {
    for (const struct field *field = fields; field < fields + py_countof(fields); field++) {
        if (PyUnicode_CompareWithASCIIString(name, field->name) != 0)
            continue;
        if (value == Py_None || field->read(value, (char *)options + field->offset, kept))
            return true;
        blame(name);
        return false;
    }
    PyErr_Format(PyExc_TypeError, "an agent has no option %R", name);
    return false;
}

PyObject *py_options_read(muster_options *options, PyObject *keywords) {
    *options = (muster_options){0};
    PyObject *kept = PyArg_ValidateKeywordArguments(keywords) ? PyList_New(0) : NULL;
    PyObject *name, *value;
    for (Py_ssize_t at = 0; kept && PyDict_Next(keywords, &at, &name, &value);)
        if (!read_option(options, name, value, kept))
            Py_CLEAR(kept);
    return kept;
}
