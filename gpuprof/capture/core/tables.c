#define _GNU_SOURCE
#include "tables.h"

/* AddressSanitizer checks only what comes from malloc. */
#if defined(__linux__) && !defined(__SANITIZE_ADDRESS__)
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>

/* A decorated function starts a recording at each call, and new pages cost far more than clearing
 * old ones. So small tables are kept for reuse, each with its size in its first word. */
#define N_SPARES 16
#define LARGEST_SPARE_BYTES (64 << 10)

static _Atomic(size_t *) spares[N_SPARES];

static void *take_spare(size_t bytes)
{
    for (int i = 0; i < N_SPARES && bytes <= LARGEST_SPARE_BYTES; i++) {
        size_t *spare = atomic_exchange(&spares[i], NULL);
        if (spare && *spare == bytes)
            return memset(spare, 0, bytes);
        if (spare && (spare = atomic_exchange(&spares[i], spare))) /* another thread's came in */
            munmap(spare, *spare);
    }
    return NULL;
}

void *table_new(size_t bytes)
{
    void *spare = take_spare(bytes);
    if (spare)
        return spare;
    void *pages = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return pages == MAP_FAILED ? NULL : pages;
}

void *table_grow(void *table, size_t old_bytes, size_t bytes)
{
    if (!table)
        return table_new(bytes);
    void *pages = mremap(table, old_bytes, bytes, MREMAP_MAYMOVE);
    return pages == MAP_FAILED ? NULL : pages;
}

void table_free(void *table, size_t bytes)
{
    if (!table)
        return;
    for (int i = 0; i < N_SPARES && bytes <= LARGEST_SPARE_BYTES; i++) {
        size_t *empty = NULL;
        *(size_t *)table = bytes;
        if (atomic_compare_exchange_strong(&spares[i], &empty, (size_t *)table))
            return;
    }
    munmap(table, bytes);
}
#else
#include <stdlib.h>
#include <string.h>

void *table_new(size_t bytes) { return calloc(1, bytes); }

void *table_grow(void *table, size_t old_bytes, size_t bytes)
{
    char *grown = realloc(table, bytes);
    if (grown)
        memset(grown + old_bytes, 0, bytes - old_bytes);
    return grown;
}

void table_free(void *table, size_t bytes) { free(table); }
#endif
