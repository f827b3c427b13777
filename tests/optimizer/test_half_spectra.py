import textwrap

import pytest
from support.idioms import Cases
from support.optimizing import WatchedProgram, printed_by

from gpuprof.optimizer.rules import expressions, half_spectra

HEADER = "from numpy.fft import fft, fft2, fftn, ifft, ifft2, ifftn"
GRID = "u=normal(30, 21), k=normal(30, 21)"


def case(body, arguments=GRID):
    return textwrap.dedent(body).strip() + "\n", arguments


TAKEN = [
    case(
        """
        u_hat = np.fft.fftn(u)
        dx = np.real(np.fft.ifftn(1j * k * u_hat))
        dy = np.real(np.fft.ifftn(1j * q * u_hat))
        return dx, dy
        """,
        "u=normal(26, 20), k=normal(26, 20), q=normal(26, 1)",
    ),
    case(
        """
        w_hat = fft2(w)
        psi_hat = -w_hat / q
        u = ifft2(k * psi_hat).real
        flux = fft2(u * ifft2(k * w_hat).real)
        flux *= q > 1
        w = ifft2((w_hat - dt * flux) / (1 + dt * q)).real
        return w + u
        """,
        "w=normal(25, 21), k=waves(21), q=positive(25, 21), dt=0.1",
    ),
    case(
        """
        f, n = fft(a, axis=0).real, 2
        g = fft(a, axis=0)
        power = abs(g) ** 2
        a += ifft(power / (power + 50) * g.conj() * c + k, axis=0).real * n
        return f
        """,
        "a=normal(40, 15), k=waves(40, 15), c=0.5",
    ),
    case(
        "h = fftn(u) * k * k\nh -= fftn(k)\nu[0] = ifftn(np.multiply(h, 2) / k).real[1]",
        "u=normal(8, 9, 10), k=positive(8, 9, 10)",
    ),
    case(
        "h = 1j * k * fft2(u)\nreturn ifft2(1j * k * h).real, ifft2(h / (1j * u) / (1j * k)).real"
    ),
    case(
        "h = fft(a)\na = ifft(h * k).real\nreturn a, ifft(fft(a) * h).real",
        "a=indices(9, 601), k=waves(601)",
    ),
    case("h = fftn(u)\nreturn ifftn(-h / k).real", "u=normal(8, 9, 10), k=positive(8, 9, 10)"),
    case(
        """
        h = fftn(u)
        dx, dy = ifftn(-1j * kx * h).real ** 2, ifftn(1j * ky * h).real
        u = ifftn(h * kx * ky).real
        return dx, dy, ifftn(h * ky).real, ifftn(fftn(u) * kx + h).real
        """,
        "u=normal(8, 9, 10), kx=normal(10) * np.ones((8, 9, 1)), "
        "ky=waves(9, 1) * np.ones((8, 1, 10))",
    ),
]
LEFT_ALONE = [
    case("h = fft2(u)\nv = ifft2(h * k).real\nreturn v, h"),
    case("h = fft2(u)\nreturn ifft2(h * k).imag"),
    case("h = fft2(u)\nreturn ifft2(h * k).real + h.sum()"),
    case("h = fft2(u)\nreturn ifft(h * k).real"),
    case("h = fft2(u)\nreturn ifft2(abs(h * k)).real"),
    case("h = fft2(u)\nreturn ifft2(h / (h * k + 1)).real"),
    case("h = fft2(u)\ng = h\ng *= k\nreturn ifft2(h).real"),
    case("h = fft2(u) * k\nk = k + 1\nreturn ifft2(h * k).real"),
    case("h = fft2(u) * k\nk[0] = 0\nreturn ifft2(h).real"),
    case("h = fft2(u)\nk += ifft2(h).real\nreturn ifft2(h * u).real"),
    case("h = fft2(u, norm='ortho')\nreturn ifft2(h * k).real"),
    case("h = fft2(u + 1j)\nreturn ifft2(h * k).real"),
]


@pytest.fixture(scope="module")
def cases(tmp_path_factory):
    return Cases(tmp_path_factory.mktemp("spectra"), half_spectra, TAKEN + LEFT_ALONE, HEADER)


@pytest.mark.parametrize("number", range(len(TAKEN)))
def test_no_input_tells_half_spectra_from_whole_ones(cases, number):
    (proposal,) = cases.proposals(TAKEN[number])
    assert "ifft" not in proposal.definitions[-1].replace("half.ifft", "")
    cases.check(TAKEN[number], "real FFT")


@pytest.mark.parametrize("case", LEFT_ALONE, ids=[case[0] for case in LEFT_ALONE])
def test_a_spectrum_that_must_be_whole_is_left_alone(cases, case):
    assert [each.code for each in cases.proposals(case)] == []


def test_no_form_that_completes_the_spectrum_competes_with_a_halved_run(tmp_path):
    halved, read_later = TAKEN[0], LEFT_ALONE[0]
    cases = Cases(tmp_path, expressions, [halved, read_later], HEADER)
    assert [each.code for each in cases.proposals(halved)] == []
    assert "h = fft_of_real(u)" in [each.code for each in cases.proposals(read_later)]


@pytest.mark.slow
@pytest.mark.parametrize("module", ["fft", "fftpack"])
def test_scipys_transforms(tmp_path, module):
    pytest.importorskip("scipy")
    header = f"from scipy.{module} import fft2, ifft2"
    Cases(tmp_path, half_spectra, [TAKEN[1]], header).check(TAKEN[1], "real FFT")


def test_results_are_stored_in_attributes_after_the_last_transform(tmp_path):
    text = """
        import numpy as np

        class Flow:
            def step(self):
                w_hat = np.fft.fft2(self.w)
                self.u = np.fft.ifft2(w_hat * self.k).real
                self.v = np.fft.ifft2(w_hat / self.k).real
                w_hat = np.fft.fft2(self.u * self.v)
                self.w = np.fft.ifft2(w_hat * self.k).real

        flow = Flow()
        flow.w, flow.k, flow.u, flow.v = np.random.default_rng(0).uniform(1, 2, (4, 30, 20))
        flow.step()
        print(*(f"{each.std():.9f}" for each in (flow.u, flow.v, flow.w)))
    """
    program = WatchedProgram(tmp_path, text)
    proposals = program.proposals(half_spectra)
    assert [len(each.statements) for each in proposals] == [3, 2]
    assert [each.outcome for each in program.verdicts(proposals)] == ["same", "same"]
    assert printed_by(program.patched(proposals)) == printed_by(program.folder / "main.py")


def test_a_result_that_is_all_rounding_is_the_old_codes(tmp_path):
    text = """
        import numpy as np

        stripes = np.sin(np.arange(50.0))[:, None] * np.ones(50)
        for u in stripes, stripes.T:
            u_hat = np.fft.fft2(u)
            slope = np.fft.ifft2(1j * np.fft.fftfreq(50) * u_hat).real
            print(f"{abs(slope).max():.6e}")
    """
    program = WatchedProgram(tmp_path, text)
    proposals = program.proposals(half_spectra)
    assert [each.outcome for each in program.verdicts(proposals)] == ["same"]
