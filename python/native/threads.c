/* Python's threads in the library, and the library's threads in Python. */
#include "native.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>

static _Thread_local py_wait *innermost_wait;
static _Thread_local int visits;

/* The gate. A thread that Python does not know must not touch an interpreter that is ending. */

static atomic_bool exiting;
static atomic_int at_gate;

static bool gate_enter(void) {
    at_gate++;
    if (!exiting)
        return true;
    at_gate--;
    return false;
}

static void gate_leave(void) {
    at_gate--;
}

static void gate_reset(void) {
    at_gate = 0;
}

PyObject *py_refuse_callbacks(PyObject *module, PyObject *unused) {
    exiting = true;
    PyThreadState *thread = PyEval_SaveThread();
    while (at_gate)
        nanosleep(&(struct timespec){.tv_nsec = 100000}, NULL);
    PyEval_RestoreThread(thread);
    Py_RETURN_NONE;
}

/* Loans. Those that come back wait in a list for the next thread that has the GIL. */

typedef struct loan {
    PyObject *object;
    struct loan *next;
} loan;

static loan *_Atomic returned;

void *py_loan_new(PyObject *object) {
    loan *self = malloc(sizeof *self);
    if (!self)
        return PyErr_NoMemory();
    self->object = Py_NewRef(object);
    return self;
}

static void collect_loans(void) {
    if (!returned)
        return;
    for (loan *next, *self = atomic_exchange(&returned, NULL); self; self = next) {
        next = self->next;
        Py_DECREF(self->object);
        free(self);
    }
}

/* Python's queue of pending calls is short and shared, so this takes one place in it at most. */
static atomic_bool collection_due;

static int collect_when_due(void *unused) {
    collection_due = false;
    collect_loans();
    return 0;
}

void py_loan_return(void *context) {
    loan *self = context;
    loan *next = returned;
    do
        self->next = next;
    while (!atomic_compare_exchange_weak(&returned, &next, self));
    if (!atomic_exchange(&collection_due, true) && gate_enter()) {
        if (Py_AddPendingCall(collect_when_due, NULL) < 0)
            collection_due = false;
        gate_leave();
    }
}

/* Waits. */

static bool check_signals(void *unused) {
    py_wait *wait = innermost_wait;
    if (!wait)
        return false; /* some other code of this thread is using the library */
    if (!wait->interrupted) {
        PyEval_RestoreThread(wait->thread);
        collect_loans();
        wait->interrupted = PyErr_CheckSignals() < 0;
        PyEval_SaveThread();
    }
    return wait->interrupted;
}

bool py_wait_begin(py_wait *wait, py_core *core) {
    collect_loans();
    wait->status = MUSTER_SHUT_DOWN;
    if (core && !py_core_is_open(core))
        return false;
    if (core) {
        core->users++;
        wait->agent = core->agent;
    }
    wait->core = core;
    wait->interrupted = false;
    wait->outer = innermost_wait;
    innermost_wait = wait;
    if (!visits) /* Python runs signal handlers on its main thread alone */
        muster_interrupt_when(check_signals, NULL);
    wait->thread = PyEval_SaveThread();
    return true;
}

bool py_wait_end(py_wait *wait, muster_status status) {
    PyEval_RestoreThread(wait->thread);
    innermost_wait = wait->outer;
    if (wait->core)
        wait->core->users--;
    wait->status = status;
    if (wait->interrupted)
        return false;
    return status == MUSTER_OK || py_raise_last(wait->function);
}

bool py_within_library(void) {
    return visits || innermost_wait;
}

/* Visits. A thread keeps the state that it is given at its first, since making one costs more than
 * a whole call, and so that threading.local() works in handlers. */

static pthread_key_t kept_state;

/* The library's threads block every signal, and so would each process that a handler starts, which
 * could then not be terminated. So from its first visit a thread has this mask, as Python's own
 * threads have their maker's. */
static sigset_t visitors_mask;

void py_share_signal_mask(void) {
    pthread_sigmask(SIG_SETMASK, NULL, &visitors_mask);
}

/* At the thread's end, when Python may already have forgotten which state is its. */
static void drop_state(void *kept) {
    if (!gate_enter())
        return;
    PyGILState_STATE state = PyGILState_Ensure();
    bool forgotten = PyThreadState_Get() != kept;
    if (forgotten)
        PyThreadState_Clear(kept);
    else
        PyGILState_Release(PyGILState_LOCKED);
    PyGILState_Release(state);
    if (forgotten)
        PyThreadState_Delete(kept);
    gate_leave();
}

bool py_visit_begin(py_visit *visit, py_core *core) {
    if (!gate_enter())
        return false;
    bool is_new = !PyGILState_GetThisThreadState();
    *visit = (py_visit){core, PyGILState_Ensure()};
    gate_leave();
    if (is_new)
        pthread_sigmask(SIG_SETMASK, &visitors_mask, NULL);
    if (is_new && pthread_setspecific(kept_state, PyThreadState_Get()) == 0)
        PyGILState_Ensure();
    visits++;
    if (core)
        core->users++;
    collect_loans();
    return true;
}

void py_visit_end(py_visit *visit) {
    if (visit->core)
        visit->core->users--;
    visits--;
    PyGILState_Release(visit->state);
}

void py_visit_report(PyObject *callback, PyObject *result) {
    if (result)
        Py_DECREF(result);
    else
        PyErr_WriteUnraisable(callback);
}

bool py_threads_init(void) {
    errno = pthread_key_create(&kept_state, drop_state);
    if (!errno)
        errno = pthread_atfork(NULL, NULL, gate_reset);
    return !errno || PyErr_SetFromErrno(PyExc_OSError);
}
