/* The SIGSEGV handler. It opens the protected pages that compiled code touches, and passes every
 * other fault on to the program's own handler. */
#include "guard.h"

#include <unistd.h>

/* An array's first fault downloads this much, and each later one eight times more. So a look at
 * one row does not move a large matrix, and a pass over all of it takes few copies. */
#define FIRST_WINDOW (64 << 10)

static struct sigaction programs_handler; /* what SIGSEGV would do without us */
static pid_t handling_process;            /* 0 while our handler is not installed */
static unsigned n_starts;

static bool resolve_fault(char *address)
{
    if (guard_holds_lock())
        return false;
    guard_lock();
    Region *region = region_at(address);
    Offset within = region && address >= region->pages ? address - region->pages : -1;
    bool is_ours = within >= 0 && within / page_size < region->n_pages;
    PageState state = is_ours ? region->states[within / page_size] : ON_HOST;
    if (state != ON_HOST && !region->map) /* The program used an array after freeing it. */
        is_ours = false;
    else if (state != ON_HOST) { /* If it is ON_HOST, another thread got here first. */
        /* A page moves one state at a time, so a write to one on the device faults twice. */
        int growth = 3 * Py_MIN(region->n_faults, 10);
        Offset window = Py_MAX(FIRST_WINDOW, page_size) << growth;
        Offset head = region->pages - region->start, start = within / window * window + head;
        Offset stop = start + window + page_size > region->size ? region->size : start + window;
        region->n_faults++;
        start = start == head ? 0 : start;
        unprotect_and_book(region, start, stop, state - 1, "read by compiled code");
    }
    guard_unlock();
    return is_ours;
}

static void pass_on(int number, siginfo_t *details, void *context)
{
    struct sigaction action = programs_handler;
    if (action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN) {
        if (action.sa_handler == SIG_IGN && details->si_code <= 0)
            return;
        sigaction(number, &action, NULL); /* a real fault happens again, without us */
        if (details->si_code <= 0)
            raise(number);
        return;
    }
    if (action.sa_flags & SA_RESETHAND)
        programs_handler = (struct sigaction){.sa_handler = SIG_DFL};
    if (action.sa_flags & SA_SIGINFO)
        action.sa_sigaction(number, details, context);
    else
        action.sa_handler(number);
}

static void on_fault(int number, siginfo_t *details, void *context)
{
    /* The guard may have opened and dropped the page since the fault, so each gets a second try. */
    static _Thread_local struct {
        void *address;
        unsigned n_starts;
    } tried;
    int saved = errno;
    if (details->si_code <= 0)
        pass_on(number, details, context);
    else if (!resolve_fault(details->si_addr)) {
        bool is_second = tried.address == details->si_addr && tried.n_starts == n_starts;
        tried.address = details->si_addr;
        tried.n_starts = is_second ? 0 : n_starts;
        if (is_second)
            pass_on(number, details, context);
    }
    errno = saved;
}

bool faults_are_caught(void)
{
    struct sigaction current;
    return !sigaction(SIGSEGV, NULL, &current) && current.sa_sigaction == on_fault;
}

/* Notes the program's new handler, such as faulthandler's, and leaves ours installed. It returns
 * false in a child of vfork, which shares our memory but must reset only its own handlers. */
bool faults_swap_handler(const struct sigaction *action, struct sigaction *old)
{
    if (handling_process != getpid())
        return false;
    struct sigaction previous = programs_handler;
    if (action)
        programs_handler = *action;
    if (old)
        *old = previous;
    return true;
}

void faults_start(void)
{
    struct sigaction ours = {.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO | SA_NODEFER};
    if (!faults_are_caught())
        sigaction(SIGSEGV, &ours, &programs_handler);
    handling_process = getpid();
    n_starts++;
}

void faults_stop(void)
{
    if (handling_process && faults_are_caught())
        sigaction(SIGSEGV, &programs_handler, NULL);
    handling_process = 0;
}
