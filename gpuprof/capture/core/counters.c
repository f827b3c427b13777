/* One counter per site, so memory does not grow with the number of calls. */
#include "core.h"

#define MAX_PRODUCERS 8
#define MAX_ITEMS 64   /* looked at in a list or tuple argument */
#define MAX_SAMPLES 255 /* times of calls that are kept, to find their median */

typedef enum { NO_ARRAY, CREATED, IN_PLACE, VIEW } Storage;

typedef struct {
    int64_t calls, bytes, created_bytes;
    Ticks ticks, launch, compile;
    Ticks freeing; /* the part of `ticks` in which its results were given back */
    SystemWork system_work;
    int64_t fresh_bytes;
    Ticks first, shortest, longest; /* the last two, and the samples, leave out the first call */
    bool shapes_vary;
    Storage storage;
    int n_producers, producers[MAX_PRODUCERS];
    /* Sums over the calls before the present run of calls with equal shapes. */
    Sizes sums;
    double result_elements;
    int64_t run_began, run_elements; /* that run's first call, and its results' elements */
    Ticks ticks_before_run;
    double least_bytes, most_bytes;
    Precision precision;
} Figures; /* They are reset at each drain. */

typedef struct {
    Figures figures;
    uint64_t operand_hash, random;
    const PyTypeObject *scalar_type; /* as in Survey, for the present run */
    int next_used; /* links the counters that have calls */
    Sizes sizes;   /* of a call in the present run */
    bool was_quick;
    Shapes operands, results; /* of the first call since the last drain */
    Shapes smallest, largest; /* empty while the first call is the smallest, or largest */
    Shapes widened;           /* the operands of the call that `has_widened` refers to */
} Counter;

Map producers;

typedef float Samples[MAX_SAMPLES];

static Counter *counters;
static Samples *samples; /* by site; kept apart, so that pages that are never used cost nothing */
static int n_sites, n_counters, n_sample_rows, last_used = -1;
static Ticks quick_ticks;

/* Asking the kernel for its counts, twice, would slow a shorter call by more than a few percent. */
#define QUICK_CALL_S 25e-6

int counters_reserve(int site)
{
    if (site < n_counters) {
        n_sites = Py_MAX(n_sites, site + 1);
        return 0;
    }
    int count = Py_MAX(2 * site, 64);
    if (count > n_sample_rows) {
        Samples *more = table_grow(samples, n_sample_rows * sizeof *more, count * sizeof *more);
        if (more)
            samples = more, n_sample_rows = count;
    }
    Counter *grown = count > n_sample_rows ? NULL
                                           : table_grow(counters, n_counters * sizeof *grown,
                                                        count * sizeof *grown);
    if (!grown) {
        PyErr_NoMemory();
        return -1;
    }
    quick_ticks = ticks_in(QUICK_CALL_S);
    counters = grown;
    n_counters = count;
    n_sites = site + 1;
    return 0;
}

/* ---- runs of calls with equal shapes ---- */

static void close_run(Counter *counter)
{
    Figures *figures = &counter->figures;
    double calls = (double)(figures->calls - figures->run_began);
    figures->sums.first_bytes += calls * counter->sizes.first_bytes;
    figures->sums.other_bytes += calls * counter->sizes.other_bytes;
    figures->sums.first_elements += calls * counter->sizes.first_elements;
    figures->sums.cubes += calls * counter->sizes.cubes;
    figures->sums.terms += figures->run_elements * counter->sizes.terms;
    figures->result_elements += figures->run_elements;
    if (figures->precision.uses_double) {
        figures->precision.double_calls += figures->calls - figures->run_began;
        figures->precision.double_ticks += figures->ticks - figures->ticks_before_run;
    }
    figures->run_began = figures->calls;
    figures->ticks_before_run = figures->ticks;
    figures->run_elements = 0;
}

static void note_extremes(Counter *counter, PyArrayObject *const *arrays, int count)
{
    Figures *figures = &counter->figures;
    double bytes = 0;
    for (int i = 0; i < count; i++)
        bytes += PyArray_NBYTES(arrays[i]);
    if (!figures->calls) {
        figures->least_bytes = figures->most_bytes = bytes;
        shapes_set(&counter->smallest, NULL, 0);
        shapes_set(&counter->largest, NULL, 0);
    }
    else if (bytes < figures->least_bytes) {
        figures->least_bytes = bytes;
        shapes_set(&counter->smallest, arrays, count);
    }
    else if (bytes > figures->most_bytes) {
        figures->most_bytes = bytes;
        shapes_set(&counter->largest, arrays, count);
    }
}

/* ---- operands ---- */

typedef struct {
    Counter *counter;
    uint64_t hash;
    const PyTypeObject *scalar_type; /* of the last NumPy number; it is compared, never followed */
    bool may_run_python;
    int n_arrays;
    PyArrayObject *arrays[MAX_ARRAYS];
} Survey;

static inline void note_producer(Figures *figures, PyObject *array)
{
    MapEntry *entry = map_find(&producers, array);
    if (!entry)
        return;
    for (int i = 0; i < figures->n_producers; i++)
        if (figures->producers[i] == entry->value)
            return;
    if (figures->n_producers < MAX_PRODUCERS)
        figures->producers[figures->n_producers++] = (int)entry->value;
}

static inline void survey_array(Survey *survey, PyArrayObject *array)
{
    uint64_t hash = survey->hash * 1000003 + PyArray_TYPE(array) + 1;
    for (int axis = 0; axis < PyArray_NDIM(array); axis++)
        hash = hash * 8191 + PyArray_DIM(array, axis) + 1;
    survey->hash = hash;
    survey->may_run_python |= !PyArray_CheckExact(array) || PyArray_ISOBJECT(array);
    if (survey->n_arrays < MAX_ARRAYS)
        survey->arrays[survey->n_arrays++] = array;
    note_producer(&survey->counter->figures, (PyObject *)array);
}

static bool is_inert(PyObject *value)
{
    return value == Py_None || value == Py_Ellipsis || PyBool_Check(value) ||
           PyUnicode_CheckExact(value);
}

static inline void survey_item(Survey *survey, PyObject *value)
{
    if (PyFloat_CheckExact(value) || PyLong_CheckExact(value) || PySlice_Check(value))
        return;
    if (PyArray_Check(value))
        survey_array(survey, (PyArrayObject *)value);
    else if (is_inert(value))
        return;
    else if (PyArray_IsScalar(value, Number))
        survey->scalar_type = Py_TYPE(value);
    else
        survey->may_run_python |= !PyArray_DescrCheck(value);
}

static void survey_sequence(Survey *survey, PyObject *sequence)
{
    Py_ssize_t size = PySequence_Fast_GET_SIZE(sequence);
    survey->hash += size;
    survey->may_run_python |= size > MAX_ITEMS;
    for (Py_ssize_t i = 0; i < size && i < MAX_ITEMS; i++)
        survey_item(survey, PySequence_Fast_GET_ITEM(sequence, i));
}

static inline void survey_argument(Survey *survey, PyObject *value)
{
    if (PyArray_CheckExact(value))
        survey_array(survey, (PyArrayObject *)value);
    else if (PyTuple_CheckExact(value) || PyList_CheckExact(value))
        survey_sequence(survey, value);
    else
        survey_item(survey, value);
}

static void survey_keyword(Survey *survey, PyObject *name, PyObject *value)
{
    bool is_output = PyUnicode_Check(name) && PyUnicode_IS_COMPACT_ASCII(name) &&
                     PyUnicode_GET_LENGTH(name) == 3 && !memcmp(PyUnicode_DATA(name), "out", 3);
    if (!is_output)
        survey_argument(survey, value);
}

static inline Py_ALWAYS_INLINE void survey_call(Survey *survey, Counter *counter, const Call *call)
{
    survey->counter = counter;
    survey->hash = survey->n_arrays = 0;
    survey->scalar_type = NULL;
    survey->may_run_python = false;
    Py_ssize_t n_inputs = call->n_args;
    if (call->hook->role & SELF_IS_OPERAND)
        survey_item(survey, call->self);
    else if (call->hook->role & SELF_IS_OP && Py_IS_TYPE(call->self, &PyUFunc_Type)) {
        PyUFuncObject *ufunc = (PyUFuncObject *)call->self;
        survey->may_run_python = ufunc->obj != NULL;
        if (call->hook->slot) /* a plain call: later arguments are outputs */
            n_inputs = Py_MIN(n_inputs, ufunc->nin);
    }
    for (Py_ssize_t i = 0; i < n_inputs; i++)
        survey_argument(survey, call->args[i]);
    if (call->keyword_names)
        for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(call->keyword_names); i++)
            survey_keyword(survey, PyTuple_GET_ITEM(call->keyword_names, i),
                           call->args[call->n_args + i]);
    if (call->keyword_dict) {
        PyObject *name, *value;
        for (Py_ssize_t i = 0; PyDict_Next(call->keyword_dict, &i, &name, &value);)
            survey_keyword(survey, name, value);
    }
}

static NOINLINE void open_run(Counter *counter, const Survey *survey)
{
    close_run(counter);
    counter->sizes = sizes_of(survey->arrays, survey->n_arrays);
    precision_open_run(&counter->figures.precision, survey->arrays, survey->n_arrays);
    if (counter->figures.calls)
        counter->figures.shapes_vary |= survey->hash != counter->operand_hash;
    else
        shapes_set(&counter->operands, survey->arrays, survey->n_arrays);
    note_extremes(counter, survey->arrays, survey->n_arrays);
    counter->operand_hash = survey->hash;
    counter->scalar_type = survey->scalar_type;
}

bool counter_note_operands(int site, Call *call)
{
    Counter *counter = &counters[site];
    Survey survey;
    survey_call(&survey, counter, call);
    if (call->site_flags & (WRITES_FIRST | WRITES_LAST) && survey.n_arrays && !call->written) {
        int place = call->site_flags & WRITES_FIRST ? 0 : survey.n_arrays - 1;
        call->written = (PyObject *)survey.arrays[place];
    }
    if (survey.hash != counter->operand_hash || survey.scalar_type != counter->scalar_type ||
        !counter->figures.calls)
        open_run(counter, &survey);
    call->was_quick = counter->was_quick;
    return survey.may_run_python;
}

/* ---- results ---- */

/* An array is new if nothing else refers to it, nor to the array that it is a view of. */
static inline bool is_new(PyArrayObject *array)
{
    PyObject *base = PyArray_BASE(array);
    if (Py_REFCNT(array) != 1 || !base)
        return Py_REFCNT(array) == 1 && PyArray_CHKFLAGS(array, NPY_ARRAY_OWNDATA);
    if (Py_REFCNT(base) != 1)
        return false;
    return PyArray_Check(base) ? PyArray_CHKFLAGS((PyArrayObject *)base, NPY_ARRAY_OWNDATA)
                               : strstr(Py_TYPE(base)->tp_name, "_MemInfo") != NULL; /* Numba's */
}

static inline bool is_list_of_arrays(PyObject *value)
{
    return PyList_CheckExact(value) && Py_SIZE(value) && PyArray_Check(PyList_GET_ITEM(value, 0));
}

static NOINLINE void note_first_results(Counter *counter, const Call *call,
                                        PyArrayObject *const *arrays, int count)
{
    shapes_set(&counter->results, arrays, count);
    Storage *storage = &counter->figures.storage;
    if (!count)
        *storage = call->written ? IN_PLACE : NO_ARRAY;
    else if (is_new(arrays[0]))
        *storage = CREATED;
    else /* If others refer to it, it was passed in. Otherwise it is a view of an old array. */
        *storage = Py_REFCNT(arrays[0]) == 1 ? VIEW : IN_PLACE;
}

static NOINLINE void note_widened_operands(Counter *counter, const Call *call)
{
    Survey survey;
    survey_call(&survey, counter, call);
    shapes_set(&counter->widened, survey.arrays, survey.n_arrays);
}

int64_t counter_note_result(const Call *call, PyObject *result)
{
    Counter *counter = &counters[call->site];
    Figures *figures = &counter->figures;
    if (figures->calls == figures->run_began &&
        precision_note_result(&figures->precision, call, result))
        note_widened_operands(counter, call);
    PyArrayObject *arrays[MAX_ARRAYS];
    int count = 0;
    int64_t bytes = 0;
    bool are_several = result && (PyTuple_Check(result) || is_list_of_arrays(result));
    PyObject *const *values = are_several ? PySequence_Fast_ITEMS(result) : &result;
    for (Py_ssize_t i = 0; i < (are_several ? Py_SIZE(result) : result != NULL); i++) {
        if (!PyArray_Check(values[i])) {
            figures->run_elements += values[i] != Py_None;
            continue;
        }
        PyArrayObject *array = (PyArrayObject *)values[i];
        int64_t elements = 1;
        for (int axis = 0; axis < PyArray_NDIM(array); axis++)
            elements *= PyArray_DIM(array, axis);
        figures->run_elements += elements;
        bytes += elements * PyArray_ITEMSIZE(array);
        figures->created_bytes += is_new(array) ? elements * PyArray_ITEMSIZE(array) : 0;
        map_set(&producers, array, call->site);
        PyObject *base = PyArray_BASE(array);
        if (base && Py_REFCNT(array) > 1 && PyArray_Check(base)) /* written through a view */
            map_set(&producers, base, call->site);
        if (count < MAX_ARRAYS)
            arrays[count++] = array;
    }
    if (!figures->calls)
        note_first_results(counter, call, arrays, count);
    if (!counter->operands.count && count) { /* an op with no operands, such as np.ones */
        note_extremes(counter, arrays, count);
        figures->shapes_vary |= figures->least_bytes != figures->most_bytes;
    }
    return bytes;
}

/* ---- times ---- */

static inline void note_later_call(int site, Ticks ticks)
{
    Counter *counter = &counters[site];
    Figures *figures = &counter->figures;
    uint64_t slot = figures->calls - 1;
    figures->shortest = slot ? Py_MIN(figures->shortest, ticks) : ticks;
    figures->longest = Py_MAX(figures->longest, ticks);
    if (slot >= MAX_SAMPLES) { /* each call so far has the same chance to be among the samples */
        counter->random = counter->random * 6364136223846793005u + 1442695040888963407u;
        slot = (counter->random >> 32) * Py_MIN(slot + 1, UINT32_MAX) >> 32;
    }
    if (slot < MAX_SAMPLES)
        samples[site][slot] = (float)ticks;
}

void counter_add(int site, Ticks ticks, Ticks launch, int64_t bytes)
{
    Counter *counter = &counters[site];
    if (counter->figures.calls)
        note_later_call(site, ticks);
    else {
        counter->figures.first = ticks;
        counter->next_used = last_used;
        last_used = site;
    }
    counter->was_quick = ticks < quick_ticks;
    counter->figures.calls++;
    counter->figures.ticks += ticks;
    counter->figures.launch += launch;
    counter->figures.bytes += bytes;
}

void counter_add_compile(int site, Ticks ticks) { counters[site].figures.compile += ticks; }

void counter_add_system_work(int site, SystemWork work, int64_t fresh_bytes)
{
    Figures *figures = &counters[site].figures;
    figures->system_work.page_faults += work.page_faults;
    figures->system_work.system_us += work.system_us;
    figures->fresh_bytes += fresh_bytes;
}

bool counter_add_free(int site, Ticks ticks)
{
    if (site >= n_counters || !counters[site].figures.calls)
        return false;
    counters[site].figures.ticks += ticks;
    counters[site].figures.freeing += ticks;
    return true;
}

/* ---- handing the figures to Python ---- */

static PyObject *samples_to_list(int site)
{
    int64_t count = Py_MIN(counters[site].figures.calls - 1, MAX_SAMPLES);
    PyObject *list = PyList_New((Py_ssize_t)count);
    for (Py_ssize_t i = 0; list && i < PyList_GET_SIZE(list); i++) {
        PyObject *seconds = PyFloat_FromDouble(samples[site][i] * seconds_per_tick());
        if (seconds)
            PyList_SET_ITEM(list, i, seconds);
        else
            Py_CLEAR(list);
    }
    return list;
}

static PyObject *widening_to_tuple(const Counter *counter)
{
    const Precision *precision = &counter->figures.precision;
    if (!precision->has_widened)
        Py_RETURN_NONE;
    return Py_BuildValue("Nzi", shapes_to_tuple(&counter->widened), precision->scalar,
                         precision->scalar ? precision->scalar_argument : 0);
}

static PyObject *counter_to_record(int site)
{
    static const char *const storages[] = {NULL, "created", "in place", "view"};
    Counter *counter = &counters[site];
    const Figures *figures = &counter->figures;
    const Sizes *sums = &figures->sums;
    double tick = seconds_per_tick();
    close_run(counter);
    PyObject *sources = PyTuple_New(figures->n_producers);
    for (int i = 0; sources && i < figures->n_producers; i++) {
        PyObject *source = PyLong_FromLong(figures->producers[i]);
        if (source)
            PyTuple_SET_ITEM(sources, i, source);
        else
            Py_CLEAR(sources);
    }
    return record_new(
        SITE_COUNTER_RECORD, "iLdddLLzNNNNNN(dddddd)dddNLLddLdN", site, (long long)figures->calls,
        figures->ticks * tick, figures->launch * tick, figures->compile * tick,
        (long long)figures->bytes, (long long)figures->created_bytes, storages[figures->storage],
        shapes_to_tuple(&counter->operands), shapes_to_tuple(&counter->results),
        shapes_to_tuple(&counter->smallest), shapes_to_tuple(&counter->largest),
        PyBool_FromLong(figures->shapes_vary), sources, sums->first_bytes, sums->other_bytes,
        sums->first_elements, sums->cubes, sums->terms, figures->result_elements,
        figures->first * tick, figures->shortest * tick, figures->longest * tick,
        samples_to_list(site), (long long)figures->system_work.page_faults,
        (long long)figures->fresh_bytes, figures->system_work.system_us * 1e-6,
        figures->freeing * tick, (long long)figures->precision.double_calls,
        figures->precision.double_ticks * tick, widening_to_tuple(counter));
}

PyObject *counters_drain(void)
{
    /* On 3.11 an allocation may collect garbage, and a finaliser may let other threads count. */
    int was_collecting = PyGC_Disable();
    PyObject *rows = PyList_New(0);
    for (; rows && last_used >= 0; last_used = counters[last_used].next_used) {
        list_append(&rows, counter_to_record(last_used));
        counters[last_used].figures = (Figures){0};
    }
    if (was_collecting)
        PyGC_Enable();
    return rows;
}

void counters_clear(void)
{
    for (int site = 0; site < n_sites; site++) {
        shapes_set(&counters[site].operands, NULL, 0);
        shapes_set(&counters[site].results, NULL, 0);
        shapes_set(&counters[site].smallest, NULL, 0);
        shapes_set(&counters[site].largest, NULL, 0);
        shapes_set(&counters[site].widened, NULL, 0);
    }
    table_free(counters, n_counters * sizeof *counters);
    table_free(samples, n_sample_rows * sizeof *samples);
    counters = NULL;
    samples = NULL;
    n_sites = n_counters = n_sample_rows = 0;
    last_used = -1;
}
