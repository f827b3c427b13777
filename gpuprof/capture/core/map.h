/* A hash table from addresses to integers. It never calls Python, so it is safe in destructors
 * and allocators. A zeroed Map is empty; NULL is not a key. */
#ifndef GPUPROF_MAP_H
#define GPUPROF_MAP_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
    void *key;
    intptr_t value;
    int tag; /* a second value, for those who need one */
} MapEntry;

typedef struct {
    MapEntry *entries;
    size_t capacity, size; /* the capacity is 0 or a power of two */
} Map;

bool map_grow(Map *map);
void map_reseat(Map *map, size_t first);
void map_clear(Map *map);

static inline size_t scramble(uint64_t bits) { return (bits * 0x9E3779B97F4A7C15u) >> 32; }

static inline MapEntry *map_slot(const Map *map, void *key)
{
    for (size_t i = scramble((uintptr_t)key);; i++) {
        MapEntry *entry = &map->entries[i & (map->capacity - 1)];
        if (entry->key == key || !entry->key)
            return entry;
    }
}

static inline MapEntry *map_find(const Map *map, void *key)
{
    MapEntry *entry = map->size ? map_slot(map, key) : NULL;
    return entry && entry->key ? entry : NULL;
}

/* Finds the key's entry, or makes one with zero values. NULL if there is no memory. */
static inline MapEntry *map_insert(Map *map, void *key)
{
    if (2 * map->size >= map->capacity && !map_grow(map))
        return NULL;
    MapEntry *entry = map_slot(map, key);
    if (!entry->key) {
        map->size++;
        *entry = (MapEntry){key};
    }
    return entry;
}

/* False if there is no memory. */
static inline bool map_set(Map *map, void *key, intptr_t value)
{
    MapEntry *entry = map_insert(map, key);
    if (entry)
        entry->value = value;
    return entry != NULL;
}

static inline void map_erase(Map *map, MapEntry *entry)
{
    size_t next = (entry - map->entries + 1) & (map->capacity - 1);
    entry->key = NULL;
    map->size--;
    if (map->entries[next].key)
        map_reseat(map, next);
}

#endif
