/* Keys for the dispatcher's caches. Python would take several microseconds to make each. */
#include "memory.h"

#define MAX_ARGUMENTS 12
#define WARNS_ON_WRITE (1u << 31) /* NumPy's flag on the results of broadcast_arrays */

typedef struct {
    int count;
    intptr_t words[128];
} Key;

static bool add(Key *key, intptr_t word)
{
    if (key->count == Py_ARRAY_LENGTH(key->words))
        return false;
    key->words[key->count++] = word;
    return true;
}

static PyObject *as_bytes(const Key *key)
{
    return PyBytes_FromStringAndSize((const char *)key->words, key->count * sizeof *key->words);
}

/* Accepts only NumPy's own singletons, which have the native byte order and no metadata. */
static bool is_plain_dtype(PyArray_Descr *dtype)
{
    if (!PyTypeNum_ISNUMBER(dtype->type_num))
        return false;
    PyArray_Descr *plain = PyArray_DescrFromType(dtype->type_num);
    Py_DECREF(plain);
    return dtype == plain;
}

static bool add_layout(Key *key, PyArrayObject *array)
{
    bool fits = add(key, PyArray_TYPE(array)) && add(key, PyArray_NDIM(array));
    for (int axis = 0; axis < PyArray_NDIM(array); axis++)
        fits = add(key, PyArray_DIM(array, axis)) && add(key, PyArray_STRIDE(array, axis));
    return fits;
}

PyObject *placement_of(PyObject *module, PyObject *object)
{
    if (!PyArray_Check(object))
        return PyErr_Format(PyExc_TypeError, "expected an array");
    PyArrayObject *array = (PyArrayObject *)object;
    intptr_t words[3 + 2 * 64] = {(intptr_t)PyArray_DATA(array), PyArray_TYPE(array),
                                  PyArray_ISNOTSWAPPED(array)};
    int count = 3;
    for (int axis = 0; axis < PyArray_NDIM(array); axis++) {
        words[count++] = PyArray_DIM(array, axis);
        words[count++] = PyArray_STRIDE(array, axis);
    }
    return PyBytes_FromStringAndSize((const char *)words, count * sizeof *words);
}

static bool add_text(Key *key, PyObject *text)
{
    intptr_t words[2] = {0};
    if (!PyUnicode_IS_ASCII(text) || PyUnicode_GET_LENGTH(text) >= (Offset)sizeof words)
        return false;
    memcpy(words, PyUnicode_DATA(text), PyUnicode_GET_LENGTH(text));
    return add(key, PyUnicode_GET_LENGTH(text)) && add(key, words[0]) && add(key, words[1]);
}

static bool is_static_type(PyObject *value)
{
    return PyType_Check(value) && !PyType_HasFeature((PyTypeObject *)value, Py_TPFLAGS_HEAPTYPE);
}

/* Returns false if the key cannot describe the value wholly. */
static bool add_option(Key *key, PyObject *value)
{
    if (!add(key, (intptr_t)Py_TYPE(value)))
        return false;
    if (value == Py_None || PyBool_Check(value) || is_static_type(value) ||
        (PyArray_DescrCheck(value) && is_plain_dtype((PyArray_Descr *)value)))
        return add(key, (intptr_t)value); /* these are never freed */
    if (PyLong_CheckExact(value)) {
        int overflow;
        long number = PyLong_AsLongAndOverflow(value, &overflow);
        return !overflow && add(key, number);
    }
    if (PyFloat_CheckExact(value)) {
        intptr_t words[2] = {0};
        double number = PyFloat_AS_DOUBLE(value);
        memcpy(words, &number, sizeof number);
        return add(key, words[0]) && add(key, words[1]);
    }
    if (PyUnicode_CheckExact(value))
        return add_text(key, value);
    bool fits = PyTuple_CheckExact(value) && add(key, PyTuple_GET_SIZE(value));
    for (Py_ssize_t i = 0; fits && i < PyTuple_GET_SIZE(value); i++)
        fits = add_option(key, PyTuple_GET_ITEM(value, i));
    return fits;
}

typedef struct {
    Key key;
    bool scalars_are_data;
    int n_arrays;
    struct {
        PyObject *array;
        Offset start, stop;
    } arrays[MAX_ARGUMENTS];
} Signature;

/* A plan depends on which operands are the same array, and on which may overlap. */
static bool add_array(Signature *signature, PyObject *object)
{
    PyArrayObject *array = (PyArrayObject *)object;
    View view;
    if (signature->n_arrays == MAX_ARGUMENTS || !is_plain_dtype(PyArray_DESCR(array)))
        return false;
    view_init(&view, array, NULL);
    intptr_t relations = 0;
    for (int i = 0; i < signature->n_arrays; i++) {
        bool overlaps =
            view.start < signature->arrays[i].stop && signature->arrays[i].start < view.stop;
        relations = 3 * relations + (signature->arrays[i].array == object ? 2 : overlaps);
    }
    signature->arrays[signature->n_arrays].array = object;
    signature->arrays[signature->n_arrays].start = view.start;
    signature->arrays[signature->n_arrays++].stop = view.stop;
    unsigned flags = PyArray_FLAGS(array);
    Key *key = &signature->key;
    return add(key, (intptr_t)&PyArray_Type) && add(key, relations) &&
           add(key, flags & (NPY_ARRAY_BEHAVED | WARNS_ON_WRITE)) && add_layout(key, array);
}

static bool add_argument(Signature *signature, PyObject *value)
{
    if (PyArray_CheckExact(value))
        return add_array(signature, value);
    bool is_number =
        PyFloat_CheckExact(value) || PyLong_CheckExact(value) || PyComplex_CheckExact(value) ||
        (PyArray_IsScalar(value, Number) && is_static_type((PyObject *)Py_TYPE(value)));
    if (is_number && signature->scalars_are_data)
        return add(&signature->key, (intptr_t)Py_TYPE(value));
    return add_option(&signature->key, value);
}

PyObject *signature_of(PyObject *module, PyObject *const *args, Py_ssize_t count)
{
    if (count != 4 || !PyTuple_Check(args[1]) || !PyDict_Check(args[2]))
        return PyErr_Format(PyExc_TypeError, "expected a tag, a tuple, a dict and a flag");
    Signature signature;
    Key *key = &signature.key;
    key->count = signature.n_arrays = 0;
    signature.scalars_are_data = args[3] == Py_True;
    bool fits = add_option(key, args[0]) && add(key, (intptr_t)PyThread_get_thread_ident()) &&
                add(key, PyTuple_GET_SIZE(args[1]));
    for (Py_ssize_t i = 0; fits && i < PyTuple_GET_SIZE(args[1]); i++) {
        PyObject *value = PyTuple_GET_ITEM(args[1], i);
        fits = !i && PyCallable_Check(value) ? add(key, 0) && add(key, (intptr_t)value)
                                             : add_argument(&signature, value);
    }
    PyObject *name, *value;
    for (Py_ssize_t i = 0; fits && PyDict_Next(args[2], &i, &name, &value);)
        fits = add_option(key, name) && add_argument(&signature, value);
    return fits ? as_bytes(key) : Py_NewRef(Py_None);
}
