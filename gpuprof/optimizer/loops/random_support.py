"""Functions for a patch that give the same numbers as `np.random.*` and the `random` module.

Numba's versions of those draw from a stream of its own, which no public function can set. So the
Mersenne Twister's state travels in an array: 624 words, the position, whether a normal number is
kept from the last pair, and that number's bits. Python and NumPy share the twister, and differ in
how they make integers and normal numbers from it.
"""

_AROUND = '''
def numpy_twister(stream):
    """Return the state of np.random or of a RandomState, for compiled code to draw from."""
    _, words, position, has_spare, spare = stream.get_state()
    return $np.append(words.astype($np.int64), [position, has_spare, $np.float64(spare).view("i8")])

def keep_numpy_twister(stream, state):
    """Let np.random or a RandomState go on from where compiled code stopped."""
    stream.set_state(("MT19937", state[:624].tolist(), *state[624:626], state[626].view("f8")))

def python_twister(stream):
    """Return the state of the random module or of a Random, for compiled code to draw from."""
    _, words, spare = stream.getstate()
    return $np.array([*words, spare is not None, $np.float64(spare or 0).view("i8")], $np.int64)

def keep_python_twister(stream, state):
    """Let the random module or a Random go on from where compiled code stopped."""
    spare = float(state[626].view("f8")) if state[625] else None
    stream.setstate((3, tuple(state[:625].tolist()), spare))
'''

_COMPILED = '''
def twist(state):
    """Make the Mersenne Twister's next 624 words."""
    for i in range(624):
        y = (state[i] & 0x80000000) | (state[(i + 1) % 624] & 0x7FFFFFFF)
        state[i] = state[(i + 397) % 624] ^ (y >> 1) ^ (0x9908B0DF * (y & 1))
    state[624] = 0

def draw_word(state):
    """Return the Mersenne Twister's next 32 bits."""
    if state[624] >= 624:
        $twist(state)
    y = state[state[624]]
    state[624] += 1
    y ^= y >> 11
    y ^= (y << 7) & 0x9D2C5680
    y ^= (y << 15) & 0xEFC60000
    return y ^ (y >> 18)

def draw_random(state):
    """Return what random() would."""
    return (($draw_word(state) >> 5) * 2.0**26 + ($draw_word(state) >> 6)) / 2.0**53

def draw_uniform(state, low, high):
    """Return what uniform(low, high) would."""
    return low + $finite(high - low) * $draw_random(state)

def draw_normal(state, mean, deviation):
    """Return what np.random.normal would."""
    if state[625]:
        x = $np.int64(state[626]).view($np.float64)
    else:
        a = b = square = 0.0
        while square >= 1.0 or square == 0.0:
            a, b = 2.0 * $draw_random(state) - 1.0, 2.0 * $draw_random(state) - 1.0
            square = a * a + b * b
        factor = $np.sqrt(-2.0 * $np.log(square) / square)
        x, state[626] = factor * b, $np.float64(factor * a).view($np.int64)
    if state[625]:
        state[626] = 0
    state[625] = 1 - state[625]
    return mean + $within(deviation, 0, $np.inf) * x

def draw_lognormal(state, mean, deviation):
    """Return what np.random.lognormal would."""
    return $np.exp($draw_normal(state, mean, deviation))

def draw_exponential(state, scale):
    """Return what np.random.exponential would."""
    return $within(scale, 0, $np.inf) * -$np.log(1.0 - $draw_random(state))

def draw_poisson(state, mean):
    """Return what np.random.poisson would."""
    if $within(mean, 0, 1e6) >= 10:
        return $draw_large_poisson(state, mean)
    count, product = -1, 1.0
    while product > $np.exp(-mean):
        count += 1
        product *= $draw_random(state)
    return count if mean else 0

def draw_large_poisson(state, mean):
    """Return what np.random.poisson would for a mean of 10 or more, by Hoermann's method."""
    b = 0.931 + 2.53 * $np.sqrt(mean)
    a, factor = -0.059 + 0.02483 * b, 1.1239 + 1.1328 / (b - 3.4)
    while True:
        u, v = $draw_random(state) - 0.5, $draw_random(state)
        edge = 0.5 - abs(u)
        count = int($np.floor((2 * a / edge + b) * u + mean + 0.43))
        if edge >= 0.07 and v <= 0.9277 - 3.6224 / (b - 2):
            return count
        if count >= 0 and (edge >= 0.013 or v <= edge):
            height = $np.log(v) + $np.log(factor) - $np.log(a / (edge * edge) + b)
            if height <= -mean + count * $np.log(mean) - $math.lgamma(count + 1.0):
                return count

def draw_gamma(state, shape, scale):
    """Return what np.random.gamma would for a shape of 1 or more."""
    if $within(shape, 1, 1e15) == 1:
        return $draw_exponential(state, scale)
    b = shape - 1.0 / 3.0
    while True:
        x = $draw_normal(state, 0.0, 1.0)
        v = 1.0 + 1.0 / $np.sqrt(9 * b) * x
        if v > 0:
            v, u = v * v * v, $draw_random(state)
            is_near = u < 1.0 - 0.0331 * (x * x) * (x * x)
            if is_near or $np.log(u) < 0.5 * x * x + b * (1.0 - v + $np.log(v)):
                return $within(scale, 0, $np.inf) * (b * v)

def draw_beta(state, a, b):
    """Return what np.random.beta would for parameters of 1 or more."""
    while a == b == 1:
        x, y = $draw_random(state), $draw_random(state)
        if x + y <= 1.0:
            return x / (x + y)
    x, y = $draw_gamma(state, a, 1.0), $draw_gamma(state, b, 1.0)
    return x / (x + y)

def paired(a, b):
    """Return zip(a, b), or raise if the lengths differ."""
    if len(a) != len(b):
        raise ValueError
    return list(zip(a, b))

def draw_binomial(state, n, p):
    """Return what np.random.binomial would, where it draws by inversion."""
    if not (0 <= p <= 1 and n >= 0 and n == int(n) and n * min(p, 1 - p) <= 30):
        raise ValueError
    chance = p if p <= 0.5 else 1.0 - p
    mean, other = n * chance, 1.0 - chance
    count, left, step = 0, $draw_random(state), $np.exp(n * $np.log(other))
    while left > step:
        count += 1
        if count > min(n, mean + 10.0 * $np.sqrt(mean * other + 1)):
            raise ValueError
        left -= step
        step = ((n - count + 1) * chance * step) / (count * other)
    return count if p <= 0.5 else int(n) - count

def generator_binomial(generator, n, p):
    """Return generator.binomial(n, p), which draws nothing if either is zero."""
    if $within(n, 0, 1e15) != int(n) or not 0 <= p <= 1:
        raise ValueError
    return generator.binomial(int(n), float(p)) if n and p else 0

def generator_uniform(generator, low, high):
    """Return generator.uniform(low, high), which raises if high is less than low."""
    return low + $within($np.float64(high) - low, 0, 1e308) * generator.random()

def generator_gamma(generator, shape, scale):
    """Return generator.gamma(shape, scale)."""
    return generator.gamma($within(shape, 1e-300, 1e15), scale)

def scaled(draws, offset, scale):
    """Return what a draw with arrays for parameters makes of some standard numbers."""
    values = offset + scale * draws
    if values.shape != draws.shape or not $np.all($np.isfinite(values) & (scale + 0 * draws >= 0)):
        raise ValueError
    return values

def draw_integer(state, low, high):
    """Return what np.random.randint(low, high) would."""
    span, mask = $within(high - low - 1, 0, 2**32 - 1), 0
    while mask < span:
        mask = 2 * mask + 1
    while span:
        value = $draw_word(state) & mask
        if value <= span:
            return low + value
    return low + span

def draw_shuffle(state, values):
    """Do what np.random.shuffle would, and return the values."""
    for i in range(len(values) - 1, 0, -1):
        j = $draw_integer(state, 0, i + 1)
        values[i], values[j] = values[j], values[i]
    return values

def draw_choices(state, values, count):
    """Return what np.random.choice(values, count) would."""
    return values[$np.array([$draw_integer(state, 0, len(values)) for _ in range(count)])]

def generator_choices(generator, values, count):
    """Return generator.choice(values, count), which Numba lacks."""
    return values[generator.integers(0, len(values), size=count)]

def draw_choice(state, values):
    """Return what np.random.choice(values) would."""
    return values[$draw_integer(state, 0, len(values))]

def generator_choice(generator, values):
    """Return generator.choice(values), which Numba lacks."""
    return values[generator.integers(0, len(values))]

def generator_shuffle(generator, values):
    """Shuffle an array, and return it."""
    generator.shuffle(values)
    return values

def generator_sample(generator, values, count):
    """Return generator.choice(values, count, replace=False), which Numba lacks."""
    if not 0 < count <= len(values) <= 10000:
        raise ValueError
    chosen = [0][:0]
    for last in range(len(values) - count, len(values)):
        position = generator.integers(0, last + 1)
        chosen.append(last if position in chosen else position)
    for i in range(count - 1, 0, -1):
        j = generator.integers(0, i + 1)
        chosen[i], chosen[j] = chosen[j], chosen[i]
    return values[$np.array(chosen)]

def generator_shuffle_list(generator, values):
    """Do what generator.shuffle would. Numba's takes only arrays."""
    values[:] = [values[i] for i in generator.permutation(len(values))]

def draw_numpy_sample(state, values, count):
    """Return what np.random.choice(values, count, replace=False) would."""
    return $draw_shuffle(state, values.copy())[: $within(count, 1, len(values))].copy()

def weighted_choice(values, weights, uniform):
    """Return what choice(values, p=weights) makes of a uniform number."""
    if len(weights) != len(values) or not weights.min() >= 0 or not abs(weights.sum() - 1) < 1e-8:
        raise ValueError
    sums = $np.cumsum(weights)
    return values[$np.searchsorted(sums / sums[-1], uniform, side="right")]

def correlated(normals, mean, cov, is_legacy):
    """Return what multivariate_normal(mean, cov) makes of standard normal numbers."""
    u, s, v = $np.linalg.svd(cov.astype($np.float64))
    if cov.shape != (len(mean), len(mean)) or not $np.abs($dot(v.T * s, v) - cov).max() < 1e-8:
        raise ValueError
    return $dot(normals, ((v.T if is_legacy else u) * $np.sqrt(s)).T) + mean

def draw_items(state, values, count):
    """Return what random.choices(values, k=count) would."""
    return [values[int($draw_random(state) * len(values))] for _ in range(count)]

def draw_weighted_items(state, values, weights, count):
    """Return what random.choices(values, weights, k=count) would."""
    sums = $np.cumsum($np.array([$within($np.float64(each), 0, 1e12) for each in weights]))
    if len(sums) != len(values) or not sums[-1] > 0:
        raise ValueError
    points = [$draw_random(state) * sums[-1] for _ in range(count)]
    return [values[$np.searchsorted(sums[:-1], each, side="right")] for each in points]

def draw_range(state, start, stop):
    """Return what random.randrange(start, stop) would."""
    count, unused_bits = $within(stop - start, 1, 2**32 - 1), 31
    while count >> (32 - unused_bits):
        unused_bits -= 1
    while True:
        value = $draw_word(state) >> unused_bits
        if value < count:
            return start + value

def draw_python_choice(state, values):
    """Return what random.choice would."""
    return values[$draw_range(state, 0, len(values))]

def draw_sample(state, pool, count):
    """Return what random.sample would. Its method for more than five items is not followed."""
    if not 0 <= count <= 5 or count > len(pool):
        raise ValueError
    chosen = [0][:0]
    if len(pool) > 21:
        while len(chosen) < count:
            j = $draw_range(state, 0, len(pool))
            if j not in chosen:
                chosen.append(j)
    else:
        left = list(range(len(pool)))
        for i in range(count):
            j = $draw_range(state, 0, len(pool) - i)
            chosen.append(left[j])
            left[j] = left[len(pool) - i - 1]
    return [pool[j] for j in chosen]

def draw_python_shuffle(state, values):
    """Do what random.shuffle would."""
    for i in range(len(values) - 1, 0, -1):
        j = $draw_range(state, 0, i + 1)
        values[i], values[j] = values[j], values[i]

def draw_gauss(state, mean, deviation):
    """Return what random.gauss would."""
    if state[625]:
        x = $np.int64(state[626]).view($np.float64)
    else:
        angle = $draw_random(state) * (2.0 * $np.pi)
        radius = $np.sqrt(-2.0 * $np.log(1.0 - $draw_random(state)))
        x = $np.cos(angle) * radius
        state[626] = $np.float64($np.sin(angle) * radius).view($np.int64)
    state[625] = 1 - state[625]
    return mean + x * deviation

def draw_normalvariate(state, mean, deviation):
    """Return what random.normalvariate would."""
    while True:
        a, b = $draw_random(state), 1.0 - $draw_random(state)
        x = 1.7155277699214135 * (a - 0.5) / b
        if x * x / 4.0 <= -$np.log(b):
            return mean + x * deviation

def draw_expovariate(state, rate):
    """Return what random.expovariate would."""
    return -$np.log(1.0 - $draw_random(state)) / rate
'''

DRAWS = _AROUND, _COMPILED

FILLED_ARRAY = '''\
def {draw}s(state, {parameters}shape):
    """Return an array of numbers from {draw}."""
    values = $np.empty(shape, $np.{dtype})
    for i in range(values.size):
        values.flat[i] = ${draw}(state{arguments})
    return values'''

SHARES = {
    "dirichlet": '''\
def {prefix}_dirichlet(state, alpha):
    """Return what dirichlet(alpha) would, unless all of alpha is very small."""
    $within(alpha.max(), 0.1, $np.inf)
    shares = $np.array([${prefix}_gamma(state, each, 1.0) for each in alpha])
    return shares * (1 / shares.sum())''',
    "multinomial": '''\
def {prefix}_multinomial(state, n, chances):
    """Return what multinomial(n, chances) would."""
    $within(chances.min(), 0, 1), $within(max(chances[:-1].sum(), chances[-1]), 0, 1 + 1e-13)
    counts, left, rest = $np.zeros(len(chances), $np.int64), $within(n, 0, 1e15), 1.0
    for i in range(len(chances) - 1):
        if left and chances[i]:
            counts[i] = ${prefix}_binomial(state, left, min(chances[i] / rest, 1.0))
        left, rest = left - counts[i], rest - chances[i]
    counts[-1] = left
    return counts''',
}
