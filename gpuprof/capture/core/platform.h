/* Everything that depends on the operating system, the processor or the compiler. */
#ifndef GPUPROF_PLATFORM_H
#define GPUPROF_PLATFORM_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef _MSC_VER
#define THREAD_LOCAL __declspec(thread)
#define NOINLINE __declspec(noinline)
#define KEEP_IN_REGISTER(pointer)
#else
#define THREAD_LOCAL _Thread_local
#define NOINLINE __attribute__((noinline))
/* GCC would otherwise look up a thread-local's address again, by a call, at each use. */
#define KEEP_IN_REGISTER(pointer) __asm__("" : "+r"(pointer))
#endif

#if defined(__x86_64__) && defined(__GNUC__)
#define HAVE_CYCLE_COUNTER
#endif

typedef int64_t Ticks;

extern bool use_cycle_counter;

void clock_init(void);
Ticks system_clock(void);
double seconds_per_tick(void);

/* The work that the kernel has done for the calling thread. Only Linux tells; elsewhere it is 0. */
typedef struct {
    int64_t page_faults, system_us;
} SystemWork;

SystemWork read_system_work(void);
size_t page_bytes(void);

/* Whether a pointer-sized write to `address` would succeed. It never crashes. */
bool is_writable(void *address);

/* Copies memory that may be unmapped at any moment; false if it is. Only Linux has it. */
bool read_memory(void *to, const void *from, size_t size);

/* Calls `found` with each place in a loaded library's writable data that holds `value`.
 * Only Linux has it: elsewhere nothing is found. */
void find_pointers(const char *library, void *value, void (*found)(void **, void *), void *context);

/* The cycle counter costs a third of what the system clock does. */
static inline Ticks now(void)
{
#ifdef HAVE_CYCLE_COUNTER
    if (use_cycle_counter)
        return (Ticks)__builtin_ia32_rdtsc();
#endif
    return system_clock();
}

#endif
