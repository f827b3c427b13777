/* The page guard keeps a device result on the device until the host touches it.
 *
 * Faults and system calls arrive on any thread, with or without the GIL, so one lock protects all
 * of the guard's state. Nothing touches a protected page while holding it. A fault is synchronous,
 * and never happens inside malloc or the CUDA driver, so its handler may call both.
 *
 * Each file calls only those listed before it. control.c, which starts and stops them, is last. */
#ifndef GPUPROF_GUARD_H
#define GPUPROF_GUARD_H

#include "../../../capture/core/observer.h"
#include "../memory.h"

#include <signal.h>

/* ---- driver.c: downloads through the CUDA driver ---- */

const char *driver_connect(int device); /* returns NULL, or what went wrong */
int driver_download(void *host, uintptr_t device, size_t size, double *seconds);

/* ---- regions.c: the table of allocations that may be guarded, and the lock ---- */

struct Region {
    char *start;
    Offset size;
    char *pages; /* its first whole page; the bytes outside its whole pages are its *edges* */
    Offset n_pages;
    ByteMap *map;
    int pins;        /* While this is above 0, no more of its pages are protected. */
    int n_faults;    /* since the device last wrote to it */
    bool is_result;  /* We mapped its pages, so it has no edges, and it outlives the profile. */
    bool was_peeked; /* It was downloaded for gpuprof's own use, not the program's. */
    Region *next_spare;
    uint8_t states[]; /* a PageState for each page */
};

extern MemoryObserver observer;
extern Offset page_size;
extern bool guarding, table_was_full;

bool guard_holds_lock(void);
bool region_exists_at(const void *address); /* needs no lock */
Region *region_at(const void *address);
Region *region_add(char *start, Offset size, char *pages, Offset n_pages, PageState state);
void region_remove(Region *region);
void regions_visit(void (*visit)(Region *)); /* `visit` may remove the region */

/* ---- pages.c: moving pages between states ---- */

typedef struct {
    Offset bytes;
    double seconds;
    int failure; /* the driver's status, if data was lost */
} Copied;

extern Copied copied;         /* downloaded since this was last cleared */
extern Offset unbooked_bytes; /* downloaded, and not booked as a transfer */

_Noreturn void die(const char *message);
void pages_unprotect(Region *region, Offset start, Offset stop, PageState state);
void pages_open(Region *region); /* makes all writable, and downloads nothing */
void pages_hide_unread(Region *region);
bool pages_are(const Region *region, PageState state);

/* ---- results.c: arrays that are born on the device ---- */

int results_init(PyTypeObject *map_type);
PyObject *results_new(PyObject *const *args, Py_ssize_t count); /* `new_result` in _memory.pyi */
void results_drop_spares(void);

/* ---- journal.c: downloads that no hook asked for, with the stack that caused each ---- */

extern bool any_peeked;

/* With a cause, the program needs the download, so it is booked as a transfer. Needs the lock. */
void unprotect_and_book(Region *region, Offset start, Offset stop, PageState state,
                        const char *cause);
void journal_op_ending(double op_s);
PyObject *journal_take(PyObject *module, PyObject *unused);

/* ---- faults.c: the SIGSEGV handler ---- */

void faults_start(void);
void faults_stop(void);
bool faults_are_caught(void);
bool faults_swap_handler(const struct sigaction *action, struct sigaction *old);

/* ---- system_calls.c, linker.c: standing in for the C library's functions ---- */

typedef struct {
    const char *name;
    void *stand_in, **original;
} Interposed;

extern const Interposed interposed[]; /* ends with a NULL name */

bool linker_interpose(void); /* returns true if there were new libraries */
void linker_restore(void);

#endif
