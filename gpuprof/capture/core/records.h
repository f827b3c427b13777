/* The named tuples in which the core hands its figures to Python. _core.pyi documents them. */
#ifndef GPUPROF_RECORDS_H
#define GPUPROF_RECORDS_H

#include <Python.h>

typedef enum {
    ACCOUNTS_RECORD,
    COUNTERS_RECORD,
    SITE_COUNTER_RECORD,
    LEDGER_RECORD,
    HOLDING_CHANGE_RECORD,
    EVENTS_RECORD,
    EVENT_RECORD,
    SAMPLES_RECORD,
    SAMPLE_RECORD,
    CODE_RECORD,
    MEMORY_POINT_RECORD,
    USAGE_RECORD,
    MACHINE_RECORD,
    N_RECORD_KINDS,
} RecordKind;

int records_init(PyObject *module);

/* Takes the fields in the order of records.c, with a format as for Py_BuildValue. */
PyObject *record_new(RecordKind kind, const char *format, ...);

#endif
