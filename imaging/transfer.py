"""Transfer functions, exact and slow: they fill the lookup tables that pixels go through."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

Values = NDArray[np.float64]
Curve = Callable[[Values], Values]

WHITE_NITS = 203.0
PQ_PEAK_NITS = 10_000.0
HLG_PEAK_NITS = 1000.0
HLG_GAMMA = 1.2

# ITU-R BT.2100, tables 4 and 5.
_M1, _M2 = 2610 / 16384, 2523 / 32
_C1, _C2, _C3 = 3424 / 4096, 2413 / 128, 2392 / 128
_A, _B, _C = 0.17883277, 0.28466892, 0.55991073


def linear(signal: Values) -> Values:
    return signal


def gamma(exponent: float) -> Curve:
    if abs(exponent - 1) < 1e-3:
        return linear
    return lambda signal: np.sign(signal) * np.abs(signal) ** exponent


def srgb_decode(signal: Values) -> Values:
    size = np.abs(signal)
    light = np.where(size <= 0.04045, size / 12.92, ((size + 0.055) / 1.055) ** 2.4)
    return np.asarray(np.sign(signal) * light)


def srgb_encode(light: Values) -> Values:
    light = np.clip(light, 0, 1)
    return np.where(light <= 0.0031308, light * 12.92, 1.055 * light ** (1 / 2.4) - 0.055)


def bt709_decode(signal: Values) -> Values:
    return np.where(signal < 0.081, signal / 4.5, (np.abs(signal + 0.099) / 1.099) ** (1 / 0.45))


def pq_decode(signal: Values) -> Values:
    power = np.clip(signal, 0, 1) ** (1 / _M2)
    share = (np.maximum(power - _C1, 0) / (_C2 - _C3 * power)) ** (1 / _M1)
    return np.asarray(share * (PQ_PEAK_NITS / WHITE_NITS))


def pq_encode(light: Values) -> Values:
    power = np.clip(light * (WHITE_NITS / PQ_PEAK_NITS), 0, 1) ** _M1
    return np.asarray(((_C1 + _C2 * power) / (1 + _C3 * power)) ** _M2)


def hlg_decode(signal: Values) -> Values:
    """Scene light from 0 to 1. The display's gamma acts on luminance, so it comes later."""
    signal = np.clip(signal, 0, 1)
    return np.where(signal <= 0.5, signal**2 / 3, (np.exp((signal - _C) / _A) + _B) / 12)
