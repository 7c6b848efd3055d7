"""The audio on which the answers in `timed-caption.json` were recorded. None of it may change."""

import numpy as np

RATE = 16_000
LABELS = ["whistle", "knock", "hum"]


def sound(kind, seconds, seed):
    """One take of a class in `LABELS`, or of "sweep" or "noise", which the model does not know."""
    rng = np.random.RandomState(seed)  # unlike a Generator, its numbers are the same in every NumPy
    time = np.arange(round(seconds * RATE)) / RATE
    pitch = rng.uniform(0.9, 1.1)
    noise = rng.standard_normal(len(time))
    if kind == "whistle":
        samples = np.sin(2 * np.pi * 1500 * pitch * time + 20 * np.sin(2 * np.pi * 5 * time))
    elif kind == "knock":
        samples = noise * np.exp(-40 * (time % (0.25 * pitch)))
    elif kind == "hum":
        samples = 2 * (110 * pitch * time % 1) - 1
    elif kind == "sweep":
        samples = np.sin(2 * np.pi * (300 + 3000 * time / seconds) * time)
    else:
        samples = noise
    return (0.2 * samples + 0.001 * noise).astype(np.float32)


def scene(seconds, events):
    """A stereo recording of (kind, start, length, pan) events. A pan is from -1 (left) to 1 (right)."""
    samples = np.zeros((2, seconds * RATE), np.float32)
    for seed, (kind, start, length, pan) in enumerate(events, 100):
        take = sound(kind, length, seed)
        first = round(start * RATE)
        angle = (pan + 1) * np.pi / 4
        samples[0, first : first + len(take)] += np.cos(angle) * take
        samples[1, first : first + len(take)] += np.sin(angle) * take
    return samples


def recordings():
    """Between them: touching, overlapping, repeated and unknown sounds, sides, and more than one window."""
    return {
        "touching": scene(7, [("whistle", 0, 2, 0), ("knock", 2, 2, 0), ("hum", 5, 2, 0)])[:1],
        "overlapping": scene(8, [("hum", 0.5, 3.5, 0), ("whistle", 3, 4, 0)])[:1],
        "repeated": scene(12, [("hum", 1, 1, 0), ("hum", 3.5, 1, 0), ("hum", 9, 2, 0)])[:1],
        "unknown": scene(9, [("sweep", 1, 2, 0), ("noise", 6.5, 2, 0)])[:1],
        "sides": scene(8, [("knock", 0.5, 2, -0.7), ("knock", 4.5, 2, 0.5)]),
        "long": scene(50, [("knock", 3, 2, 0.3), ("hum", 16, 16, 0.3), ("whistle", 44, 3, -0.4)]),
        "silent": scene(2, []),
    }
