"""Cutting audio where its spectrum changes, so that a classifier of whole clips can give times."""

from itertools import pairwise

import numpy as np

from sonoform.captions.network import FRAME_SECONDS

BANDS = 12
LOWEST_BAND = 100.0  # Hz at which the first band ends
DEPTH = 50.0  # dB under the loudest band at which levels are floored
SHORTEST = 4  # frames in a piece
LONGEST = 64
CUT_COST = 60.0  # squared dB, summed over frames and averaged over bands, that a cut must explain
CUT_COST_GROWTH = 1.5
FRAMES_FOR_A_PIECE = 12  # on average, at the least, since each piece costs a pass of the classifier
ALWAYS_ALLOWED = 5  # pieces, however few the frames: two sounds and the silence around them


def band_powers(samples: np.ndarray, rate: int, frames: int) -> np.ndarray:
    """Measure each frame's spectrum.

    Args:
        samples: (samples,) mono.
        rate: Their rate in Hz.
        frames: How many frames of `FRAME_SECONDS` they last.

    Returns:
        (frames, BANDS) mean squares, in bands of equal width in octaves.
    """
    size = len(samples) // frames
    starts = np.linspace(0, len(samples) - size, frames).round().astype(int)
    framed = np.lib.stride_tricks.sliding_window_view(samples, size)[starts]
    framed = framed - framed.mean(1, keepdims=True)
    spectrum = 2 * np.abs(np.fft.rfft(framed, norm="forward")) ** 2
    edges = np.geomspace(LOWEST_BAND, rate / 2, BANDS)[:-1] * FRAME_SECONDS
    return np.add.reduceat(spectrum, [0, *edges.astype(int)], axis=1)


def find_pieces(powers: np.ndarray) -> list[tuple[int, int]]:
    """Divide frames into pieces that each have a steady spectrum, and into few enough of them.

    Args:
        powers: (frames, BANDS) from `band_powers`, at least `SHORTEST` frames.

    Returns:
        The start and the end of each piece. They cover all the frames.
    """
    floor = powers.max() * 10 ** (-DEPTH / 10) + 1e-20
    errors = _squared_errors(10 * np.log10(powers.astype(float) + floor))
    cut_cost = CUT_COST
    pieces = _best_partition(errors, cut_cost)
    while len(pieces) > max(len(powers) // FRAMES_FOR_A_PIECE, ALWAYS_ALLOWED):
        cut_cost *= CUT_COST_GROWTH
        pieces = _best_partition(errors, cut_cost)
    return pieces


def _squared_errors(levels: np.ndarray) -> np.ndarray:
    """(start, end): how far the frames of each possible piece are from their mean."""
    sums = np.pad(levels, ((1, 0), (0, 0))).cumsum(0)
    squares = np.pad((levels**2).mean(1), (1, 0)).cumsum()
    edges = np.arange(len(sums))
    lengths = edges - edges[:, None]
    explained = ((sums - sums[:, None]) ** 2).mean(2) / np.maximum(lengths, 1)
    errors = squares - squares[:, None] - explained
    return np.where((lengths >= SHORTEST) & (lengths <= LONGEST), errors, np.inf)


def _best_partition(errors: np.ndarray, cut_cost: float) -> list[tuple[int, int]]:
    """Optimal partitioning, by dynamic programming over the end of the last piece."""
    totals = np.zeros(len(errors))
    starts = np.zeros(len(errors), int)
    for end in range(1, len(errors)):
        options = totals[:end] + errors[:end, end]
        starts[end] = options.argmin()
        totals[end] = options.min() + cut_cost
    cuts = [len(errors) - 1]
    while cuts[-1] > 0:
        cuts.append(int(starts[cuts[-1]]))
    return list(pairwise(reversed(cuts)))
