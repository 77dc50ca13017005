/* The module, its types and its imports. Their state is the process's, as the library's threads
 * are, so there is one interpreter. */
#include "native.h"

struct py_imports py_imports;
struct py_types py_types;

/* The package imports the extension, so this waits for the first agent. */
bool py_imports_load(void) {
    static const struct {
        const char *module, *name;
        PyObject **place;
    } imports[] = {
        {"_pickle", "dumps", &py_imports.dumps},
        {"_pickle", "loads", &py_imports.loads},
        {"types", "FunctionType", &py_imports.function_type},
        {"types", "CoroutineType", &py_imports.coroutine_type},
        {"muster._errors", "make", &py_imports.make_error},
        {"muster._failure", "Failure", &py_imports.failure_type},
        {"muster._failure", "describe", &py_imports.describe},
        {"muster._future", "Future", &py_imports.future_type},
        {"muster._message", "Message", &py_imports.message_type},
        {"muster._message", "pack", &py_imports.pack},
        {"muster._pickling", "PROTOCOL", &py_imports.protocol},
        {"muster._pickling", "dump", &py_imports.dump},
    };
    for (size_t i = 0; i < py_countof(imports); i++) {
        if (*imports[i].place)
            continue;
        PyObject *module = PyImport_ImportModule(imports[i].module);
        PyObject *value = module ? PyObject_GetAttrString(module, imports[i].name) : NULL;
        Py_XDECREF(module);
        if (!value)
            return false;
        *imports[i].place = value;
    }
    return true;
}

void *py_new(PyTypeObject *type) {
    return PyType_GenericAlloc(type, 0);
}

void py_delete(void *object) {
    PyObject *type = (PyObject *)Py_TYPE((PyObject *)object);
    PyObject_Free(object);
    Py_DECREF(type);
}

static PyObject *raise_error(const muster_error *error, PyObject *function) {
    PyObject *exception =
        PyObject_CallFunction(py_imports.make_error, "syyOiO", muster_status_name(error->status),
                              error->message, error->detail ? error->detail : "",
                              error->delivery == MUSTER_MAY_HAVE_RUN ? Py_True : Py_False,
                              error->code, function ? function : Py_None);
    if (exception)
        PyErr_SetObject((PyObject *)Py_TYPE(exception), exception);
    Py_XDECREF(exception);
    return NULL;
}

PyObject *py_raise(muster_status status, const char *message) {
    return raise_error(&(muster_error){.status = status, .message = message, .detail = message},
                       NULL);
}

PyObject *py_raise_last(PyObject *function) {
    return raise_error(muster_last_error(), function);
}

static bool add_types(PyObject *module) {
    static const struct {
        PyType_Spec *spec;
        PyTypeObject **place;
    } types[] = {
        {&py_core_spec, &py_types.core},       {&py_call_spec, &py_types.call},
        {&py_handle_spec, &py_types.handle},   {&py_group_spec, &py_types.group},
        {&py_request_spec, &py_types.request}, {&py_tensor_spec, &py_types.tensor},
    };
    static PyStructSequence_Field fields[] = {
        {"name", NULL},
        {"rank", NULL},
        {"incarnation", "Differs each time that the name joins."},
        {NULL, NULL},
    };
    static PyStructSequence_Desc worker = {"muster.Worker", "A worker of the job.", fields, 3};
    for (size_t i = 0; i < py_countof(types); i++) {
        *types[i].place = (PyTypeObject *)PyType_FromSpec(types[i].spec);
        if (!*types[i].place || PyModule_AddType(module, *types[i].place) < 0)
            return false;
    }
    py_types.worker = PyStructSequence_NewType(&worker);
    return py_types.worker && PyModule_AddType(module, py_types.worker) == 0;
}

PyMODINIT_FUNC PyInit__native(void);

PyMODINIT_FUNC PyInit__native(void) { /* NOLINT(*-reserved-identifier,cert-dcl*): Python's name */
    static PyMethodDef functions[] = {
        {"current_request", py_current_request, METH_NOARGS, NULL},
        {"decoding_core", py_decoding_core, METH_NOARGS, NULL},
        {"refuse_callbacks", py_refuse_callbacks, METH_NOARGS, NULL},
        {0},
    };
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "muster._native",
                                     .m_size = -1, .m_methods = functions};
    PyObject *module = PyModule_Create(&definition);
    if (module && py_threads_init() && add_types(module) &&
        PyModule_AddStringConstant(module, "version", muster_version()) == 0 &&
        PyModule_AddStringConstant(module, "FUNCTION_PREFIX", PY_FUNCTION_PREFIX) == 0 &&
        PyModule_AddStringConstant(module, "APPLY", PY_APPLY) == 0 &&
        PyModule_AddIntConstant(module, "MAX_TENSORS", MUSTER_MAX_TENSORS) == 0)
        return module;
    Py_XDECREF(module);
    return NULL;
}
