/* Keeps the large Python objects that we make in the middle of the program, such as a dictionary
 * that has grown, out of the program's heap. tables.h says why that matters. Python takes any block
 * of over 512 bytes from malloc, and ours would land just above whichever arrays are alive.
 *
 * They outlive the profile, so they must stay fit for free(). Each is therefore asked for at a size
 * that glibc maps on its own, and then shrunk, which leaves it a mapping of its own. */
#include "core.h"

#if defined(__GLIBC__) && !defined(__SANITIZE_ADDRESS__)

#define ALWAYS_MAPPED_BYTES (65 << 20) /* more than glibc, by default, keeps free in its heap */
#define MAX_DIVERTED 4096 /* in a process's life, since its number of mappings is limited */

static PyMemAllocatorEx original;
static int n_diverting_threads, n_diverted;
static THREAD_LOCAL int depth;

static void *diverted_malloc(void *context, size_t size)
{
    void *mapped = NULL;
    if (depth && size < ALWAYS_MAPPED_BYTES && n_diverted < MAX_DIVERTED) {
        n_diverted++;
        mapped = original.malloc(context, ALWAYS_MAPPED_BYTES);
    }
    void *shrunk = mapped ? original.realloc(context, mapped, size) : NULL;
    return shrunk ? shrunk : mapped ? mapped : original.malloc(context, size);
}

static void *diverted_calloc(void *context, size_t count, size_t size)
{
    if (!depth)
        return original.calloc(context, count, size);
    void *memory = diverted_malloc(context, count * size); /* Python has checked for overflow */
    return memory ? memset(memory, 0, count * size) : NULL;
}

static void *diverted_realloc(void *context, void *old, size_t size)
{
    return old ? original.realloc(context, old, size) : diverted_malloc(context, size);
}

void own_objects_begin(void)
{
    if (depth++ || n_diverting_threads++)
        return;
    PyMemAllocatorEx current;
    PyMem_GetAllocator(PYMEM_DOMAIN_RAW, &current);
    /* A context means tracemalloc or a debugging allocator, which would see the large size. */
    if (current.ctx || current.malloc == diverted_malloc || n_diverted >= MAX_DIVERTED)
        return;
    original = current;
    PyMem_SetAllocator(PYMEM_DOMAIN_RAW, &(PyMemAllocatorEx){NULL, diverted_malloc, diverted_calloc,
                                                             diverted_realloc, original.free});
}

void own_objects_end(void)
{
    if (--depth || --n_diverting_threads)
        return;
    PyMemAllocatorEx current;
    PyMem_GetAllocator(PYMEM_DOMAIN_RAW, &current);
    if (current.malloc == diverted_malloc) /* or else another thread has put a hook over ours */
        PyMem_SetAllocator(PYMEM_DOMAIN_RAW, &original);
}

#else
void own_objects_begin(void) {}
void own_objects_end(void) {}
#endif
