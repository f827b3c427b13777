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

/* ---- precision. watch/precision.py does the same for device arrays. ---- */

static bool is_double(PyArrayObject *array)
{
    return PyArray_TYPE(array) == NPY_DOUBLE || PyArray_TYPE(array) == NPY_CDOUBLE;
}

void precision_open_run(Precision *precision, PyArrayObject *const *operands, int count)
{
    precision->reads_single = precision->uses_double = false;
    for (int i = 0; i < count; i++) {
        int type = PyArray_TYPE(operands[i]);
        precision->reads_single |= type == NPY_FLOAT || type == NPY_CFLOAT || type == NPY_HALF;
        precision->uses_double |= is_double(operands[i]);
    }
}

/* Names a NumPy scalar that makes a single-precision array double. Python's numbers never do. */
static const char *widening_scalar(PyObject *value)
{
    if (PyArray_IsScalar(value, Double))
        return "float64";
    if (PyArray_IsScalar(value, CDouble))
        return "complex128";
    bool is_wide_integer = PyArray_IsScalar(value, Int) || PyArray_IsScalar(value, UInt) ||
                           PyArray_IsScalar(value, Long) || PyArray_IsScalar(value, ULong) ||
                           PyArray_IsScalar(value, LongLong) || PyArray_IsScalar(value, ULongLong);
    return is_wide_integer ? "integer" : NULL;
}

/* Takes the result of a run's first call. Returns whether that is the site's first widening. */
bool precision_note_result(Precision *precision, const Call *call, PyObject *result)
{
    if (!result || !PyArray_Check(result) || !is_double((PyArrayObject *)result))
        return false;
    precision->uses_double = true;
    if (!precision->reads_single || precision->has_widened)
        return false;
    for (int i = 0; i < call->n_args && !precision->scalar; i++) {
        precision->scalar = widening_scalar(call->args[i]);
        precision->scalar_argument = i;
    }
    return precision->has_widened = true;
}
