/* Starts and stops the guard, and follows allocations from birth to release. */
#include "guard.h"

#include <pthread.h>
#include <unistd.h>

#define PINNED_FOREVER (INT_MAX / 2) /* a count of pins that never drops to 0 */

static const char *why_stopped; /* NULL unless the guard stopped by itself */
static PyObject *DataLost;

/* ---- regions and their twins ---- */

static void never_guard(Region *region)
{
    region->pins = PINNED_FOREVER;
    unprotect_and_book(region, 0, region->size, ON_HOST, NULL);
}

void guard_attach(ByteMap *map, bool is_owner)
{
    guard_lock();
    Region *region = guarding ? region_at(map->host) : NULL;
    if (region && is_owner && !region->map && region->start == map->host &&
        region->size == map->size) {
        region->map = map;
        map->region = region;
    }
    else if (region) /* compiled code made this array over another's memory */
        never_guard(region);
    guard_unlock();
}

PyObject *guard_take_copied(void)
{
    guard_lock();
    Copied taken = copied;
    copied = (Copied){0};
    guard_unlock();
    if (taken.failure)
        return PyErr_Format(DataLost, "CUDA error %d", taken.failure);
    return Py_BuildValue("nd", taken.bytes, taken.seconds);
}

/* ---- stopping ---- */

static void make_twin_eager(Region *region)
{
    if (region->map) {
        unprotect_and_book(region, 0, region->size, ON_HOST, NULL);
        region->map->region = NULL;
        region->map = NULL;
    }
}

static void drop_twin(Region *region) { guard_release(region, true); }

static void remove_unless_result(Region *region)
{
    if (region->is_result)
        region->pins = PINNED_FOREVER; /* No hook will see its address being handed out. */
    else
        region_remove(region);
}

static void stop(void (*bring_home)(Region *))
{
    guard_lock();
    guarding = false;
    regions_visit(bring_home);
    regions_visit(remove_unless_result);
    results_drop_spares();
    guard_unlock();
    linker_restore();
    faults_stop(); /* This comes last, since another thread may have faulted a moment ago. */
}

static void go_eager(const char *reason)
{
    if (guarding) {
        why_stopped = reason;
        stop(make_twin_eager);
    }
}

/* ---- forks: the child cannot use CUDA, so all data is downloaded first ---- */

static void make_readable(Region *region)
{
    unprotect_and_book(region, 0, region->size, SHARED, NULL);
}

static void before_fork(void)
{
    guard_lock();
    regions_visit(make_readable);
}

static void in_forked_child(void)
{
    guarding = false;
    regions_visit(drop_twin);
    guard_unlock();
    faults_stop();
}

/* ---- what the capture core reports ---- */

static void allocated(void *memory, size_t size)
{
    uintptr_t first = ((uintptr_t)memory + page_size - 1) / page_size;
    uintptr_t last = ((uintptr_t)memory + size) / page_size;
    if (!guarding || last <= first)
        return;
    guard_lock();
    region_add(memory, size, (char *)(first * page_size), last - first, ON_HOST);
    guard_unlock();
}

static void releasing(void *memory, bool keeps_data)
{
    if (!region_exists_at(memory))
        return;
    guard_lock();
    Region *region = region_at(memory);
    if (keeps_data)
        unprotect_and_book(region, 0, region->size, SHARED, NULL);
    guard_release(region, keeps_data);
    region_remove(region);
    guard_unlock();
}

static void exporting(void *address)
{
    guard_lock();
    Region *region = region_at(address);
    if (region)
        never_guard(region);
    guard_unlock();
}

void guard_follow_libraries(void)
{
    if (guarding && linker_interpose() && !faults_are_caught())
        go_eager("a library took over SIGSEGV while it was loaded");
}

/* The program could hand a protected page to the CUDA driver, which must not fault. */
static void using_gpu(void) { go_eager("the program uses the GPU itself"); }

/* ---- functions for Python ---- */

static PyObject *start_guard(PyObject *module, PyObject *argument)
{
    int device = PyLong_AsLong(argument);
    if (PyErr_Occurred())
        return NULL;
    const char *problem = driver_connect(device);
    if (problem)
        return PyErr_Format(PyExc_OSError, "%s", problem);
    why_stopped = NULL;
    table_was_full = false;
    copied = (Copied){0};
    unbooked_bytes = 0;
    /* Fork handlers run in reverse order of registering, so ours runs before the driver's. */
    static bool follows_forks;
    if (!follows_forks)
        follows_forks = !pthread_atfork(before_fork, guard_unlock, in_forked_child);
    faults_start();
    linker_interpose();
    guarding = true;
    Py_RETURN_NONE;
}

static PyObject *stop_guard(PyObject *module, PyObject *keeps_twins)
{
    if (keeps_twins == Py_True)
        go_eager(NULL);
    else
        stop(drop_twin);
    return guard_take_copied();
}

static PyObject *why_guard_stopped(PyObject *module, PyObject *unused)
{
    return Py_BuildValue("z", why_stopped);
}

static PyObject *ran_out_of_regions(PyObject *module, PyObject *unused)
{
    return PyBool_FromLong(table_was_full);
}

static PyObject *take_coherence_bytes(PyObject *module, PyObject *unused)
{
    guard_lock();
    Offset taken = unbooked_bytes;
    unbooked_bytes = 0;
    guard_unlock();
    return PyLong_FromSsize_t(taken);
}

static PyObject *new_result(PyObject *module, PyObject *const *args, Py_ssize_t count)
{
    guard_follow_libraries();
    return results_new(args, count);
}

static void hide_if_peeked(Region *region)
{
    if (region->was_peeked) {
        pages_hide_unread(region);
        region->was_peeked = false;
        region->n_faults = 0;
    }
}

static PyObject *hide_peeked(PyObject *module, PyObject *unused)
{
    if (any_peeked) {
        guard_lock();
        any_peeked = false;
        regions_visit(hide_if_peeked);
        guard_unlock();
    }
    Py_RETURN_NONE;
}

static PyMethodDef functions[] = {
    {"start_guard", start_guard, METH_O},
    {"stop_guard", stop_guard, METH_O},
    {"why_guard_stopped", why_guard_stopped, METH_NOARGS},
    {"ran_out_of_regions", ran_out_of_regions, METH_NOARGS},
    {"new_result", (PyCFunction)(void (*)(void))new_result, METH_FASTCALL},
    {"hide_peeked", hide_peeked, METH_NOARGS},
    {"take_downloads", journal_take, METH_NOARGS},
    {"take_coherence_bytes", take_coherence_bytes, METH_NOARGS},
    {NULL},
};

int guard_add_to(PyObject *module, PyTypeObject *map_type)
{
    observer = (MemoryObserver){allocated, releasing, exporting, guard_follow_libraries,
                                using_gpu, journal_op_ending};
    page_size = sysconf(_SC_PAGESIZE);
    DataLost = PyObject_GetAttrString(module, "DataLost");
    PyObject *capsule = DataLost ? PyCapsule_New(&observer, OBSERVER_CAPSULE, NULL) : NULL;
    int status = capsule ? PyModule_AddObjectRef(module, "observer", capsule) : -1;
    Py_XDECREF(capsule);
    return status < 0 || results_init(map_type) < 0 ? -1 : PyModule_AddFunctions(module, functions);
}
