"""A semi-Markov chain whose segments may start only at given *cuts*, and which counts their lengths in bars.

Cuts are beats, so they lie between frames and are unevenly spaced. A segment scores as in `semimarkov`, with
a frame that it covers in part counted in part, and its length rounded to whole frames.

T is the number of frames, K of classes and N of cuts. Time is O(N K (K + the cuts in D frames)).
"""

from typing import NamedTuple

import numpy as np

from sonoform.inference.checks import as_finite, as_log_scores
from sonoform.inference.kernels import kernel
from sonoform.inference.semimarkov import Chain, Segment

NO_BAR = -1


class Cuts(NamedTuple):
    """Where segments may start and end."""

    frames: np.ndarray  # (N,) rising from 0 to T, and not necessarily whole
    scores: np.ndarray  # (N,) the log score of a boundary at each. The first and the last are ignored.
    bars: np.ndarray  # (N,) the number of each one's bar, or NO_BAR
    phases: np.ndarray  # (N,) whole numbers. Two cuts with the same one are a whole number of bars apart.
    whole_bars: np.ndarray  # the log score of a segment of 0, 1, 2, ... bars. The last is for any more too.
    broken_bars: float  # the same for any other segment that has a bar at either end


def nearest_peaks(boundaries: np.ndarray, cuts: np.ndarray) -> np.ndarray:
    """Move the evidence for boundaries from frames to cuts.

    Args:
        boundaries: (T,) the log score of a segment starting at each frame. Entry 0 is ignored.
        cuts: (N,) rising frames.

    Returns:
        (N,) the best score among the frames to which each cut is the nearest, and the frame nearest to it.
    """
    peaks = boundaries[np.rint(cuts).astype(int).clip(0, len(boundaries) - 1)]
    frames = np.arange(1, len(boundaries))
    np.maximum.at(peaks, np.rint(np.interp(frames, cuts, np.arange(len(cuts)))).astype(int), boundaries[1:])
    return peaks


def viterbi_at_cuts(chain: Chain, frames: np.ndarray, cuts: Cuts) -> list[Segment]:
    """Find the path with the highest score.

    Args:
        chain: Scores of order and length, which must be finite.
        frames: (T, K) the log score of frame t lying in class k, also finite.
        cuts: Where boundaries may be. A segment beyond the chain's D frames gets no score for its bars.

    Returns:
        The segments in order. Their starts and ends are indices of cuts.

    Raises:
        ValueError: An array has the wrong shape or is not finite, or the cuts do not rise from 0 to T.
    """
    classes = len(chain.initial)
    frames = as_finite("frames", frames, (None, classes))
    places = as_finite("cuts", cuts.frames, (None,))
    count = len(places)
    if count < 2 or places[0] != 0 or places[-1] != len(frames) or (np.diff(places) <= 0).any():
        raise ValueError(f"the cuts must rise from 0 to {len(frames)}")
    if (
        not (len(cuts.whole_bars) and np.size(chain.durations))
        or (np.diff(cuts.bars[cuts.bars >= 0]) < 0).any()
    ):
        raise ValueError("bars must not fall, and there must be scores for at least one length")

    def checked(name: str, values: np.ndarray, shape: tuple[int | None, ...]) -> np.ndarray:
        return as_log_scores(name, as_finite(name, values, shape), shape)

    whole = places.astype(int).clip(max=len(frames) - 1)
    totals = np.cumsum(frames, axis=0)[whole] - (whole + 1 - places)[:, None] * frames[whole]
    problem = _Problem(
        checked("initial", chain.initial, (classes,)),
        checked("transitions", chain.transitions, (classes, classes)),
        checked("durations", np.transpose(chain.durations), (None, classes)),
        checked("tail", chain.tail, (classes,)),
        checked("totals", totals, (count, classes)),
        checked("cuts", places, (count,)),
        checked("scores", cuts.scores, (count,)),
        checked("bars", cuts.bars, (count,)).astype(np.int64),
        checked("phases", cuts.phases, (count,)).astype(np.int64),
        checked("whole_bars", cuts.whole_bars, (None,)),
        float(cuts.broken_bars),
    )
    enter = np.empty((count, classes))
    leave = np.full((count, classes), -np.inf)
    starts = np.zeros((count, classes), np.int64)
    _forward(problem, enter, leave, starts, np.full(classes, -np.inf), np.zeros(classes, np.int64))

    segments = []
    end = count - 1
    onward = checked("final", chain.final, (classes,))
    while end > 0:
        k = int(np.argmax(leave[end] + onward))
        segments.append(Segment(int(starts[end, k]), end, k))
        end = segments[-1].start
        onward = problem.transitions[:, k]
    return segments[::-1]


class _Problem(NamedTuple):
    """A chain and its evidence, checked, in the one form for which the kernel is compiled."""

    initial: np.ndarray
    transitions: np.ndarray
    durations: np.ndarray  # (D, K)
    tail: np.ndarray
    totals: np.ndarray  # (N, K) the frames' scores, summed up to each cut
    frames: np.ndarray
    scores: np.ndarray
    bars: np.ndarray
    phases: np.ndarray
    whole_bars: np.ndarray
    broken_bars: float


@kernel
def _bar_score(problem: _Problem, i: int, j: int) -> float:
    if problem.bars[i] < 0 or problem.bars[j] < 0:
        return 0.0
    if problem.phases[i] != problem.phases[j]:
        return problem.broken_bars
    return problem.whole_bars[min(problem.bars[j] - problem.bars[i], len(problem.whole_bars) - 1)]


@kernel
def _forward(
    problem: _Problem,
    enter: np.ndarray,
    leave: np.ndarray,
    starts: np.ndarray,
    overlong: np.ndarray,
    overlong_starts: np.ndarray,
) -> None:
    """Fill `leave`, the best score up to the end of a class-k segment at cut j, and that segment's `starts`.

    enter[i, k] is the best score up to the start of one, less the frames' total there. `overlong` is the
    best of those that lie more than D frames back, less the tail up to it.
    """
    frames = problem.frames
    longest, classes = problem.durations.shape
    oldest = 0
    for k in range(classes):
        enter[0, k] = problem.initial[k]
    for j in range(1, len(frames)):
        while frames[j] - frames[oldest] > longest:
            for k in range(classes):
                score = enter[oldest, k] - problem.tail[k] * frames[oldest]
                if score > overlong[k]:
                    overlong[k] = score
                    overlong_starts[k] = oldest
            oldest += 1
        for k in range(classes):
            leave[j, k] = overlong[k] + problem.tail[k] * (frames[j] - longest) + problem.durations[-1, k]
            starts[j, k] = overlong_starts[k]

        for i in range(oldest, j):
            durations = problem.durations[max(round(frames[j] - frames[i]), 1) - 1]
            bar_score = _bar_score(problem, i, j)
            for k in range(classes):
                score = enter[i, k] + durations[k] + bar_score
                if score > leave[j, k]:
                    leave[j, k] = score
                    starts[j, k] = i
        for k in range(classes):
            leave[j, k] += problem.totals[j, k]

        for k in range(classes):
            best = -np.inf
            for before in range(classes):
                best = max(best, leave[j, before] + problem.transitions[before, k])
            enter[j, k] = best + problem.scores[j] - problem.totals[j, k]
