#include <Python.h> /* first: it selects the POSIX features */

#include "platform.h"

#ifdef _WIN32
#include <windows.h>

Ticks system_clock(void)
{
    LARGE_INTEGER count, frequency;
    QueryPerformanceCounter(&count);
    QueryPerformanceFrequency(&frequency);
    return (Ticks)(count.QuadPart * (1e9 / frequency.QuadPart));
}

bool is_writable(void *address)
{
    MEMORY_BASIC_INFORMATION region;
    DWORD writable = PAGE_READWRITE | PAGE_WRITECOPY | PAGE_EXECUTE_READWRITE;
    return VirtualQuery(address, &region, sizeof region) && (region.Protect & writable);
}

#else
#include <time.h>
#include <unistd.h>

Ticks system_clock(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * (Ticks)1000000000 + time.tv_nsec;
}

/* Sends the bytes through a pipe and back. The kernel then fails with EFAULT where a write of our
 * own would crash. */
bool is_writable(void *address)
{
    int ends[2];
    if (pipe(ends) < 0)
        return false;
    ssize_t size = sizeof(void *);
    bool writable = write(ends[1], address, size) == size && read(ends[0], address, size) == size;
    close(ends[0]);
    close(ends[1]);
    return writable;
}
#endif

#ifdef __linux__
#include <sys/resource.h>
#include <sys/uio.h>

SystemWork read_system_work(void)
{
    struct rusage usage;
    getrusage(RUSAGE_THREAD, &usage);
    return (SystemWork){usage.ru_minflt + usage.ru_majflt,
                        usage.ru_stime.tv_sec * (int64_t)1000000 + usage.ru_stime.tv_usec};
}

size_t page_bytes(void) { return getpagesize(); }

bool read_memory(void *to, const void *from, size_t size)
{
    struct iovec here = {to, size}, there = {(void *)from, size};
    return process_vm_readv(getpid(), &here, 1, &there, 1, 0) == (ssize_t)size;
}
#else
SystemWork read_system_work(void) { return (SystemWork){0}; }
size_t page_bytes(void) { return 0; }
bool read_memory(void *to, const void *from, size_t size) { return false; }
#endif

#if defined(__linux__) && UINTPTR_MAX > UINT32_MAX
#include <link.h>

typedef struct {
    const char *library;
    void *value, (*found)(void **, void *), *context;
} Search;

static int search_library(struct dl_phdr_info *library, size_t size, void *argument)
{
    Search *search = argument;
    if (strcmp(library->dlpi_name, search->library))
        return 0;
    for (int i = 0; i < library->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &library->dlpi_phdr[i];
        if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_W))
            continue;
        uintptr_t start = library->dlpi_addr + segment->p_vaddr, end = start + segment->p_memsz;
        for (void **at = (void **)((start + 7) & ~(uintptr_t)7); (uintptr_t)(at + 1) <= end; at++)
            if (*at == search->value)
                search->found(at, search->context);
    }
    return 1;
}

void find_pointers(const char *library, void *value, void (*found)(void **, void *), void *context)
{
    dl_iterate_phdr(search_library, &(Search){library, value, found, context});
}
#else
void find_pointers(const char *library, void *value, void (*found)(void **, void *), void *context)
{
}
#endif

bool use_cycle_counter;
static double tick_seconds = 1e-9;

double seconds_per_tick(void) { return tick_seconds; }

#ifdef HAVE_CYCLE_COUNTER
#include <cpuid.h>

static bool cycle_counter_is_steady(void)
{
    unsigned eax, ebx, ecx, edx, invariant_tsc = 1 << 8;
    return __get_cpuid(0x80000007, &eax, &ebx, &ecx, &edx) && (edx & invariant_tsc);
}

/* Reads both clocks at one moment. The tightest of several tries was not interrupted. */
static void read_both(Ticks *cycles, Ticks *nanoseconds)
{
    Ticks tightest = INT64_MAX;
    for (int attempt = 0; attempt < 16; attempt++) {
        Ticks before = now(), system = system_clock(), gap = now() - before;
        if (gap < tightest)
            tightest = gap, *cycles = before + gap / 2, *nanoseconds = system;
    }
}

/* A millisecond between readings that are good to 20 ns gives the rate within 0.005%. */
void clock_init(void)
{
    use_cycle_counter = cycle_counter_is_steady();
    if (!use_cycle_counter)
        return;
    Ticks first_cycles = 0, first_ns = 0, last_cycles = 0, last_ns = 0;
    read_both(&first_cycles, &first_ns);
    do
        read_both(&last_cycles, &last_ns);
    while (last_ns - first_ns < 1000000);
    tick_seconds = 1e-9 * (last_ns - first_ns) / (last_cycles - first_cycles);
}
#else
void clock_init(void) {}
#endif
