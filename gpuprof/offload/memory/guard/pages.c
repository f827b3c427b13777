/* Moves pages between the three states of memory.h. Every function needs the lock. */
#include "guard.h"

#include <sys/mman.h>
#include <unistd.h>

#ifndef MREMAP_DONTUNMAP
#define MREMAP_DONTUNMAP 4
#endif

/* A *split* is a place where the protection changes within a region. Each costs one mapping. */
#define MAX_SPLITS 16384
#define MAX_PIECES 256 /* a view with more runs is taken as one piece */

Copied copied;
Offset unbooked_bytes;

static const int protection[] = {PROT_READ | PROT_WRITE, PROT_READ, PROT_NONE};
static Offset n_splits;

_Noreturn void die(const char *message)
{
    fprintf(stderr, "gpuprof: %s. Run with --eager, or GPUPROF_EAGER=1.\n", message);
    abort();
}

/* ---- ranges of pages ---- */

typedef struct {
    Offset first, last; /* `last` is not part of it */
} Pages;

static Offset offset_of(const Region *region, Offset page)
{
    return Py_MIN(region->pages - region->start + page * page_size, region->size);
}

static Pages pages_holding(const Region *region, Offset start, Offset stop)
{
    Offset head = offset_of(region, 0);
    Offset last = Py_MIN((stop - head + page_size - 1) / page_size, region->n_pages);
    return (Pages){Py_MAX(start - head, 0) / page_size, start < stop ? last : 0};
}

/* Moves `run` on to the next pages of `within` that are in `state`. */
static bool next_run(const Region *region, Pages within, PageState state, Pages *run)
{
    Offset page = Py_MAX(run->last, within.first);
    const uint8_t *found =
        page < within.last ? memchr(region->states + page, state, within.last - page) : NULL;
    if (!found)
        return false;
    run->first = page = found - region->states;
    while (page < within.last && region->states[page] == state)
        page++;
    run->last = page;
    return true;
}

#define FOR_EACH_RUN(run, region, within, state)                                                \
    for (Pages run = {0, 0}; next_run(region, within, state, &run);)

bool pages_are(const Region *region, PageState state)
{
    return region->states[0] == state &&
           !memcmp(region->states, region->states + 1, region->n_pages - 1);
}

static void note_state(Region *region, Pages run, PageState state)
{
    uint8_t *states = region->states;
    for (Offset page = Py_MAX(run.first, 1); page <= run.last && page < region->n_pages; page++)
        n_splits -= states[page] != states[page - 1];
    memset(states + run.first, state, run.last - run.first);
    n_splits += run.first > 0 && states[run.first - 1] != state;
    n_splits += run.last < region->n_pages && states[run.last] != state;
}

static void protect(Region *region, Pages run, PageState state)
{
    Offset size = (run.last - run.first) * page_size;
    if (mprotect(region->pages + run.first * page_size, size, protection[state]))
        die("the system refused to change an array's page protection");
    note_state(region, run, state);
}

/* Returns whether no more of the region's pages may be protected. */
static bool must_stay_open(const Region *region)
{
    return region->pins || n_splits > MAX_SPLITS;
}

static void take_snapshot(Region *region, Pages run)
{
    Offset start = offset_of(region, run.first), stop = offset_of(region, run.last);
    memcpy(snapshot_of(region->map) + start, region->start + start, stop - start);
}

/* ---- towards the host ---- */

static void download(const ByteMap *map, char *to, Offset start, Offset stop)
{
    double seconds = 0;
    int status = driver_download(to, map->device + start, stop - start, &seconds);
    if (status) { /* NaN, for a program that catches the error and goes on */
        memset(to, 0xff, stop - start);
        copied.failure = status;
    }
    copied.bytes += stop - start;
    copied.seconds += seconds;
    unbooked_bytes += stop - start;
}

/* The pages are filled elsewhere and swapped in, so that no thread sees them half full. Moving the
 * same pages out and back lets the kernel merge their mapping again; new pages never merge. */
static void bring_home(Region *region, Pages run)
{
    ByteMap *map = region->map;
    char *place = region->pages + run.first * page_size;
    Offset size = (run.last - run.first) * page_size;
    Offset start = offset_of(region, run.first), stop = offset_of(region, run.last);
    char *aside = mremap(place, size, size, MREMAP_MAYMOVE | MREMAP_DONTUNMAP, NULL);
    if (aside == MAP_FAILED)
        aside = mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (aside == MAP_FAILED || mprotect(aside, size, protection[ON_HOST]))
        die("there is no memory to bring an array back from the device");
    download(map, aside, start, stop);
    for (Offset at = start; (at = bits_run_end(&map->valid, at, stop, true)) < stop;) {
        Offset end = bits_run_end(&map->valid, at, stop, false);
        memcpy(aside + (at - start), map->snapshot + at, end - at);
        at = end;
    }
    if (mprotect(aside, size, protection[SHARED]) ||
        mremap(aside, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, place) == MAP_FAILED)
        die("the system refused to move an array's pages");
    note_state(region, run, SHARED);
}

void pages_unprotect(Region *region, Offset start, Offset stop, PageState state)
{
    if (!region->map)
        return;
    if (n_splits > MAX_SPLITS) {
        start = 0, stop = region->size;
        state = ON_HOST;
    }
    Pages pages = pages_holding(region, start, stop);
    FOR_EACH_RUN(run, region, pages, ON_DEVICE)
        bring_home(region, run);
    if (state == SHARED)
        return;
    FOR_EACH_RUN(run, region, pages, SHARED) {
        Offset from = offset_of(region, run.first), to = offset_of(region, run.last);
        if (!bits_are(&region->map->valid, from, to, false))
            take_snapshot(region, run);
        protect(region, run, ON_HOST);
    }
}

void pages_open(Region *region)
{
    if (!pages_are(region, ON_HOST))
        protect(region, (Pages){0, region->n_pages}, ON_HOST);
}

void guard_release(Region *region, bool keeps_data)
{
    ByteMap *map = region->map;
    if (!map)
        return;
    if (keeps_data)
        pages_unprotect(region, 0, region->size, SHARED);
    bits_fill(&map->valid, 0, map->size, false);
    bits_fill(&map->unread, 0, map->size, false);
    if (keeps_data || !region->is_result)
        pages_open(region);
    region->map = NULL;
    map->region = NULL;
}

/* ---- towards the device ---- */

/* Makes pages read-only, so that the host's next write is seen. */
static void share(Region *region, Pages pages, Offset item_size)
{
    FOR_EACH_RUN(run, region, pages, ON_HOST) {
        protect(region, run, SHARED); /* first, so that no write slips past the comparison */
        forget_host_changes(region->map, offset_of(region, run.first), offset_of(region, run.last),
                            item_size);
    }
}

/* Takes away all access to read-only pages, so that the host's next read is seen too. */
static void hide(Region *region, Pages pages)
{
    FOR_EACH_RUN(run, region, pages, SHARED) {
        for (Offset page = run.first; page < run.last; page++) {
            Offset start = offset_of(region, page), stop = offset_of(region, page + 1);
            if (!bits_are(&region->map->valid, start, stop, true))
                take_snapshot(region, (Pages){page, page + 1});
        }
        protect(region, run, ON_DEVICE);
    }
}

void pages_hide_unread(Region *region)
{
    if (!region->map || must_stay_open(region))
        return;
    const Bits *unread = &region->map->unread;
    Offset head = offset_of(region, 0);
    for (Offset at = head; (at = bits_run_end(unread, at, region->size, false)) < region->size;) {
        Offset end = bits_run_end(unread, at, region->size, true);
        Offset last = end == region->size ? region->n_pages : (end - head) / page_size;
        if (!must_stay_open(region))
            hide(region, (Pages){(at - head + page_size - 1) / page_size, last});
        at = end;
    }
}

/* ---- views ---- */

typedef struct {
    Region *region;
    const View *view;
    PageState state;
} Task;

/* A few far-apart runs are taken one by one, so that ten elements do not move a large array. */
static void visit_pieces(Task *task, RunVisitor visit)
{
    const View *view = task->view;
    Offset gaps = view->stop - view->start - view->n_runs * view->run_size;
    if (view->n_runs <= MAX_PIECES && gaps > view->n_runs * 4 * page_size)
        view_walk(view, visit, task);
    else
        visit(view->start, view->stop, task);
}

static void unprotect_piece(Offset start, Offset stop, void *context)
{
    Task *task = context;
    pages_unprotect(task->region, start, stop, task->state);
}

static void share_piece(Offset start, Offset stop, void *context)
{
    Task *task = context;
    share(task->region, pages_holding(task->region, start, stop), task->view->item_size);
}

static void hide_piece(Offset start, Offset stop, void *context)
{
    Task *task = context;
    hide(task->region, pages_holding(task->region, start, stop));
}

static void unprotect_if_incomplete(Offset start, Offset stop, void *context)
{
    Task *task = context;
    const Bits *valid = &task->region->map->valid;
    Offset item_size = task->view->item_size;
    for (Offset at = start; (at = bits_run_end(valid, at, stop, true)) < stop;) {
        Offset end = bits_run_end(valid, at, stop, false);
        /* An item that is valid only in part will be uploaded whole, so the host needs it all. */
        pages_unprotect(task->region, at - (at - start) % item_size,
                        end + (stop - end) % item_size, SHARED);
        at = end;
    }
}

void guard_unprotect(ByteMap *map, const View *view, PageState state)
{
    visit_pieces(&(Task){map->region, view, state}, unprotect_piece);
}

void guard_before_reading(ByteMap *map, const View *view)
{
    Task task = {map->region, view};
    if (!must_stay_open(map->region))
        visit_pieces(&task, share_piece);
    if (view->n_runs && (uintptr_t)(map->host + view->start) % view->item_size)
        guard_unprotect(map, view, SHARED); /* An unaligned item may lie on two pages. */
    else if (!bits_are(&map->valid, view->start, view->stop, true))
        view_walk(view, unprotect_if_incomplete, &task);
}

bool guard_host_is_unchanged(ByteMap *map, Offset start, Offset stop)
{
    const Region *region = map->region;
    FOR_EACH_RUN(run, region, pages_holding(region, start, stop), ON_HOST)
        if (!matches_snapshot(map, Py_MAX(start, offset_of(region, run.first)),
                               Py_MIN(stop, offset_of(region, run.last))))
            return false;
    return matches_snapshot(map, start, Py_MIN(stop, offset_of(region, 0))) &&
           matches_snapshot(map, Py_MAX(start, offset_of(region, region->n_pages)), stop);
}

/* ---- after the device has written to a view ---- */

typedef struct {
    ByteMap *map;
    Offset start, stop, item_size;
    const char *values;
    bool is_scatter;
} Edge;

/* An edge cannot be protected, so what the device wrote there is copied to the host at once. No
 * other byte is touched, since another thread may be using it. */
static void write_run_through(Offset start, Offset stop, void *context)
{
    const Edge *edge = context;
    char *snapshot = snapshot_of(edge->map);
    stop = Py_MIN(stop, edge->stop);
    for (Offset at = Py_MAX(start, edge->start); at < stop;) {
        Offset size = edge->is_scatter ? Py_MIN(edge->item_size, stop - at) : stop - at;
        const char *value = edge->values + (at - edge->start);
        if (!edge->is_scatter || memcmp(snapshot + at, value, size)) {
            memcpy(edge->map->host + at, value, size);
            memcpy(snapshot + at, value, size);
        }
        at += size;
    }
}

static void write_edge_through(ByteMap *map, const View *view, Offset start, Offset stop,
                               bool is_scatter)
{
    start = Py_MAX(start, view->start), stop = Py_MIN(stop, view->stop);
    if (start >= stop)
        return;
    char *values = allocate_or_die(stop - start);
    download(map, values, start, stop);
    view_walk(view, write_run_through,
              &(Edge){map, start, stop, view->item_size, values, is_scatter});
    free(values);
}

static void validate_run(Offset start, Offset stop, void *valid)
{
    bits_fill(valid, start, stop, true);
}

bool guard_keep_on_device(ByteMap *map, const View *view, bool is_scatter)
{
    Region *region = map->region;
    Task task = {region, view};
    if (must_stay_open(region))
        return false;
    visit_pieces(&task, share_piece);
    /* A scatter's array was all valid before the op, so another thread wrote any invalid byte. */
    if (!is_scatter && !bits_are(&map->valid, view->start, view->stop, true))
        view_walk(view, validate_run, &map->valid);
    visit_pieces(&task, hide_piece);
    write_edge_through(map, view, 0, offset_of(region, 0), is_scatter);
    write_edge_through(map, view, offset_of(region, region->n_pages), region->size, is_scatter);
    region->n_faults = 0;
    return true;
}
