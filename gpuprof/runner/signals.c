/* Keeps SIGTERM deadly while a Python handler saves the profile. Python runs handlers only when its
 * main thread returns from compiled code, which may be never. _signals.pyi documents the module. */
#include <Python.h>
#include <signal.h>

#ifdef __linux__
#include <pthread.h>
#include <time.h>
#include <unistd.h>

#define STUCK_LIMIT_S 3   /* for a handler to begin */
#define SAVING_LIMIT_S 20 /* for it to finish */
#endif

static volatile sig_atomic_t is_saving;
static int last_signal;

static void die_by(int number)
{
    signal(number, SIG_DFL);
    raise(number);
}

#ifdef __linux__
static void (*pythons_handler)(int);
static PyObject *rescue;
static pid_t guarded_process;
static timer_t timer;
static volatile sig_atomic_t is_counting, seconds;

static void *run_rescue(void *unused)
{
    PyGILState_STATE gil = PyGILState_Ensure();
    Py_XDECREF(PyObject_CallNoArgs(rescue));
    PyErr_Clear();
    PyGILState_Release(gil);
    return NULL;
}

static void on_tick(void)
{
    pthread_t thread;
    if (++seconds >= (is_saving ? SAVING_LIMIT_S : STUCK_LIMIT_S))
        die_by(SIGTERM);
    /* Making a thread here could deadlock, but then a later tick kills the process. Making it
     * beforehand would have Python warn at each fork. */
    else if (seconds == 1 && !is_saving)
        pthread_create(&thread, NULL, run_rescue, NULL);
}

static void on_sigterm(int number, siginfo_t *info, void *context)
{
    int saved_errno = errno;
    if (getpid() != guarded_process) /* just forked: Python would forget the signal */
        die_by(SIGTERM);
    else if (info->si_code == SI_TIMER && info->si_value.sival_ptr == &timer)
        on_tick();
    else if (!is_counting) {
        is_counting = 1;
        timer_settime(timer, 0, &(struct itimerspec){{1, 0}, {1, 0}}, NULL);
        pythons_handler(number);
    }
    errno = saved_errno;
}

static PyObject *guard(PyObject *module, PyObject *function)
{
    struct sigaction action;
    Py_XSETREF(rescue, Py_NewRef(function));
    if (guarded_process != getpid()) { /* a fork inherits no timer */
        struct sigevent event = {
            .sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGTERM, .sigev_value.sival_ptr = &timer};
        if (timer_create(CLOCK_MONOTONIC, &event, &timer) < 0)
            Py_RETURN_NONE;
        is_counting = is_saving = seconds = 0;
        guarded_process = getpid();
    }
    sigaction(SIGTERM, NULL, &action);
    if (!(action.sa_flags & SA_SIGINFO) && action.sa_handler != SIG_DFL &&
        action.sa_handler != SIG_IGN) {
        pythons_handler = action.sa_handler;
        action.sa_sigaction = on_sigterm;
        action.sa_flags |= SA_SIGINFO | SA_NODEFER;
        sigaction(SIGTERM, &action, NULL);
    }
    Py_RETURN_NONE;
}
#else
static PyObject *guard(PyObject *module, PyObject *function) { Py_RETURN_NONE; }
#endif

static PyObject *begin_saving(PyObject *module, PyObject *unused)
{
    is_saving = 1;
    Py_RETURN_NONE;
}

static PyObject *die(PyObject *module, PyObject *unused)
{
    die_by(SIGTERM);
    _Exit(128 + SIGTERM); /* SIGTERM is blocked, or we are a container's first process. */
}

static void die_by_last_signal(void) { die_by(last_signal); }

static PyObject *die_at_exit(PyObject *module, PyObject *args)
{
    if (!PyArg_ParseTuple(args, "i", &last_signal))
        return NULL;
    Py_AtExit(die_by_last_signal);
    Py_RETURN_NONE;
}

static PyMethodDef functions[] = {
    {"guard", guard, METH_O},
    {"begin_saving", begin_saving, METH_NOARGS},
    {"die", die, METH_NOARGS},
    {"die_at_exit", die_at_exit, METH_VARARGS},
    {NULL},
};

static PyModuleDef definition = {
    PyModuleDef_HEAD_INIT, "gpuprof.runner._signals", NULL, -1, functions,
};

PyMODINIT_FUNC PyInit__signals(void) { return PyModule_Create(&definition); }
