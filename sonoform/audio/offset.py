"""Removing a DC offset, which nobody hears but which hides quiet sounds from the models.

A high-pass filter would change every recording. This subtracts a constant, and only where there is a clear
one, so ordinary audio keeps its very samples.
"""

from collections.abc import Iterable, Iterator

import numpy as np

FRAME_SECONDS = 0.1  # whole periods of mains hum, at 50 Hz and at 60 Hz
FEWEST_FRAMES = 3  # in which an offset can be told from a low note
QUIET_PERCENTILE = 10  # of the frames' levels: the background
SHARE_OF_BACKGROUND = 0.25  # of that level, under which an offset hides nothing
SHARE_OF_LEVEL = 0.005  # of the whole block's level, likewise
STEADINESS = 4  # how many times larger an offset is than its own wander from frame to frame
RESIDUE = 1e-4  # of the offset: what rounding leaves where there was nothing else


def without_offset(blocks: Iterable[np.ndarray], rate: int) -> Iterator[np.ndarray]:
    """Centre each channel of a recording on zero, if it has a DC offset.

    Args:
        blocks: Float32 samples of shape (channels, n), some seconds each. They are changed in place.
        rate: Their sample rate in Hz.

    Yields:
        The same blocks.
    """
    frame = round(FRAME_SECONDS * rate)
    offsets: dict[int, float] = {}  # of the channels in which one has been found
    for block in blocks:
        for channel, samples in enumerate(block):
            if len(samples) >= FEWEST_FRAMES * frame:
                frames = samples[: len(samples) // frame * frame].reshape(-1, frame)
                if channel in offsets or _has_offset(frames):  # letting go again would make a step
                    offsets[channel] = float(np.median(frames.mean(axis=1)))
            if channel in offsets:
                _subtract(samples, offsets[channel])
        yield block


def _has_offset(frames: np.ndarray) -> bool:
    means = frames.mean(axis=1)
    offset = np.median(means)
    wander = np.median(np.abs(means - offset))
    if abs(offset) <= STEADINESS * wander:
        return False
    background = np.percentile(frames.std(axis=1), QUIET_PERCENTILE)
    return bool(abs(offset) > max(SHARE_OF_BACKGROUND * background, SHARE_OF_LEVEL * frames.std()))


def _subtract(samples: np.ndarray, offset: float) -> None:
    is_zero = np.pad(samples == 0, 1, constant_values=True)
    is_silence = is_zero[:-2] & is_zero[1:-1] & is_zero[2:]  # digital silence has no offset to lose
    samples -= offset
    samples[is_silence | (np.abs(samples) < RESIDUE * abs(offset))] = 0
