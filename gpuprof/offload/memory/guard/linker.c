/* Points each loaded library's imports of the functions in `interposed` at their stand-ins, and
 * back. The GIL protects this file's state. */
#include "guard.h"

#include <dlfcn.h>
#include <link.h>
#include <sys/auxv.h>
#include <sys/mman.h>

#ifdef __x86_64__
#define IS_IMPORT(type) ((type) == R_X86_64_JUMP_SLOT || (type) == R_X86_64_GLOB_DAT)
#else
#define IS_IMPORT(type) ((type) == R_AARCH64_JUMP_SLOT || (type) == R_AARCH64_GLOB_DAT)
#endif

typedef struct {
    void **where, *stand_in, *previous;
} Slot;

/* Remembered between profiles, since reading every library's imports takes milliseconds. */
typedef struct Library {
    const void *headers; /* identifies it, until any library is unloaded */
    uintptr_t locked_start, locked_end; /* the pages that the loader made read-only */
    int n_slots;
    Slot *slots;
    bool is_interposed;
    struct Library *next;
} Library;

static Library *libraries;
static unsigned long long known_unloads, known_loads;

static void *library_holding(const void *address)
{
    Dl_info found;
    return dladdr(address, &found) ? found.dli_fbase : NULL;
}

/* An executable that takes a function's address exports a stub under that name. The stub would
 * call our stand-in again, so the next definition is used. */
static void find_originals(void)
{
    void *program = library_holding((void *)getauxval(AT_PHDR));
    for (const Interposed *function = interposed; function->name; function++) {
        void *found = dlsym(RTLD_DEFAULT, function->name);
        *function->original =
            found && library_holding(found) == program ? dlsym(RTLD_NEXT, function->name) : found;
    }
}

/* ---- reading a library's imports ---- */

static void read_relocations(Library *library, uintptr_t base, const Elf64_Rela *relocations,
                             size_t count, const Elf64_Sym *symbols, const char *names)
{
    for (const Elf64_Rela *each = relocations; each < relocations + count; each++) {
        const Elf64_Sym *symbol = &symbols[ELF64_R_SYM(each->r_info)];
        if (!IS_IMPORT(ELF64_R_TYPE(each->r_info)) || symbol->st_shndx != SHN_UNDEF)
            continue;
        const char *name = names + symbol->st_name;
        const Interposed *function = interposed;
        while (function->name && (*function->name != *name || strcmp(function->name, name)))
            function++;
        if (!function->name || !*function->original)
            continue;
        Slot *slots = allocate_or_die((library->n_slots + 1) * sizeof *slots);
        if (library->slots)
            memcpy(slots, library->slots, library->n_slots * sizeof *slots);
        free(library->slots);
        library->slots = slots;
        slots[library->n_slots++] =
            (Slot){(void **)(base + each->r_offset), function->stand_in, *function->original};
    }
}

static void read_imports(Library *library, uintptr_t base, const Elf64_Dyn *entry)
{
    uintptr_t values[DT_NUM] = {0}, n_relative = 0;
    for (; entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag >= 0 && entry->d_tag < DT_NUM)
            values[entry->d_tag] = entry->d_un.d_val;
        else if (entry->d_tag == DT_RELACOUNT)
            n_relative = entry->d_un.d_val;
    /* Some loaders turn these into addresses, and others leave them as offsets. */
#define ADDRESS(tag) (void *)(values[tag] + (values[tag] < base ? base : 0))
    const Elf64_Rela *relocations = ADDRESS(DT_RELA);
    read_relocations(library, base, ADDRESS(DT_JMPREL), values[DT_PLTRELSZ] / sizeof *relocations,
                     ADDRESS(DT_SYMTAB), ADDRESS(DT_STRTAB));
    read_relocations(library, base, relocations + n_relative,
                     values[DT_RELASZ] / sizeof *relocations - n_relative, ADDRESS(DT_SYMTAB),
                     ADDRESS(DT_STRTAB));
}

static Library *read_library(const struct dl_phdr_info *loaded)
{
    Library *library = allocate_or_die(sizeof *library);
    const Elf64_Dyn *dynamic = NULL;
    bool is_left_alone = strstr(loaded->dlpi_name, "libcuda.so");
    *library = (Library){loaded->dlpi_phdr, .next = libraries};
    for (int i = 0; i < loaded->dlpi_phnum; i++) {
        const Elf64_Phdr *segment = &loaded->dlpi_phdr[i];
        uintptr_t start = loaded->dlpi_addr + segment->p_vaddr, end = start + segment->p_memsz;
        if (segment->p_type == PT_DYNAMIC)
            dynamic = (const Elf64_Dyn *)start;
        if (segment->p_type == PT_GNU_RELRO) {
            library->locked_start = start / page_size * page_size;
            library->locked_end = end / page_size * page_size;
        }
        is_left_alone |= start <= (uintptr_t)read_library && (uintptr_t)read_library < end;
    }
    if (dynamic && !is_left_alone)
        read_imports(library, loaded->dlpi_addr, dynamic);
    return libraries = library;
}

/* ---- swapping ---- */

static void set_interposed(Library *library, bool on)
{
    bool is_locked = false;
    for (int i = 0; i < library->n_slots; i++)
        is_locked |= (uintptr_t)library->slots[i].where < library->locked_end;
    void *locked = (void *)library->locked_start;
    size_t size = library->locked_end - library->locked_start;
    if (is_locked && mprotect(locked, size, PROT_READ | PROT_WRITE))
        return;
    for (Slot *slot = library->slots; slot < library->slots + library->n_slots; slot++) {
        bool is_ours = *slot->where == slot->stand_in;
        if (on && !is_ours)
            slot->previous = *slot->where;
        if (on != is_ours)
            *slot->where = on ? slot->stand_in : slot->previous;
    }
    if (is_locked)
        mprotect(locked, size, PROT_READ);
    library->is_interposed = on;
}

static void forget_libraries(void)
{
    for (Library *next; libraries; libraries = next) {
        next = libraries->next;
        free(libraries->slots);
        free(libraries);
    }
}

static int visit_library(struct dl_phdr_info *loaded, size_t size, void *on)
{
    if (loaded->dlpi_subs != known_unloads) {
        known_unloads = loaded->dlpi_subs;
        forget_libraries();
    }
    Library *library = libraries;
    while (library && library->headers != loaded->dlpi_phdr)
        library = library->next;
    if (!library)
        set_interposed(read_library(loaded), on);
    else if (library->is_interposed != (bool)on)
        set_interposed(library, on);
    return 0;
}

static int count_loads(struct dl_phdr_info *loaded, size_t size, void *loads)
{
    *(unsigned long long *)loads = loaded->dlpi_adds;
    return 1;
}

bool linker_interpose(void)
{
    unsigned long long loads = 0;
    dl_iterate_phdr(count_loads, &loads);
    if (loads == known_loads)
        return false;
    known_loads = loads;
    /* dladdr also waits for a library that another thread is half-way through loading. */
    if (*interposed->original)
        library_holding(linker_interpose);
    else
        find_originals();
    dl_iterate_phdr(visit_library, &known_loads);
    return true;
}

void linker_restore(void)
{
    if (known_loads)
        dl_iterate_phdr(visit_library, NULL);
    known_loads = 0;
}
