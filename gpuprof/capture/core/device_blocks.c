/* Follows the blocks of CuPy's memory pools, through the objects that own them. CuPy's own
 * MemoryHook sees one thread only, and costs microseconds for each block. */
#include "core.h"

static PyTypeObject *block_type;
static allocfunc original_alloc;
static destructor original_dealloc;

/* A block gets its size only after it is made, so it enters the ledger at the next event. */
static PyObject *newest;
static int newest_holder;

void device_blocks_settle(void)
{
    PyObject *block = newest;
    if (!block || PyErr_Occurred())
        return;
    newest = NULL;
    PyObject *size = PyObject_GetAttrString(block, "size");
    size_t bytes = size ? PyLong_AsSize_t(size) : 0;
    Py_XDECREF(size);
    if (PyErr_Occurred())
        PyErr_Clear();
    else
        ledger_add(&device_ledger, block, bytes, newest_holder);
}

static PyObject *watched_alloc(PyTypeObject *type, Py_ssize_t n_items)
{
    PyObject *block = original_alloc(type, n_items);
    if (block && type == block_type) {
        device_blocks_settle();
        newest = block;
        newest_holder = current_holder(&this_thread);
    }
    return block;
}

static void watched_dealloc(PyObject *block)
{
    if (block == newest)
        newest = NULL;
    ledger_remove(&device_ledger, block);
    original_dealloc(block);
}

void device_blocks_watch(PyTypeObject *type)
{
    if (block_type) {
        block_type->tp_alloc = original_alloc;
        block_type->tp_dealloc = original_dealloc;
        newest = NULL;
    }
    Py_XSETREF(block_type, (PyTypeObject *)Py_XNewRef(type));
    if (type) {
        original_alloc = type->tp_alloc;
        original_dealloc = type->tp_dealloc;
        type->tp_alloc = watched_alloc;
        type->tp_dealloc = watched_dealloc;
    }
}
