#ifndef GPUPROF_CODE_COPIES_H
#define GPUPROF_CODE_COPIES_H

#include <Python.h>
#include <stdbool.h>

typedef struct {
    int kind; /* bytes to a character, or 0 for plain bytes */
    Py_ssize_t length;
    char *data;
} Text;

typedef struct {
    PyObject *file_at, *table_at; /* these tell it from later code at the same address */
    int first_line;
    Text file, name, line_table;
} Code;

/* These three need no GIL. The first and last are false if the code object has been freed. */
bool code_read_head(PyCodeObject *head, const PyCodeObject *address);
bool code_matches(const Code *known, const PyCodeObject *head);
bool code_copy(Code *copy, const PyCodeObject *address, const PyCodeObject *head);

PyObject *code_take(Code *copy); /* Returns a _core.Code, and frees the copy. */

#endif
