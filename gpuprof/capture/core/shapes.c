/* Shapes and layouts, kept without any reference to their arrays. */
#include "core.h"

static void shapes_append(Shapes *shapes, PyArrayObject *array)
{
    int ndim = PyArray_NDIM(array);
    Shape *shape = PyMem_Malloc(sizeof *shape + 2 * ndim * sizeof(npy_intp));
    if (!shape)
        return;
    shape->kind = PyArray_DESCR(array)->kind;
    shape->item_size = (int)PyArray_ITEMSIZE(array);
    shape->ndim = ndim;
    for (int axis = 0; axis < ndim; axis++) {
        shape->dims[axis] = PyArray_DIM(array, axis);
        shape->dims[ndim + axis] = PyArray_STRIDE(array, axis);
    }
    shapes->items[shapes->count++] = shape;
}

void shapes_set(Shapes *shapes, PyArrayObject *const *arrays, int count)
{
    while (shapes->count)
        PyMem_Free(shapes->items[--shapes->count]);
    for (int i = 0; i < count; i++)
        shapes_append(shapes, arrays[i]);
}

PyObject *shapes_to_tuple(const Shapes *shapes)
{
    PyObject *tuple = PyTuple_New(shapes->count);
    for (int i = 0; tuple && i < shapes->count; i++) {
        Shape *shape = shapes->items[i];
        PyObject *dims = PyArray_IntTupleFromIntp(shape->ndim, shape->dims);
        PyObject *strides = PyArray_IntTupleFromIntp(shape->ndim, shape->dims + shape->ndim);
        PyObject *item = Py_BuildValue("CiNN", shape->kind, shape->item_size, dims, strides);
        if (item)
            PyTuple_SET_ITEM(tuple, i, item);
        else
            Py_CLEAR(tuple);
    }
    return tuple;
}

/* A broadcast axis repeats the same bytes. */
static double distinct_bytes(PyArrayObject *array)
{
    double bytes = (double)PyArray_ITEMSIZE(array);
    for (int axis = 0; axis < PyArray_NDIM(array); axis++)
        if (PyArray_STRIDE(array, axis) || !PyArray_DIM(array, axis))
            bytes *= PyArray_DIM(array, axis);
    return bytes;
}

/* ops/work.py does the same for device arrays. */
Sizes sizes_of(PyArrayObject *const *operands, int count)
{
    Sizes sizes = {0};
    if (!count)
        return sizes;
    int ndim = PyArray_NDIM(operands[0]);
    const npy_intp *dims = PyArray_DIMS(operands[0]);
    sizes.first_bytes = distinct_bytes(operands[0]);
    sizes.first_elements = (double)PyArray_MultiplyList(dims, ndim);
    sizes.terms = ndim ? (double)dims[ndim - 1] : 1;
    sizes.cubes = ndim > 1 ? sizes.first_elements * Py_MIN(dims[ndim - 1], dims[ndim - 2]) : 0;
    for (int i = 1; i < count; i++) {
        int earlier = 0;
        while (operands[earlier] != operands[i])
            earlier++;
        sizes.other_bytes += earlier == i ? distinct_bytes(operands[i]) : 0;
    }
    return sizes;
}
