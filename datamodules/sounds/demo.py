"""Generated sound classes, for a run that needs no download. Pitch, pace, timbre and length vary in each."""

from collections.abc import Callable

import numpy as np
from scipy import signal

from sonoform.captions import RATE

Rng = np.random.Generator


def _tone(hertz: np.ndarray, partials: int, slope: float) -> np.ndarray:
    phase = 2 * np.pi * np.cumsum(hertz) / RATE
    return np.sum([np.sin(k * phase) * (k * hertz < RATE / 2) / k**slope for k in range(1, partials + 1)], 0)


def _band(time: np.ndarray, low: float, high: float, rng: Rng) -> np.ndarray:
    return signal.sosfilt(
        signal.butter(2, [low, high], "band", fs=RATE, output="sos"), rng.normal(size=len(time))
    )


def _strikes(time: np.ndarray, period: float, decay: float) -> np.ndarray:
    return np.exp(-(time % period) / decay)


def _modes(time: np.ndarray, hertz: float, ratios: list[float], rng: Rng) -> np.ndarray:
    return np.sum([rng.uniform(0.3, 1) * np.sin(2 * np.pi * hertz * ratio * time) for ratio in ratios], 0)


def beep(time: np.ndarray, rng: Rng) -> np.ndarray:
    return _modes(time, rng.uniform(700, 2500), [1], rng) * (
        time * rng.uniform(2.5, 6) % 1 < rng.uniform(0.4, 0.7)
    )


def bell(time: np.ndarray, rng: Rng) -> np.ndarray:
    return _modes(time, rng.uniform(300, 900), [1, 2.76, 5.4, 8.2], rng) * np.exp(
        -time / rng.uniform(0.3, 0.9)
    )


def buzz(time: np.ndarray, rng: Rng) -> np.ndarray:
    return _tone(
        rng.uniform(110, 260) * (1 + 0.03 * np.sin(rng.uniform(5, 30) * time)), 25, rng.uniform(0.5, 1)
    )


def chirp(time: np.ndarray, rng: Rng) -> np.ndarray:
    cycle = time * rng.uniform(4, 9) % 1
    return (
        _tone(rng.uniform(2200, 3800) * (1 + rng.uniform(0.3, 0.9) * cycle), 1, 0)
        * np.sin(np.pi * cycle) ** 4
    )


def clock_tick(time: np.ndarray, rng: Rng) -> np.ndarray:
    return _band(time, rng.uniform(1200, 2500), 4500, rng) * _strikes(time, rng.uniform(0.2, 0.35), 0.004)


def drum(time: np.ndarray, rng: Rng) -> np.ndarray:
    strikes = _strikes(time, rng.uniform(0.3, 0.6), rng.uniform(0.06, 0.14))
    return _tone(rng.uniform(50, 100) * (1 + strikes**2), 2, 2) * strikes


def engine(time: np.ndarray, rng: Rng) -> np.ndarray:
    return _band(time, 40, rng.uniform(400, 1200), rng) * _strikes(time, rng.uniform(0.03, 0.08), 0.02)


def hi_hat(time: np.ndarray, rng: Rng) -> np.ndarray:
    return _band(time, rng.uniform(4000, 6000), 7800, rng) * _strikes(
        time, rng.uniform(0.2, 0.5), rng.uniform(0.03, 0.1)
    )


def knock(time: np.ndarray, rng: Rng) -> np.ndarray:
    return _modes(time, rng.uniform(150, 400), [1, 1.6, 2.3], rng) * _strikes(
        time, rng.uniform(0.14, 0.3), 0.015
    )


def pluck(time: np.ndarray, rng: Rng) -> np.ndarray:
    hertz, decay = rng.uniform(110, 500), rng.uniform(0.3, 0.7)
    return np.sum([_modes(time, hertz, [k], rng) * np.exp(-time * k / decay) / k for k in range(1, 13)], 0)


def rain(time: np.ndarray, rng: Rng) -> np.ndarray:
    drops = signal.lfilter([1], [1, -0.97], rng.random(len(time)) < rng.uniform(40, 200) / RATE)
    return _band(time, rng.uniform(500, 1500), 7000, rng) * (0.15 + drops)


def siren(time: np.ndarray, rng: Rng) -> np.ndarray:
    sweep = 1 + rng.uniform(0.15, 0.35) * np.sin(rng.uniform(4, 14) * time + rng.uniform(0, 6))
    return _tone(rng.uniform(500, 1100) * sweep, 4, rng.uniform(1, 2))


def telephone(time: np.ndarray, rng: Rng) -> np.ndarray:
    return _tone(rng.uniform(700, 1400) * np.where(time * rng.uniform(8, 16) % 1 < 0.5, 1, 1.26), 3, 1.5)


def wind(time: np.ndarray, rng: Rng) -> np.ndarray:
    centre = rng.uniform(250, 800)
    return _band(time, centre, 1.5 * centre, rng) * (
        1.2 + np.sin(rng.uniform(2, 6) * time + rng.uniform(0, 6))
    )


SOURCES: dict[str, Callable[[np.ndarray, Rng], np.ndarray]] = {
    source.__name__: source
    for source in (
        beep,
        bell,
        buzz,
        chirp,
        clock_tick,
        drum,
        engine,
        hi_hat,
        knock,
        pluck,
        rain,
        siren,
        telephone,
        wind,
    )
}


def demo_sound(label: str, take: int) -> np.ndarray:
    """1 to 2.2 s of a class, over a faint hiss of its own."""
    rng = np.random.default_rng([list(SOURCES).index(label), take])
    samples = SOURCES[label](np.arange(int(rng.uniform(1, 2.2) * RATE)) / RATE, rng)
    hiss = rng.normal(0, 10 ** rng.uniform(-3.5, -2), len(samples))
    return (samples / np.abs(samples).max() + hiss).astype(np.float32)
