/* muster._native: the C half of the Python package, over the library's public headers. Its
 * interface is in _native.pyi.
 *
 * Everything here needs the GIL unless it says otherwise, and a function that fails has set an
 * exception. No Python runs under the agent's lock or on the way of its loop: every handler and
 * callback that needs the GIL is an ordinary one, so heartbeats never wait for it. */
#ifndef MUSTER_PYTHON_NATIVE_H
#define MUSTER_PYTHON_NATIVE_H

#include <Python.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <muster/muster.h>

#define py_countof(array) (sizeof(array) / sizeof *(array))

/* clang-format off */
#define PY_METHOD(name, function, flags) \
    {name, (PyCFunction)(void (*)(void))(function), flags, NULL}
/* clang-format on */

/* For a function that returns a bool: raises, and is false. */
#define PY_FAIL(raise) ((void)(raise), false)

/* For the types that only the extension makes. */
#define PY_INTERNAL_TYPE (Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION)

/* Pickles go only to functions with reserved names, which the front door does not reach and C
 * workers do not serve. So a reply that is unpickled was pickled by a member.
 *
 * The names hold the version of what is pickled, so that another is refused before it is loaded. */
#define PY_APPLY "muster.py.v1"            /* runs the callable that it is sent */
#define PY_FUNCTION_PREFIX "muster.py.v1." /* before the name of a registered function */

typedef struct py_core py_core;

/* module.c: what the extension uses of Python's and the package's own. */

extern struct py_imports {
    PyObject *dumps, *loads, *protocol, *function_type, *coroutine_type;
    PyObject *make_error, *failure_type, *describe, *future_type, *message_type, *pack, *dump;
} py_imports;

extern struct py_types {
    PyTypeObject *core, *call, *handle, *group, *request, *tensor, *worker;
} py_types;

extern PyType_Spec py_core_spec, py_call_spec, py_handle_spec, py_group_spec, py_request_spec,
    py_tensor_spec;

bool py_imports_load(void);

/* A zeroed instance, and the last step of its dealloc. */
void *py_new(PyTypeObject *type);
void py_delete(void *object);

/* Each raises a muster.Error and returns NULL. `function` is what PY_APPLY was to run, or NULL. */
PyObject *py_raise(muster_status status, const char *message);
PyObject *py_raise_last(PyObject *function);

/* arguments.c. The first three are converters for "O&". */

/* A timeout as the library takes it: None is the default, and 0 is MUSTER_NO_WAIT. */
int py_to_timeout(PyObject *object, void *seconds);

int py_to_text(PyObject *object, void *text);

/* A sequence of strings, or None. Clear it whether or not this fails. */
typedef struct py_names {
    const char **items;
    size_t count;
    PyObject *owner;
} py_names;

bool py_names_read(py_names *names, PyObject *sequence);
void py_names_clear(py_names *names);

/* options.c. The strings live as long as what is returned. */
PyObject *py_options_read(muster_options *options, PyObject *keywords);

/* threads.c: crossing between Python and the library, in both directions. */

typedef struct py_wait {
    muster_agent *agent;
    muster_status status;
    PyObject *function; /* for py_raise_last() */

    py_core *core;
    PyThreadState *thread;
    bool interrupted;
    struct py_wait *outer;
} py_wait;

/* Runs the operation without the GIL, answering signals, and raises its error. Meanwhile
 * `wait->agent` is not freed; `core` may be NULL if the operation needs none. A signal can make
 * this fail although the operation succeeded, so free its results in either case. */
#define PY_WAIT(wait, core, operation) (py_wait_begin(wait, core) && py_wait_end(wait, operation))
bool py_wait_begin(py_wait *wait, py_core *core);
bool py_wait_end(py_wait *wait, muster_status status);

/* Without the GIL: takes it for one of the library's callbacks, unless the interpreter is exiting.
 */
typedef struct py_visit {
    py_core *core;
    PyGILState_STATE state;
} py_visit;

bool py_visit_begin(py_visit *visit, py_core *core);
void py_visit_end(py_visit *visit);

/* Gives this thread's signal mask to those that visit for the first time. */
void py_share_signal_mask(void);

/* Ends a callback whose outcome nobody can be given. Takes the result, which may be NULL. */
void py_visit_report(PyObject *callback, PyObject *result);

/* Whether this thread is in a callback, or in a signal handler amid a wait. */
bool py_within_library(void);

/* Keeps an object for the library. Giving it back needs no GIL and never waits for it. */
void *py_loan_new(PyObject *object);
void py_loan_return(void *context);

bool py_threads_init(void);
PyObject *py_refuse_callbacks(PyObject *module, PyObject *unused);

/* core.c: an agent. It holds a reference to itself until it is closed. */

/* The context of a handler or a watcher, which lasts until then too. */
typedef struct py_callback {
    py_core *core;
    PyObject *callable;
    bool raw, serial;
    struct py_callback *next;
} py_callback;

struct py_core {
    PyObject head;
    muster_agent *agent; /* NULL once closed */
    pid_t process;
    bool pickles;
    bool copies_arrays; /* and lends only PyTorch's tensors, as its RPC does */
    int users;          /* threads that may have let go of the GIL, and count on the agent */
    py_callback *callbacks;
    PyObject *serial; /* a list of the serial functions */
    PyObject *defer;
    PyObject *deferred;         /* by the addresses of requests, those of their Python objects */
    PyObject *facts, *counters; /* once closed */
};

/* Each raises if the answer is no. */
bool py_core_is_open(const py_core *core);
bool py_core_allows_pickles(const py_core *core);

py_callback *py_callback_new(py_core *core, PyObject *callable);

/* The methods of Core that are in other files. */
typedef PyObject *py_method(py_core *core, PyObject *args);
typedef PyObject *py_fast_method(py_core *core, PyObject *const *args, Py_ssize_t count);

py_fast_method py_call, py_call_async, py_call_one_way, py_call_remote;
py_method py_register, py_reference_new, py_reference_import, py_group_new;
py_method py_worker, py_wait_for_worker, py_workers, py_watch_workers, py_barrier;
py_method py_store_set, py_store_get, py_store_get_many, py_store_add, py_store_compare_set,
    py_store_delete, py_store_list, py_store_wait, py_store_watch, py_store_unwatch;

/* tensor.c, and dlpack.c. */

typedef struct py_tensor {
    PyObject head;
    muster_tensor tensor;
    bool read_only;
    PyObject *owner;     /* of the data */
    Py_ssize_t *extents; /* the shape again, and then the strides */
} py_tensor;

/* A Tensor for memory that belongs to `owner`. */
PyObject *py_tensor_wrap(const muster_tensor *tensor, PyObject *owner);

/* A Tensor for `view`, which is copied if it is not contiguous. */
PyObject *py_tensor_from_view(const Py_buffer *view, muster_dtype dtype, PyObject *owner);

PyObject *py_dlpack_import(PyObject *source);
PyObject *py_dlpack_export(py_tensor *self, PyObject *args, PyObject *keywords);

/* codec.c: Python values as messages. A raw value is a Message, and any other is pickled. */

typedef struct py_outgoing {
    muster_message message;
    size_t size;
    bool has_arrays; /* tensors that are not PyTorch's */
    PyObject *owner;
} py_outgoing;

bool py_encode(py_outgoing *outgoing, PyObject *value, bool raw);

/* Saves the library a copy of what is large. Only the body is sure to stay unchanged. */
bool py_outgoing_lend(py_outgoing *outgoing, const py_core *core, bool tensors_too);
bool py_outgoing_is_large(const py_outgoing *outgoing);

/* `taken` says that the library accepted the message. */
void py_outgoing_clear(py_outgoing *outgoing, bool taken);

/* `owner` keeps the message, and may be NULL if that has no tensors. A Failure is raised. */
PyObject *py_decode(py_core *core, const muster_message *message, PyObject *owner, bool raw);
PyObject *py_decode_tensors(const muster_message *message, PyObject *owner);

/* An owner that ends with muster_result_free(), as it does at once if this fails. */
PyObject *py_result_owner(muster_message *result);

/* Takes a value or NULL, and returns it unless it is a Failure, whose exception it raises. */
PyObject *py_unless_failure(PyObject *value);

PyObject *py_decoding_core(PyObject *module, PyObject *unused);

/* future.c: a call in progress. */

typedef struct py_future {
    PyObject head;
    muster_future *future; /* for its maker to fill */
    py_core *core;
    PyObject *function; /* for py_raise_last() */
    void *loan;         /* a collective's memory, which has its result; else NULL */
    bool raw, has_callback;
} py_future;

py_future *py_future_new(py_core *core, bool raw);

/* reference.c. */

typedef struct py_handle {
    PyObject head;
    muster_reference *reference; /* for its maker to fill */
    py_core *core;
} py_handle;

py_handle *py_handle_new(py_core *core);

/* Describes a value as an object, which is to be destroyed by the library or by py_object_clear().
 */
bool py_object_init(muster_object *object, py_core *core, PyObject *value);
void py_object_clear(muster_object *object);
PyObject *py_object_value(const muster_object *object);

/* answer.c, request.c and handler.c: serving. */

/* A request that is owed an answer. */
typedef struct py_debt {
    py_core *core;
    muster_request *request;
    bool raw, serial;
} py_debt;

/* Answers with the value, or if that is NULL with the current exception. Leaves none set. */
void py_answer(const py_debt *debt, PyObject *value);

typedef struct py_request {
    PyObject head;
    py_debt debt; /* its request is NULL once answered */
    PyObject *caller, *body, *tensors, *object;
    unsigned long long caller_incarnation;
    PyObject *address; /* once deferred */
    PyObject *on_cancel;
    bool from_outside, cancelled;
} py_request;

/* For a request's own handler. The first sets `*owner` only if the message has tensors. */
bool py_request_keep_tensors(muster_request *request, PyObject **owner);
py_request *py_request_new(const py_debt *debt, PyObject *object);
bool py_request_defer(py_request *self, PyObject *later);

/* py_answer(), unless it has been answered. */
void py_request_answer(py_request *self, PyObject *value);

bool py_serve_callables(py_core *core);
PyObject *py_current_request(PyObject *module, PyObject *unused);

#endif
