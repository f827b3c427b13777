/* Charges page faults, and the kernel's time, to the op that was running. Asking the kernel is a
 * system call, so it is done only for an op that was slow last time, or allocates a large block. */
#include "core.h"

/* From this size NumPy asks for huge pages, so that one fault may bring in two megabytes. */
#define HUGE_BLOCK_BYTES (4 << 20)

static void restart(Thread *thread)
{
    thread->system_work = read_system_work();
    thread->huge_bytes = 0;
}

void faults_end(Thread *thread, int site)
{
    SystemWork before = thread->system_work;
    int64_t huge_bytes = thread->huge_bytes;
    restart(thread); /* the op around this one, if there is one, counts on from here */
    SystemWork work = {thread->system_work.page_faults - before.page_faults,
                       thread->system_work.system_us - before.system_us};
    if (work.page_faults > 0 && work.system_us >= 0) /* a forked child counts from zero again */
        counter_add_system_work(site, work,
                                Py_MAX(work.page_faults * (int64_t)page_bytes(), huge_bytes));
}

void faults_begin(Thread *thread)
{
    thread->enclosing.counts_faults = true;
    restart(thread);
}

void faults_note_large_block(Thread *thread, size_t size)
{
    Enclosing *op = &thread->enclosing;
    if (op->state != OPEN_OP && op->state != SEALED_OP)
        return;
    if (!op->counts_faults)
        faults_begin(thread);
    if (size >= HUGE_BLOCK_BYTES)
        thread->huge_bytes += size;
}
