/* A bounded list of calls, kept only while a profile wants a timeline. */
#include "core.h"

typedef struct {
    int site, gpu;
    unsigned long long lane; /* a thread, or a stream of that GPU */
    Ticks started, ticks;
} Event;

bool tracing;

static Event *events;
static Py_ssize_t n_events, capacity, n_dropped;

int trace_resize(Py_ssize_t wanted)
{
    if (wanted == capacity)
        return 0;
    table_free(events, capacity * sizeof *events);
    events = wanted > 0 ? table_new(wanted * sizeof *events) : NULL;
    tracing = events != NULL;
    capacity = tracing ? wanted : 0;
    n_events = n_dropped = 0;
    if (tracing || wanted <= 0)
        return 0;
    PyErr_NoMemory();
    return -1;
}

void trace_add(int site, int gpu, unsigned long long lane, Ticks started, Ticks ticks)
{
    if (n_events < capacity)
        events[n_events++] = (Event){site, gpu, lane, started, ticks};
    else
        n_dropped += tracing;
}

PyObject *trace_drain(double monotonic_now)
{
    /* On 3.11 an allocation may collect garbage, and a finaliser may let other threads add. */
    int was_collecting = PyGC_Disable();
    Ticks moment = now();
    double tick = seconds_per_tick();
    PyObject *list = PyList_New(0);
    for (const Event *event = events; event < events + n_events; event++)
        list_append(&list, record_new(EVENT_RECORD, "iiKdd", event->site, event->gpu, event->lane,
                                      monotonic_now - (moment - event->started) * tick,
                                      event->ticks * tick));
    PyObject *drained = record_new(EVENTS_RECORD, "Nn", list, n_dropped);
    n_events = n_dropped = 0;
    if (was_collecting)
        PyGC_Enable();
    return drained;
}
