/* A NumPy allocator for the self-check's large arrays, which keeps them out of the program's heap.
 * tables.h says why that matters. */
#include "core.h"

#define HEADER_BYTES 64 /* holds the block's size, and keeps the data aligned */

static size_t *header_of(void *memory) { return (size_t *)((char *)memory - HEADER_BYTES); }

static void *own_malloc(void *context, size_t size)
{
    size_t *header = table_new(HEADER_BYTES + size);
    if (!header)
        return NULL;
    *header = size;
    return (char *)header + HEADER_BYTES;
}

static void *own_calloc(void *context, size_t count, size_t size)
{
    return own_malloc(context, count * size);
}

static void own_free(void *context, void *memory, size_t size)
{
    if (memory)
        table_free(header_of(memory), HEADER_BYTES + *header_of(memory));
}

static void *own_realloc(void *context, void *old, size_t size)
{
    void *memory = own_malloc(context, size);
    if (memory && old) {
        memcpy(memory, old, Py_MIN(size, *header_of(old)));
        own_free(context, old, 0);
    }
    return memory;
}

PyObject *call_off_the_heap(PyObject *module, PyObject *args)
{
    static PyDataMem_Handler functions = {
        "gpuprof_own", 1, {NULL, own_malloc, own_calloc, own_realloc, own_free}};
    PyObject *function, *argument, *handler;
    if (!PyArg_ParseTuple(args, "OO", &function, &argument) ||
        !(handler = PyCapsule_New(&functions, "mem_handler", NULL)))
        return NULL;
    /* NumPy keeps its handler in a context variable, so a copy of the context is all to undo. */
    PyObject *context = PyContext_CopyCurrent(), *result = NULL;
    if (context && PyContext_Enter(context) == 0) {
        PyObject *previous = PyDataMem_SetHandler(handler);
        result = previous ? PyObject_CallOneArg(function, argument) : NULL;
        Py_XDECREF(previous);
        if (PyContext_Exit(context) < 0)
            Py_CLEAR(result);
    }
    Py_XDECREF(context);
    Py_DECREF(handler);
    return result;
}
