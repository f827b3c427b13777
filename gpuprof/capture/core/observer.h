/* What the capture core and the page guard (offload/memory) tell each other. */
#ifndef GPUPROF_OBSERVER_H
#define GPUPROF_OBSERVER_H

#include <Python.h>
#include <stdbool.h>

#define OBSERVER_CAPSULE "gpuprof.memory_observer"

typedef bool (*FrameVisitor)(PyCodeObject *code, int offset, void *context); /* false: stop */

typedef struct {
    /* The guard's. They are called with the GIL. */
    void (*allocated)(void *memory, size_t size);
    void (*releasing)(void *memory, bool keeps_data);
    void (*exporting)(void *address);
    void (*imported)(void);
    void (*using_gpu)(void);
    void (*op_ending)(double op_s); /* a host op of this thread, which began that long ago */

    /* The core's, filled in by set_observer. Only the last needs the GIL. */
    bool (*is_paused)(void);
    int (*region)(void);
    void (*spend)(double transfers_s, double profiler_s);
    bool (*visit_stack)(FrameVisitor visit, void *context);
    void (*note_move)(void *from, void *to, size_t size); /* `to` is NULL if it was freed */
} MemoryObserver;

#endif
