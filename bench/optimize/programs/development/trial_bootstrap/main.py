# Does the treatment shorten hospital stays? Bootstrap intervals and a permutation test.
import numpy as np
from scipy import stats

rng = np.random.default_rng(2024)
n = 400
n_resamples = 600

age = rng.normal(60, 12, n)
control = rng.lognormal(1.8 + 0.01 * (age - 60), 0.5)
treated = rng.lognormal(1.72, 0.5, n)

# %% bootstrap
median_diffs = []
correlations = []
for _ in range(n_resamples):
    i = rng.integers(0, n, n)
    j = rng.integers(0, n, n)
    median_diffs.append(np.median(control[i]) - np.median(treated[j]))
    correlations.append(np.corrcoef(age[i], control[i])[0, 1])

low, high = np.percentile(median_diffs, [2.5, 97.5])
print(f"difference of medians, 95% CI: [{low:.3f}, {high:.3f}] days")
low, high = np.percentile(correlations, [2.5, 97.5])
print(f"correlation of age and stay, 95% CI: [{low:.3f}, {high:.3f}]")

# %% permutation test on Welch's t
observed = stats.ttest_ind(control, treated, equal_var=False).statistic
pooled = np.concatenate([control, treated])
null = np.zeros(n_resamples)
for k in range(n_resamples):
    shuffled = rng.permutation(pooled)
    null[k] = stats.ttest_ind(shuffled[:n], shuffled[n:], equal_var=False).statistic

print(f"t = {observed:.3f}, permutation p = {np.mean(np.abs(null) >= abs(observed)):.4f}")
