/* What the operating system says that this process has used and waited for. */
#ifndef GPUPROF_USAGE_H
#define GPUPROF_USAGE_H

#include <Python.h>

PyObject *read_usage(PyObject *module, PyObject *unused);
PyObject *read_machine(PyObject *module, PyObject *unused);

#endif
