#include "map.h"

#include "tables.h"

bool map_grow(Map *map)
{
    Map grown = {.capacity = map->capacity ? 2 * map->capacity : 128, .size = map->size};
    grown.entries = table_new(grown.capacity * sizeof *grown.entries);
    if (!grown.entries)
        return false;
    for (size_t i = 0; i < map->capacity; i++)
        if (map->entries[i].key)
            *map_slot(&grown, map->entries[i].key) = map->entries[i];
    map_clear(map);
    *map = grown;
    return true;
}

/* The entries after an erased one may have probed past it, so they are inserted again. */
void map_reseat(Map *map, size_t first)
{
    for (size_t i = first;; i++) {
        MapEntry *next = &map->entries[i & (map->capacity - 1)], moved = *next;
        if (!moved.key)
            return;
        next->key = NULL;
        *map_slot(map, moved.key) = moved;
    }
}

void map_clear(Map *map)
{
    table_free(map->entries, map->capacity * sizeof *map->entries);
    *map = (Map){0};
}
