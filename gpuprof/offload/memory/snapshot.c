/* Finds the bytes that the device lacks. A byte map's *snapshot* holds the host's bytes as the
 * device last had them, so comparing with it finds writes that no hook saw. */
#include "memory.h"

long long use_clock;

char *snapshot_of(ByteMap *map)
{
    if (!map->snapshot)
        map->snapshot = allocate_or_die(map->size);
    return map->snapshot;
}

bool matches_snapshot(ByteMap *map, Offset start, Offset stop)
{
    return start >= stop || !memcmp(map->host + start, snapshot_of(map) + start, stop - start);
}

static void add_missing(Search *search, Offset start, Offset stop)
{
    search->low = search->n_runs ? Py_MIN(search->low, start) : start;
    search->high = Py_MAX(search->high, stop);
    if (search->n_runs > search->max_runs || !search->max_runs)
        return;
    if (!search->runs)
        search->runs = allocate_or_die(search->max_runs * sizeof *search->runs);
    if (search->n_runs && search->runs[search->n_runs - 1][1] == start)
        search->runs[search->n_runs - 1][1] = stop;
    else if (search->n_runs++ < search->max_runs) {
        search->runs[search->n_runs - 1][0] = start;
        search->runs[search->n_runs - 1][1] = stop;
    }
}

/* A short run that changed at both ends counts as all changed, which saves checking each item. */
static bool looks_rewritten(const Search *search, Offset start, Offset stop)
{
    return stop - start <= 512 && !search->map->region &&
           bits_are(&search->map->valid, start, stop, true) &&
           !search->is_unchanged(search->map, start, start + search->item_size) &&
           !search->is_unchanged(search->map, stop - search->item_size, stop);
}

/* Halves a run until each part is wholly current or wholly missing. */
void find_missing(Offset start, Offset stop, void *context)
{
    Search *search = context;
    ByteMap *map = search->map;
    if (bits_are(&map->valid, start, stop, true) && search->is_unchanged(map, start, stop))
        return;
    Offset items = (stop - start) / search->item_size;
    if (items > 1 && !bits_are(&map->valid, start, stop, false) &&
        !looks_rewritten(search, start, stop)) {
        Offset middle = start + items / 2 * search->item_size;
        find_missing(start, middle, search);
        find_missing(middle, stop, search);
        return;
    }
    bits_fill(&map->valid, start, stop, false);
    bits_fill(&map->unread, start, stop, false); /* The host overwrote it without reading it. */
    add_missing(search, start, stop);
}

void forget_host_changes(ByteMap *map, Offset start, Offset stop, Offset item_size)
{
    find_missing(start, stop, &(Search){map, item_size, matches_snapshot});
}
