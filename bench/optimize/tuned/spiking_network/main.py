"""Integrate-and-fire network, tuned: Numba, sparse synapses, batched legacy normal stream."""

import numpy as np
from numba import njit

np.random.seed(12)

# Network
n_exc = 1600
n_inh = 400
n = n_exc + n_inh
p_connect = 0.1
w_exc = 0.25  # mV
w_inh = -1.5  # mV

# Neurons (mV and ms)
tau = 20.0
v_rest = -70.0
v_threshold = -50.0
v_reset = -60.0
refractory = 2.0
delay = 1.5
drive = 22.0
noise = 3.0

# Protocol: the first 200 cells get extra input in the middle third of the run
dt = 0.1
duration = 1800.0
n_stimulated = 200
stimulus = 5.0

steps = round(duration / dt)
delay_steps = round(delay / dt)
stim_on, stim_off = steps // 3, 2 * steps // 3


U = np.uint32


@njit(inline="always")
def twist(a, b, c):
    y = U((a & U(0x80000000)) | (b & U(0x7FFFFFFF)))
    return U(c ^ (y >> U(1)) ^ (U(0x9908B0DF) if y & U(1) else U(0)))


@njit(cache=True, error_model="numpy")
def normals(key, position, out, words, work):
    """Turn the rest of one Mersenne Twister block into normals as RandomState does."""
    if position == 624:
        for i in range(227):
            key[i] = twist(key[i], key[i + 1], key[i + 397])
        for i in range(396):
            key[i + 227] = twist(key[i + 227], key[i + 228], key[i])
        key[623] = twist(key[623], key[0], key[396])
        position = 0
    for i in range(624):
        y = key[i]
        y = U(y ^ (y >> U(11)))
        y = U(y ^ ((y << U(7)) & U(0x9D2C5680)))
        y = U(y ^ ((y << U(15)) & U(0xEFC60000)))
        words[i] = y ^ (y >> U(18))
    uniform, radius, logs = work[0], work[1], work[2]
    for i in range(312):
        high, low = np.int32(words[2 * i] >> U(5)), np.int32(words[2 * i + 1] >> U(6))
        uniform[i] = (high * 67108864.0 + low) * 2.0**-52 - 1.0
    count = np.uint64(0)
    for i in range(position // 4, 156):
        a, b = uniform[np.uint64(2 * i)], uniform[np.uint64(2 * i + 1)]
        r2 = a * a + b * b
        out[count + count], out[count + count + np.uint64(1)], radius[count] = b, a, r2
        count += np.uint64((r2 < 1.0) & (r2 != 0.0))
    pairs = np.int64(count)
    for i in range(pairs):
        logs[i] = np.log(radius[i])
    for i in range(pairs):
        f = np.sqrt(-2.0 * logs[i] / radius[i])
        out[2 * i] *= f
        out[2 * i + 1] *= f
    return 2 * pairs


@njit(cache=True, error_model="numpy")
def simulate(v, first, targets, key, position, hold):
    free_at = np.zeros(n, np.int64)
    in_transit = np.zeros((delay_steps, n))
    current = np.full(n, drive)
    spikes = np.empty((n * (steps // hold + 1), 2), np.int32)
    z, words, work = np.empty(n + 320), np.empty(624, np.uint32), np.empty((3, 312))
    amplitude = noise * np.sqrt(dt / tau)
    ready = count = 0
    for step in range(steps):
        while ready < n:
            ready += normals(key, position, z[ready:], words, work)
            position = 624
        current[:n_stimulated] = drive + stimulus if stim_on <= step < stim_off else drive
        arriving = in_transit[step % delay_steps]
        for i in range(n):
            dv = (v_rest - v[i] + current[i]) * dt / tau + amplitude * z[i]
            moved = v[i] + dv + arriving[i]
            v[i] = v_reset if step < free_at[i] else moved
            arriving[i] = 0.0
        ready -= n
        for i in range(ready):
            z[i] = z[n + i]
        for i in range(n):
            if v[i] >= v_threshold:
                v[i] = v_reset
                free_at[i] = step + 1 + hold
                spikes[count, 0], spikes[count, 1] = i, step
                count += 1
                w = w_exc if i < n_exc else w_inh
                for k in range(first[i], first[i + 1]):
                    arriving[targets[k]] += w
    return spikes[:count]


connected = np.vstack([np.random.rand(n // 40, n) < p_connect for _ in range(40)])
np.fill_diagonal(connected, False)
synapses = np.flatnonzero(connected.T)
first = np.searchsorted(synapses, np.arange(n + 1) * n)
v = np.random.uniform(v_reset, v_threshold, n)
_, key, position, _, _ = np.random.get_state()
targets = (synapses % n).astype(np.uint16)
cell, when = simulate(v, first, targets, key, position, round(refractory / dt)).T

activity = np.bincount(when, minlength=steps).astype(float)
totals = np.bincount(cell, minlength=n)
rates = totals / (duration / 1000)
print(f"Spikes: {int(activity.sum())}")
print(f"Mean rate: excitatory {rates[:n_exc].mean():.2f}, inhibitory {rates[n_exc:].mean():.2f} Hz")

order = np.argsort(cell.astype(np.uint16), kind="stable")
cell, times = cell[order], when[order] * dt
same = cell[1:] == cell[:-1]
owner, intervals = cell[1:][same], np.diff(times)[same]
number = np.maximum(totals - 1, 1)
mean = np.bincount(owner, intervals, n) / number
sd = np.sqrt(np.bincount(owner, (intervals - mean[owner]) ** 2, n) / number)
used = (totals > 5) & (np.arange(n) >= n_stimulated)
cvs = sd[used] / mean[used]
print(f"CV of interspike intervals: {np.mean(cvs):.3f} ({len(cvs)} cells)")

target = times[cell < n_stimulated]
counts, _ = np.histogram(target, bins=[0, stim_on * dt, stim_off * dt, duration])
before, during, after = counts / n_stimulated / (duration / 3000)
print(f"Stimulated cells: {before:.1f} Hz before, {during:.1f} Hz during, {after:.1f} Hz after")

binned = activity.reshape(-1, 10).sum(axis=1)  # 1 ms bins
power = np.abs(np.fft.rfft(binned - binned.mean())) ** 2
freqs = np.fft.rfftfreq(len(binned), 0.001)
print(f"Population rhythm: {freqs[power.argmax()]:.1f} Hz")
print(f"Fano factor of the population count: {binned.var() / binned.mean():.2f}")
