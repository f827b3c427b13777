"""The class that a patch gets for the statements that `spectra.py` translates."""

# Where a result is all rounding, as the slope of a constant is, the user's code gives its own.
HALF_SPECTRA = '''\
class HalfSpectra:
    """Real FFTs of arrays of one shape. They raise ValueError where the usual ones must decide."""

    def __init__(self, ndim, axes):
        self.ndim, self.axes, self.shape, self.known = ndim, axes, None, {}
        self.largest_input = self.largest_gain = 0.0

    def checked(self, x):
        self.shape = self.shape or x.shape
        is_real = type(x) is NP.ndarray and (x.dtype == "float64" or x.dtype.kind in "biu")
        if not (is_real and x.ndim == self.ndim and x.shape == self.shape):
            raise ValueError
        return x

    def fft(self, x, axes=None):
        key = id(x), axes or self.axes
        if key not in self.known:
            data = NP.asarray(self.checked(x), "float64")
            self.largest_input = self.sampled(data, self.largest_input)
            self.known[key] = x, NP.fft.rfftn(data, axes=key[1])  # Holding x keeps its id.
        return self.known[key][1]

    def ifft(self, half, axes=None):
        axes = axes or self.axes
        x = NP.fft.irfftn(half, [self.shape[axis] for axis in axes], axes)
        # A result this small would be mostly rounding.
        least, self.largest_gain = 1e-6 * self.largest_input * self.largest_gain, 0.0
        if not least <= x.max(initial=-x.min()) < NP.inf:
            raise ValueError
        return x

    def filter(self, *factors, over=(), times_i=False):
        """Return all of a filter that can reach the real part of an inverse transform."""
        return self.halved(self.product(factors, over), self.axes, times_i)

    def filtered(self, x, *factors, over=(), times_i=False):
        """Filter real data, with transforms along only those axes on which the filter depends."""
        self.checked(x)
        product = self.product(factors, over)
        axes = tuple([axis for axis in self.axes if product.shape[axis] > 1]) or self.axes
        return self.ifft(self.halved(product, axes, times_i) * self.fft(x, axes), axes)

    def product(self, factors, over):
        product, *others = map(self.widened, factors)
        for each in others:
            product = product * each
        for each in over:
            product = product / self.widened(each)
        return product

    def halved(self, product, axes, times_i):
        half = symmetric_half(product, axes, times_i)
        self.largest_gain = self.sampled(half, self.largest_gain)
        return half

    def widened(self, x):
        if type(x) not in (NP.ndarray, int, float, complex) and not isinstance(x, NP.number):
            raise ValueError
        x = NP.asarray(x)
        x = x.reshape((1,) * (self.ndim - x.ndim) + x.shape)
        if x.ndim > self.ndim or any([n not in (1, m) for n, m in zip(x.shape, self.shape)]):
            raise ValueError
        for axis in self.axes:  # Wave numbers from meshgrid are the same along all axes but one.
            first = x.swapaxes(0, axis)[:1].swapaxes(0, axis)
            if (first == x.swapaxes(0, axis)[-1:].swapaxes(0, axis)).all() and (first == x).all():
                x = first
        dtype = "complex128" if x.dtype.kind == "c" else "float64"
        return x.astype(dtype, casting="safe", copy=False)

    def sampled(self, x, so_far):
        """Estimate the largest magnitude from about a hundred elements."""
        return NP.abs(x.flat[:: x.size // 101 + 1]).max(initial=so_far)'''
