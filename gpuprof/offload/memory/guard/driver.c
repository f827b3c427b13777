/* Downloads through the CUDA driver's public API, since a faulting thread cannot run Python. */
#include "guard.h"

#include <dlfcn.h>

#define NON_BLOCKING 1 /* so a copy never waits for the program's own streams */

typedef void *Handle;

static struct {
    int (*get_device)(int *device, int ordinal);
    int (*retain_context)(Handle *context, int device);
    int (*push_context)(Handle context);
    int (*pop_context)(Handle *context);
    int (*create_stream)(Handle *stream, unsigned flags);
    int (*create_event)(Handle *event, unsigned flags);
    int (*record)(Handle event, Handle stream);
    int (*wait)(Handle event);
    int (*elapsed)(float *milliseconds, Handle first, Handle second);
    int (*copy)(void *host, unsigned long long device, size_t size, Handle stream);
} cuda;

/* In the order of the members above. */
static const char *const names[] = {
    "cuDeviceGet",        "cuDevicePrimaryCtxRetain", "cuCtxPushCurrent_v2", "cuCtxPopCurrent_v2",
    "cuStreamCreate",     "cuEventCreate",            "cuEventRecord",       "cuEventSynchronize",
    "cuEventElapsedTime", "cuMemcpyDtoHAsync_v2",
};

static Handle context, stream, started, ended;

const char *driver_connect(int ordinal)
{
    if (ended)
        return NULL;
    void *library = dlopen("libcuda.so.1", RTLD_NOW), *functions[Py_ARRAY_LENGTH(names)];
    if (!library)
        return "libcuda.so.1 cannot be loaded";
    for (size_t i = 0; i < Py_ARRAY_LENGTH(names); i++)
        if (!(functions[i] = dlsym(library, names[i])))
            return "the CUDA driver lacks a function";
    memcpy(&cuda, functions, sizeof cuda);
    int device;
    Handle popped;
    if (cuda.get_device(&device, ordinal) || cuda.retain_context(&context, device) ||
        cuda.push_context(context))
        return "the CUDA driver refuses the device's context";
    bool failed = cuda.create_stream(&stream, NON_BLOCKING) || cuda.create_event(&started, 0) ||
                  cuda.create_event(&ended, 0);
    cuda.pop_context(&popped);
    return failed ? "the CUDA driver refuses a stream or an event" : NULL;
}

/* Offload waits for every op, so the data is complete. The guard's lock protects the events. */
int driver_download(void *host, uintptr_t device, size_t size, double *seconds)
{
    Handle popped;
    float milliseconds = 0;
    int status = cuda.push_context(context);
    if (status)
        return status;
    if (!(status = cuda.record(started, stream)) &&
        !(status = cuda.copy(host, device, size, stream)) &&
        !(status = cuda.record(ended, stream)) && !(status = cuda.wait(ended)))
        cuda.elapsed(&milliseconds, started, ended);
    cuda.pop_context(&popped);
    *seconds = milliseconds / 1e3;
    return status;
}
