"""Helpers for the tests of guarded mode."""

import contextlib
import ctypes
import subprocess

import numpy as np

import gpuprof
from support import data_address

UP, DOWN = "GpuFromHost", "HostFromGpu"
V = np.arange(100_000.0)

NATIVE = """
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/uio.h>
#include <unistd.h>

long by_write(int fd, void *data, long n) { return write(fd, data, n); }
long by_pwrite(int fd, void *data, long n) { return pwrite(fd, data, n, 0); }
long by_writev(int fd, void *data, long n) { return writev(fd, &(struct iovec){data, n}, 1); }
long by_read(int fd, void *data, long n) { return read(fd, data, n); }
long by_readv(int fd, void *data, long n) { return readv(fd, &(struct iovec){data, n}, 1); }
long by_fwrite(int fd, void *data, long n) {
    FILE *file = fdopen(dup(fd), "wb");
    n = fwrite(data, 1, n, file);
    return fclose(file) ? -1 : n;
}
long by_fread(int fd, void *data, long n) {
    FILE *file = fdopen(dup(fd), "rb");
    n = fread(data, 1, n, file);
    return fclose(file) ? -1 : n;
}

typedef struct { double *data, total; long n; } Part;
static void *add_up(void *argument) {
    Part *part = argument;
    for (long i = 0; i < part->n; i++)
        part->total += part->data[i]++;
    return NULL;
}
double sum_and_increment_in_threads(double *data, long n) {
    pthread_t threads[4];
    Part parts[4];
    sigset_t all, before;
    double total = 0;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    for (int i = 0; i < 4; i++) {
        parts[i] = (Part){data + i * n / 4, 0, n / 4};
        pthread_create(&threads[i], NULL, add_up, &parts[i]);
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    for (int i = 0; i < 4; i++)
        pthread_join(threads[i], NULL), total += parts[i].total;
    return total;
}
"""


def build(folder, source, *flags):
    path = folder / "native.so"
    command = ["cc", "-shared", "-fPIC", "-pthread", *flags, "-xc", "-", "-o", path]
    subprocess.run(command, input=source, text=True, check=True)
    return path


def pointer(array):
    return ctypes.c_void_p(data_address(array))


@contextlib.contextmanager
def guarded():
    with gpuprof.profile(device="gpu") as p:
        yield p
    assert p.environment.offload == "guarded", p.environment.eager_reason


def downloads(profile):
    return [(each.line, each.bytes, each.cause) for each in profile.applies if each.op == DOWN]


def on_device():
    return V * 1


def on_host_then_device():
    array = np.random.default_rng(0).random(len(V))
    array[:] = V
    return array


def first_of(array):
    return ctypes.c_double.from_address(data_address(array)).value
