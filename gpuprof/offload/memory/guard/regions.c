#include "guard.h"

#include <pthread.h>
#include <stdatomic.h>

/* Each may cost two of the 65,530 mappings that Linux allows. Further arrays go unguarded. */
#define MAX_REGIONS 8192

typedef struct {
    const char *start, *end;
    Region *region;
} Entry;

MemoryObserver observer;
Offset page_size;
bool guarding, table_was_full;

static Entry table[MAX_REGIONS]; /* sorted */
static int n_regions;
static atomic_uint version; /* odd while the table changes */
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static _Atomic(pthread_t) holder;

void guard_lock(void)
{
    pthread_mutex_lock(&mutex);
    atomic_store_explicit(&holder, pthread_self(), memory_order_relaxed);
}

void guard_unlock(void)
{
    atomic_store_explicit(&holder, 0, memory_order_relaxed);
    pthread_mutex_unlock(&mutex);
}

bool guard_holds_lock(void) { return pthread_equal(holder, pthread_self()); }

static int first_after(const char *address)
{
    int low = 0, high = n_regions;
    while (low < high) {
        int middle = (low + high) / 2;
        if (table[middle].start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

Region *region_at(const void *address)
{
    int index = first_after(address) - 1;
    return index >= 0 && (const char *)address < table[index].end ? table[index].region : NULL;
}

/* Every `read` and `write` system call asks this, also on the CUDA driver's threads. They must not
 * wait for a download, so it takes no lock, and tries again if the table changed meanwhile. */
bool region_exists_at(const void *address)
{
    if (guard_holds_lock())
        return false;
    for (;; sched_yield()) {
        unsigned before = version;
        bool exists = region_at(address);
        atomic_thread_fence(memory_order_acquire);
        if (before % 2 == 0 && version == before)
            return exists;
    }
}

Region *region_add(char *start, Offset size, char *pages, Offset n_pages, PageState state)
{
    Region *region = n_regions < MAX_REGIONS ? malloc(sizeof *region + n_pages) : NULL;
    table_was_full |= !region;
    if (!region)
        return NULL;
    *region = (Region){start, size, pages, n_pages};
    memset(region->states, state, n_pages);
    int index = first_after(start);
    version++;
    memmove(&table[index + 1], &table[index], (n_regions++ - index) * sizeof *table);
    table[index] = (Entry){start, Py_MAX(start + size, pages + n_pages * page_size), region};
    version++;
    return region;
}

void region_remove(Region *region)
{
    int index = first_after(region->start) - 1;
    version++;
    memmove(&table[index], &table[index + 1], (--n_regions - index) * sizeof *table);
    version++;
    free(region);
}

void regions_visit(void (*visit)(Region *))
{
    for (int index = n_regions; index--;)
        visit(table[index].region);
}
