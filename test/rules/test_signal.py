"""Fourier transforms against NumPy's, and windows against ONNX Runtime's."""

import numpy as np
import pytest

from support.differential import check, check_fails, normal, op


def parts(z):
    return np.stack([z.real, z.imag], -1)


def check_closely(*results, expected, **options):
    check(*results, expected=expected, rtol=1e-10, atol=1e-10, **options)


@pytest.mark.parametrize("length", [1, 64, 90, 101])
def test_lengths(length):
    x = normal(2, length, 2, dtype=np.float64)
    check_closely(op.DFT(x), expected=[parts(np.fft.fft(x @ [1, 1j]))])


def test_a_long_prime_length():
    x = normal(65537, 1, dtype=np.float64)
    check_closely(op.DFT(x), expected=[parts(np.fft.fft(x[:, 0]))], modes=["static"])


@pytest.mark.parametrize("length", [4, 9, np.int64(7)], ids=str)
def test_cutting_and_padding(length):
    x = normal(6, 3, 2, dtype=np.float64)
    z = x @ [1, 1j]
    check_closely(
        op.DFT(x, length, 0, inverse=1),
        op.DFT(x[..., :1].copy(), length, np.int64(0), onesided=1),
        op.DFT(x, length, 0, inverse=1, onesided=1),
        expected=[
            parts(np.fft.ifft(z, length, 0)),
            parts(np.fft.rfft(z.real, length, 0)),
            np.fft.irfft(z, length, 0)[..., None],
        ],
        modes=["static"],
    )


def test_short_time_transform():
    signal, window = normal(2, 50, 1, dtype=np.float64), normal(12, dtype=np.float64)
    frames = np.lib.stride_tricks.sliding_window_view(signal[..., 0], 12, 1)[:, ::5]
    expected = [parts(np.fft.rfft(frames * window)), parts(np.fft.fft(frames))]
    check_closely(op.STFT(signal, 5, window), op.STFT(signal, 5, None, 12, onesided=0), expected=expected)


def test_bad_signals():
    check_fails(op.DFT(normal(4, 3)), match="must end in a length and 1 or 2", modes=["static"])
    check_fails(op.STFT(normal(1, 4, 1), 1, None, 8), match="do not fit", modes=["static"])


def test_windows_and_mel_bands():
    windows = [op.HannWindow, op.HammingWindow, op.BlackmanWindow]
    check(
        [window(size, periodic=periodic) for window in windows for size, periodic in [(9, 0), (np.int32(16), 1)]],
        op.MelWeightMatrix(np.int64(40), 400, 16000, 20.0, np.float32(7600)),
    )
