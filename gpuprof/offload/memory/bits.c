#include "memory.h"

#define ALL (~(uint64_t)0)
#define FOR_EACH_WORD(word, start, stop)                                                        \
    for (Offset word = (start) / 64; 64 * word < (stop); word++)

void *allocate_or_die(size_t size)
{
    void *memory = calloc(Py_MAX(size, 1), 1);
    if (!memory) {
        fputs("gpuprof: out of memory while tracking an array\n", stderr);
        abort();
    }
    return memory;
}

/* The bits of `word` that lie in [start, stop). */
static inline uint64_t word_mask(Offset word, Offset start, Offset stop)
{
    Offset low = Py_MAX(start - 64 * word, 0), high = Py_MIN(stop - 64 * word, 64);
    return (ALL >> (64 - (high - low))) << low;
}

void bits_fill(Bits *bits, Offset start, Offset stop, bool value)
{
    if (start >= stop || (!bits->words && bits->uniform == value))
        return;
    if (start == 0 && stop == bits->size) {
        free(bits->words);
        *bits = (Bits){stop, NULL, value};
        return;
    }
    if (!bits->words) {
        size_t size = (bits->size / 64 + 1) * sizeof(uint64_t);
        bits->words = allocate_or_die(size);
        if (bits->uniform)
            memset(bits->words, 0xff, size);
    }
    FOR_EACH_WORD(word, start, stop) {
        uint64_t old = bits->words[word], mask = word_mask(word, start, stop);
        if ((value ? ~old : old) & mask) /* A needless write could cost a page of memory. */
            bits->words[word] = value ? old | mask : old & ~mask;
    }
}

Offset bits_run_end(const Bits *bits, Offset start, Offset stop, bool value)
{
    if (!bits->words || start >= stop)
        return bits->uniform == value ? stop : Py_MIN(start, stop);
    FOR_EACH_WORD(word, start, stop) {
        uint64_t others = value ? ~bits->words[word] : bits->words[word];
        if (!others || !(others &= word_mask(word, start, stop)))
            continue;
        Offset end = 64 * word;
        for (; !(others & 0xff); others >>= 8)
            end += 8;
        for (; !(others & 1); others >>= 1)
            end++;
        return end;
    }
    return stop;
}

bool bits_are(const Bits *bits, Offset start, Offset stop, bool value)
{
    return bits_run_end(bits, start, stop, value) == stop;
}

Offset bits_take(Bits *bits, Offset start, Offset stop)
{
    Offset count = 0;
    for (Offset at = start; (at = bits_run_end(bits, at, stop, false)) < stop;) {
        Offset end = bits_run_end(bits, at, stop, true);
        count += end - at;
        at = end;
    }
    if (count)
        bits_fill(bits, start, stop, false);
    return count;
}
