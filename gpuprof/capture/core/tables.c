#define _GNU_SOURCE
#include "tables.h"

/* AddressSanitizer checks only what comes from malloc. */
#if defined(__linux__) && !defined(__SANITIZE_ADDRESS__)
#include <sys/mman.h>

void *table_new(size_t bytes)
{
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
    if (table)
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
