#ifndef GPUPROF_FRAMES_H
#define GPUPROF_FRAMES_H

#include "observer.h"

/* A site is counted apart for each chain of callers up to this long, so that a loop can be charged
 * for the ops in the functions that it calls. */
#define CALLER_DEPTH 48

/* The address of the bytecode instruction that this thread is running, and a hash of its callers'.
 * NULL if it is unknown, or if an exception is on its way up. */
const void *current_instruction(size_t *callers, const void *base);
size_t callers_of(PyFrameObject *frame, const void *base);

/* Gives the `base` for those two: the outermost frame that goes into the hash. */
const void *address_of_frame(PyFrameObject *frame);

/* Visits this thread's frames, innermost first; false if it has none. It needs no GIL and changes
 * nothing, so a fault handler may call it. */
bool visit_stack(FrameVisitor visit, void *context);

typedef struct {
    const void *address;
    PyCodeObject *code;
    int offset;
} RawFrame;

/* Copies the frames of another thread, innermost first, and returns their number. That thread goes
 * on running, so they may be out of date: look at their code only through read_memory. */
int read_running_stack(PyThreadState *state, RawFrame *frames, int most);
const void *outermost_frame(void);

#endif
