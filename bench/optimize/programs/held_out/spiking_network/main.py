"""Activity of a balanced network of leaky integrate-and-fire neurons with a stimulus."""

import numpy as np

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

# weights[i, j] is the jump in cell i when cell j fires
weights = (np.random.rand(n, n) < p_connect).astype(float)
np.fill_diagonal(weights, 0)
weights[:, :n_exc] *= w_exc
weights[:, n_exc:] *= w_inh

v = np.random.uniform(v_reset, v_threshold, n)
wait = np.zeros(n, dtype=int)
in_transit = np.zeros((delay_steps, n))
spike_times = [[] for _ in range(n)]
activity = np.zeros(steps)

for step in range(steps):
    current = np.full(n, drive)
    if stim_on <= step < stim_off:
        current[:n_stimulated] += stimulus

    slot = step % delay_steps
    dv = (v_rest - v + current) * dt / tau + noise * np.sqrt(dt / tau) * np.random.randn(n)
    v = np.where(wait > 0, v_reset, v + dv + in_transit[slot])
    wait = np.maximum(wait - 1, 0)

    fired = np.where(v >= v_threshold)[0]
    v[fired] = v_reset
    wait[fired] = round(refractory / dt)
    in_transit[slot] = weights[:, fired].sum(axis=1)

    activity[step] = len(fired)
    for cell in fired:
        spike_times[cell].append(step * dt)

rates = np.array([len(times) for times in spike_times]) / (duration / 1000)
print(f"Spikes: {int(activity.sum())}")
print(f"Mean rate: excitatory {rates[:n_exc].mean():.2f}, inhibitory {rates[n_exc:].mean():.2f} Hz")

cvs = []
for times in spike_times[n_stimulated:]:
    if len(times) > 5:
        intervals = np.diff(times)
        cvs.append(intervals.std() / intervals.mean())
print(f"CV of interspike intervals: {np.mean(cvs):.3f} ({len(cvs)} cells)")

target = np.concatenate(spike_times[:n_stimulated])
counts, _ = np.histogram(target, bins=[0, stim_on * dt, stim_off * dt, duration])
before, during, after = counts / n_stimulated / (duration / 3000)
print(f"Stimulated cells: {before:.1f} Hz before, {during:.1f} Hz during, {after:.1f} Hz after")

binned = activity.reshape(-1, 10).sum(axis=1)  # 1 ms bins
power = np.abs(np.fft.rfft(binned - binned.mean())) ** 2
freqs = np.fft.rfftfreq(len(binned), 0.001)
print(f"Population rhythm: {freqs[power.argmax()]:.1f} Hz")
print(f"Fano factor of the population count: {binned.var() / binned.mean():.2f}")
