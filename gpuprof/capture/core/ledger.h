/* The blocks of memory that are alive, and the sum for each holder. These steps are inline, since
 * every array takes them. holders.c has the rest. */
#ifndef GPUPROF_LEDGER_H
#define GPUPROF_LEDGER_H

#include "map.h"

/* A holder is a number: odd for a site, and even for a line that allocated outside any op. */
#define NO_HOLDER 0

static inline int holder_of_site(int site) { return 2 * site + 1; }
static inline bool is_site_holder(int holder) { return holder & 1; }
static inline int site_of_holder(int holder) { return holder / 2; }

typedef struct {
    int64_t bytes, blocks;
} Amount;

typedef struct {
    Amount now, at_drain;
    /* A new peak would have to copy every holding. Instead each one saves its own amount, just
     * before its first change after the peak. `saved_for_peak` is that peak's number. */
    Amount at_peak;
    uint64_t saved_for_peak;
    int64_t most_blocks;
    int64_t first_allocation, last_growth; /* on the ledger's count of allocations */
    bool has_changed;                      /* since the last drain */
    int next_changed;
} Holding;

typedef struct {
    Map blocks;        /* address -> size, with the holder as the tag */
    Holding *holdings; /* by holder */
    int n_holdings, n_changed, last_changed;
    int64_t live_bytes, allocations;
    uint64_t peak_number; /* adding one marks this moment as the peak */
    bool has_failed;      /* an allocation was refused since the last drain */
    int failed_holder;
} Ledger;

typedef struct {
    size_t size;
    int holder;
} Block;

bool ledger_make_room(Ledger *ledger, int holder);
void ledger_save_holding(Ledger *ledger, int holder);

static inline Holding *ledger_change(Ledger *ledger, int holder, int64_t bytes, int blocks)
{
    Holding *holding = &ledger->holdings[holder];
    if (holding->saved_for_peak != ledger->peak_number)
        ledger_save_holding(ledger, holder);
    holding->now.bytes += bytes;
    holding->now.blocks += blocks;
    ledger->live_bytes += bytes;
    return holding;
}

/* False if there is no memory for the entry. */
static inline bool ledger_add(Ledger *ledger, void *block, size_t size, int holder)
{
    if (holder >= ledger->n_holdings && !ledger_make_room(ledger, holder))
        return false;
    MapEntry *entry = map_insert(&ledger->blocks, block);
    if (!entry)
        return false;
    if (entry->value) /* it was counted before, or its release went unseen */
        ledger_change(ledger, entry->tag, -(int64_t)entry->value, -1);
    entry->value = size, entry->tag = holder;
    if (!size)
        return true;
    Holding *holding = ledger_change(ledger, holder, size, 1);
    ledger->allocations++;
    if (holding->now.blocks > holding->most_blocks) {
        if (!holding->most_blocks)
            holding->first_allocation = ledger->allocations;
        holding->most_blocks = holding->now.blocks;
        holding->last_growth = ledger->allocations;
    }
    return true;
}

/* The block's size is 0 if it was not known. */
static inline Block ledger_remove(Ledger *ledger, void *address)
{
    MapEntry *entry = map_find(&ledger->blocks, address);
    if (!entry)
        return (Block){0};
    Block block = {entry->value, entry->tag};
    map_erase(&ledger->blocks, entry);
    if (block.size)
        ledger_change(ledger, block.holder, -(int64_t)block.size, -1);
    return block;
}

#endif
