/* Stand-ins for the C library's functions that hand memory to the kernel, and for those that
 * replace the SIGSEGV handler. Compiled code can pass an array's data to one without touching any
 * hook. Each takes at most seven integers, and passing on more than it takes is harmless. */
#include "guard.h"

#include <sys/socket.h>
#include <sys/uio.h>

typedef intptr_t Word;
#define PARAMETERS Word a, Word b, Word c, Word d, Word e, Word f, Word g
#define ARGUMENTS a, b, c, d, e, f, g

#define SENDS SHARED
#define FILLS ON_HOST
#define ONE(address, size) (&(struct iovec){(void *)(address), (size_t)(size)}), 1
#define SEVERAL(vector, count) (const struct iovec *)(vector), (vector) ? (int)(count) : 0
#define MESSAGE(header)                                                                         \
    (header) ? ((struct msghdr *)(header))->msg_iov : NULL,                                     \
    (header) ? (int)((struct msghdr *)(header))->msg_iovlen : 0

#define SYSTEM_CALLS(X)                                                                         \
    X(write, SENDS, ONE(b, c)) X(pwrite, SENDS, ONE(b, c)) X(pwrite64, SENDS, ONE(b, c))        \
    X(send, SENDS, ONE(b, c)) X(sendto, SENDS, ONE(b, c)) X(sendmsg, SENDS, MESSAGE(b))         \
    X(writev, SENDS, SEVERAL(b, c)) X(pwritev, SENDS, SEVERAL(b, c))                            \
    X(pwritev64, SENDS, SEVERAL(b, c)) X(pwritev2, SENDS, SEVERAL(b, c))                        \
    X(pwritev64v2, SENDS, SEVERAL(b, c))                                                        \
    X(fwrite, SENDS, ONE(a, b * c)) X(fwrite_unlocked, SENDS, ONE(a, b * c))                    \
    X(read, FILLS, ONE(b, c)) X(pread, FILLS, ONE(b, c)) X(pread64, FILLS, ONE(b, c))           \
    X(__read_chk, FILLS, ONE(b, c)) X(__pread_chk, FILLS, ONE(b, c))                            \
    X(__pread64_chk, FILLS, ONE(b, c))                                                          \
    X(recv, FILLS, ONE(b, c)) X(recvfrom, FILLS, ONE(b, c)) X(recvmsg, FILLS, MESSAGE(b))       \
    X(__recv_chk, FILLS, ONE(b, c)) X(__recvfrom_chk, FILLS, ONE(b, c))                         \
    X(readv, FILLS, SEVERAL(b, c)) X(preadv, FILLS, SEVERAL(b, c))                              \
    X(preadv64, FILLS, SEVERAL(b, c)) X(preadv2, FILLS, SEVERAL(b, c))                          \
    X(preadv64v2, FILLS, SEVERAL(b, c))                                                         \
    X(fread, FILLS, ONE(a, b * c)) X(fread_unlocked, FILLS, ONE(a, b * c))                      \
    X(__fread_chk, FILLS, ONE(a, c * d)) X(__fread_unlocked_chk, FILLS, ONE(a, c * d))          \
    X(getrandom, FILLS, ONE(a, b))

/* A system call cannot fault: it fails or stops short. So its buffer is kept accessible. */
static void pin(const void *address, size_t size, PageState state)
{
    if (!region_exists_at(address))
        return;
    int saved = errno;
    guard_lock();
    Region *region = region_at(address);
    if (region) {
        Offset start = Py_MIN((const char *)address - region->start, region->size);
        Offset stop = start + Py_MIN(size, (size_t)(region->size - start));
        region->pins++;
        const char *cause = state == SHARED ? "for a system call" : NULL;
        unprotect_and_book(region, start, stop, state, cause);
        if (state == ON_HOST && region->map)
            bits_fill(&region->map->unread, start, stop, false);
    }
    guard_unlock();
    errno = saved;
}

static void unpin(const void *address)
{
    if (!region_exists_at(address))
        return;
    guard_lock();
    Region *region = region_at(address);
    if (region && region->pins)
        region->pins--;
    guard_unlock();
}

static Word call_pinned(void *original, PageState state, const struct iovec *buffers, int count,
                        PARAMETERS)
{
    if (!buffers || count > UIO_MAXIOV)
        count = 0;
    for (int i = 0; i < count; i++)
        pin(buffers[i].iov_base, buffers[i].iov_len, state);
    Word result = ((Word(*)(PARAMETERS))original)(ARGUMENTS);
    int saved = errno;
    for (int i = 0; i < count; i++)
        unpin(buffers[i].iov_base);
    errno = saved;
    return result;
}

#define DEFINE(name, state, ...)                                                                \
    static void *original_##name;                                                               \
    static Word stand_in_##name(PARAMETERS)                                                     \
    { return call_pinned(original_##name, state, __VA_ARGS__, ARGUMENTS); }

SYSTEM_CALLS(DEFINE)

static void *original_sigaction, *original_signal;

static int stand_in_sigaction(int number, const struct sigaction *action, struct sigaction *old)
{
    if (number == SIGSEGV && faults_swap_handler(action, old))
        return 0;
    return ((int (*)(int, const void *, void *))original_sigaction)(number, action, old);
}

static sighandler_t stand_in_signal(int number, sighandler_t handler)
{
    struct sigaction action = {.sa_handler = handler, .sa_flags = SA_RESTART}, old;
    if (number == SIGSEGV && faults_swap_handler(&action, &old))
        return old.sa_handler;
    return ((sighandler_t(*)(int, sighandler_t))original_signal)(number, handler);
}

/* A fault on a thread that blocks SIGSEGV kills the process, and thread pools often block all. */
static void *original_pthread_sigmask, *original_sigprocmask;

static int change_mask(void *original, int how, const sigset_t *signals, sigset_t *old)
{
    sigset_t allowed;
    if (signals && how != SIG_UNBLOCK) {
        allowed = *signals;
        sigdelset(&allowed, SIGSEGV);
        signals = &allowed;
    }
    return ((int (*)(int, const sigset_t *, sigset_t *))original)(how, signals, old);
}

static int stand_in_pthread_sigmask(int how, const sigset_t *signals, sigset_t *old)
{
    return change_mask(original_pthread_sigmask, how, signals, old);
}

static int stand_in_sigprocmask(int how, const sigset_t *signals, sigset_t *old)
{
    return change_mask(original_sigprocmask, how, signals, old);
}

#define LIST(name, ...) {#name, stand_in_##name, &original_##name},

const Interposed interposed[] = {
    SYSTEM_CALLS(LIST) LIST(sigaction) LIST(signal) LIST(pthread_sigmask) LIST(sigprocmask){NULL},
};
