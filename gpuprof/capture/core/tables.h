/* Memory for the core's own tables. It does not come from malloc, which the program's arrays use.
 * One block of ours at the top of that heap would stop it from shrinking, and freeing a large one
 * makes glibc keep more. Either would hide page faults that the program has without us. For the
 * same reason small records come from PyMem_Malloc, whose pools lie outside that heap too. */
#ifndef GPUPROF_TABLES_H
#define GPUPROF_TABLES_H

#include <stddef.h>

/* These need no GIL. New memory is zeroed, and NULL means that there is none. */
void *table_new(size_t bytes);
void *table_grow(void *table, size_t old_bytes, size_t bytes); /* on failure `table` stays valid */
void table_free(void *table, size_t bytes);

#endif
