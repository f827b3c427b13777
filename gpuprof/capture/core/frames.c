/* Only this file reads the interpreter's private structures. On a Python that it does not know,
 * every call takes the public route, which has to make a frame object; nothing is sampled; and
 * page faults and peaks of memory have no line. */
#define Py_BUILD_CORE_MODULE
#include <Python.h>

#include "frames.h"
#include "map.h"
#include "platform.h"

#if PY_VERSION_HEX < 0x030F0000
#include <internal/pycore_frame.h>
#if PY_VERSION_HEX >= 0x030E0000
#include <internal/pycore_interpframe_structs.h>
#endif

typedef _PyInterpreterFrame Frame;

#if PY_VERSION_HEX < 0x030C0000
#define IS_RAISING(state) ((state)->curexc_type)
#else
#define IS_RAISING(state) ((state)->current_exception)
#endif

#if PY_VERSION_HEX < 0x030D0000
#define TOP_FRAME(state) ((state)->cframe->current_frame)
#define INSTRUCTION(frame) ((const char *)(frame)->prev_instr)
#define CODE(frame) ((frame)->f_code)
#else
#define TOP_FRAME(state) ((state)->current_frame)
#define INSTRUCTION(frame) ((const char *)(frame)->instr_ptr)
#if PY_VERSION_HEX < 0x030E0000
#define CODE(frame) ((PyCodeObject *)(frame)->f_executable)
#else
#define CODE(frame) ((PyCodeObject *)((frame)->f_executable.bits & ~(uintptr_t)3))
#endif
#endif

/* The interpreter pushes one of these whenever C calls Python. */
#define IS_ENTRY_FRAME(frame) ((frame)->owner > FRAME_OWNED_BY_FRAME_OBJECT)
/* It is computed in integers, since the pointers in the sampler's copy of a frame may be junk. */
#define OFFSET(frame)                                                                           \
    ((int)((uintptr_t)INSTRUCTION(frame) - (uintptr_t)CODE(frame) -                             \
           offsetof(PyCodeObject, co_code_adaptive)))

/* The hash is a sum, which ignores order, so recursion gives a few values and not one a path. */
static inline size_t hash_callers(const Frame *frame, const void *base)
{
    size_t hash = 0;
    for (int depth = 0; frame != base && depth < CALLER_DEPTH && (frame = frame->previous);)
        if (!IS_ENTRY_FRAME(frame)) {
            hash += scramble((uintptr_t)INSTRUCTION(frame)) * (uintptr_t)INSTRUCTION(frame);
            depth++;
        }
    return hash;
}

const void *current_instruction(size_t *callers, const void *base)
{
    PyThreadState *state = PyThreadState_Get();
    const Frame *frame = IS_RAISING(state) ? NULL : TOP_FRAME(state);
    if (!frame)
        return NULL;
    *callers = hash_callers(frame, base);
    return INSTRUCTION(frame);
}

size_t callers_of(PyFrameObject *frame, const void *base)
{
    return hash_callers(frame->f_frame, base);
}

const void *address_of_frame(PyFrameObject *frame) { return frame->f_frame; }

bool visit_stack(FrameVisitor visit, void *context)
{
    PyThreadState *state = PyGILState_GetThisThreadState();
    bool has_frames = false;
    for (const Frame *frame = state ? TOP_FRAME(state) : NULL; frame; frame = frame->previous)
        if (!IS_ENTRY_FRAME(frame)) {
            has_frames = true;
            if (!visit(CODE(frame), OFFSET(frame), context))
                break;
        }
    return has_frames;
}

int read_running_stack(PyThreadState *state, RawFrame *frames, int most)
{
    Frame frame, *next = NULL;
#if PY_VERSION_HEX < 0x030D0000
    _PyCFrame *native;
    if (read_memory(&native, &state->cframe, sizeof native))
        read_memory(&next, &native->current_frame, sizeof next);
#else
    read_memory(&next, &state->current_frame, sizeof next);
#endif
    int count = 0;
    for (int steps = 0; next && count < most; next = frame.previous) {
        if (!read_memory(&frame, next, offsetof(Frame, localsplus)) || ++steps > 3 * most)
            return 0;
        if (!IS_ENTRY_FRAME(&frame))
            frames[count++] = (RawFrame){next, CODE(&frame), OFFSET(&frame)};
    }
    return count;
}

const void *outermost_frame(void)
{
    const Frame *outermost = NULL;
    for (const Frame *frame = TOP_FRAME(PyThreadState_Get()); frame; frame = frame->previous)
        outermost = IS_ENTRY_FRAME(frame) ? outermost : frame;
    return outermost;
}

#else
const void *current_instruction(size_t *callers, const void *base) { return NULL; }
const void *address_of_frame(PyFrameObject *frame) { return frame; }
bool visit_stack(FrameVisitor visit, void *context) { return false; }
int read_running_stack(PyThreadState *state, RawFrame *frames, int most) { return 0; }
const void *outermost_frame(void) { return NULL; }

size_t callers_of(PyFrameObject *frame, const void *base)
{
    size_t hash = 0;
    for (int depth = 0; frame != base && depth++ < CALLER_DEPTH && (frame = PyFrame_GetBack(frame));) {
        PyCodeObject *code = PyFrame_GetCode(frame);
        uintptr_t instruction = (uintptr_t)code + PyFrame_GetLasti(frame);
        hash += scramble(instruction) * instruction;
        Py_DECREF(code);
        Py_DECREF(frame); /* a frame on the stack owns its frame object */
    }
    return hash;
}
#endif
