"""What NumPy's and Python's functions do to their arguments, by the last part of their names."""

# One number for each element, which depends on no other element.
ELEMENTWISE = frozenset(
    """
    abs absolute add arccos arccosh arcsin arcsinh arctan arctan2 arctanh cbrt ceil conj conjugate
    cos cosh deg2rad degrees divide equal exp exp2 expm1 fabs floor greater greater_equal hypot
    isfinite isinf isnan less less_equal log log10 log1p log2 logaddexp logical_and logical_not
    logical_or maximum minimum mod multiply negative power rad2deg radians remainder rint sign sin
    sinh sqrt square subtract tan tanh true_divide
    """.split()  # noqa: SIM905
)
# The result is new, and shares no memory with any argument. A real array's `conj()` is that array.
MAKE_NEW = (ELEMENTWISE - {"conj", "conjugate"}) | frozenset(
    """
    all allclose amax amin angle any append arange argmax argmin argpartition argsort argwhere
    array_equal average bincount cholesky clip column_stack concatenate convolve corrcoef correlate
    count_nonzero cov cross cumprod cumsum delete det digitize dot dstack eig eigh eigvals eigvalsh
    empty empty_like eye fft fft2 fftfreq fftn fftshift flatnonzero flatten full full_like gradient
    hamming hanning hstack identity ifft ifft2 ifftn ifftshift indices inner interp inv irfft irfft2
    irfftn isclose isin kron linspace logspace lstsq matmul max mean median min nanmax nanmean
    nanmin nanstd nansum nonzero norm ones ones_like outer pad percentile pinv polyfit polyval prod
    ptp qr quantile repeat rfft rfft2 rfftfreq rfftn roll searchsorted sinc slogdet solve stack std
    sum svd take tensordot tile trace trapezoid tril tril_indices triu triu_indices unique var vdot
    vstack where zeros zeros_like
    """.split()  # noqa: SIM905
)
# The result may be an argument, or a view of one.
MAKE_VIEWS = frozenset(
    """
    array asarray ascontiguousarray astype atleast_1d atleast_2d broadcast_to conj conjugate copy
    diag diagonal diff einsum expand_dims flip fliplr flipud float32 float64 imag item matrix_power
    meshgrid moveaxis ndim ravel real reshape round shape size sliding_window_view split squeeze
    swapaxes tolist transpose view
    """.split()  # noqa: SIM905
)
# The most arguments that these can take by position, counting a method's array, without `out`.
MOST_WITHOUT_OUT = {
    **dict.fromkeys(ELEMENTWISE, 1),
    **dict.fromkeys(
        """
        add all amax amin any arctan2 argmax argmin concatenate divide dot equal greater
        greater_equal hypot less less_equal logaddexp logical_and logical_or matmul max maximum
        median min minimum mod multiply nanmax nanmin outer power ptp remainder round stack subtract
        true_divide
        """.split(),  # noqa: SIM905
        2,
    ),
    **dict.fromkeys(
        """
        clip cumprod cumsum mean nanmean nanstd nansum percentile prod quantile std sum take var
        """.split(),  # noqa: SIM905
        3,
    ),
}
# Given arrays, these builtins change nothing, and return no array and nothing that holds one.
PLAIN_BUILTINS = frozenset(
    "abs bool complex float format int isinstance len print range repr round slice str".split()  # noqa: SIM905
)
SCIPY_MAY_SHARE = frozenset("csc_matrix csr_matrix csc_array csr_array tocsc tocsr".split())  # noqa: SIM905
SCIPY_MAKE_NEW = SCIPY_MAY_SHARE | frozenset(
    """
    block_diag butter cheby1 cho_factor cholesky circulant comb dct diags eigh ellip expm eye
    factorial fft fft2 fftfreq firwin get_window hamming hann identity idct ifft ifft2 inv irfft
    kron lil_matrix lu_factor pinv rfft rfftfreq sqrtm toarray toeplitz
    """.split()  # noqa: SIM905
)
# These of `scipy.ndimage` and `scipy.signal` make new arrays, given so many arguments by position
# and no `output`.
SCIPY_FILTERS = {
    **dict.fromkeys(["laplace", "hilbert"], 1),
    **dict.fromkeys(
        """
        convolve correlate gaussian_filter gaussian_filter1d gaussian_laplace map_coordinates
        maximum_filter median_filter minimum_filter prewitt rotate shift sobel uniform_filter
        uniform_filter1d zoom
        """.split(),  # noqa: SIM905
        2,
    ),
    **dict.fromkeys(
        "convolve2d correlate2d fftconvolve filtfilt lfilter sosfilt sosfiltfilt".split(),  # noqa: SIM905
        4,
    ),
}
