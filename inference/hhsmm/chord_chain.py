"""The HHSMM's lower chains: in each class, M chord states that a section passes from left to right.

A section starts in state 0, stays or advances by one at each beat, and may end in any state.

emissions  (T, K, M)  log density of beat t in state m of class k
advance    (K, M)     probability of moving on from a state, which is 0 for the last
"""

from typing import NamedTuple

import numpy as np

from sonoform.inference.kernels import combine, fast_exp, greater, kernel

UNDERFLOW = 1e-250  # above this probability, all that underflowed is too small to change a digit


class Chords(NamedTuple):
    """The chains of all classes under one set of parameters, in logs and in scaled probabilities.

    The scaled arrays hold state m of class k at m K + k, so that one vector loop serves all of them.
    """

    emissions: np.ndarray
    frames: np.ndarray  # (T, K) log scores that all states of a class share
    steps: np.ndarray  # (K, 2, M) log probabilities of staying and of advancing
    peaks: np.ndarray  # (T,)
    beats: np.ndarray  # (T, M K) probability of emitting t in a state and staying there, over exp(peaks[t])
    odds: np.ndarray  # ((M + 1) K,) of advancing against staying, multiplied over the states before
    rest: np.ndarray  # (2, (M + 1) K) room to work


def prepare(emissions: np.ndarray, advance: np.ndarray, frames: np.ndarray) -> Chords:
    """Take the exponentials that all sections share."""
    count, classes, states = emissions.shape
    with np.errstate(divide="ignore"):
        steps = np.log(np.stack([1 - advance, advance], axis=1))
    odds = np.ones((states + 1, classes))
    odds[1:] = (advance / (1 - advance)).cumprod(1).T
    peaks, beats = np.empty(count), _aligned(count, states * classes)
    _scale_beats(emissions, frames, steps, peaks, beats)
    return Chords(emissions, frames, steps, peaks, beats, odds.ravel(), _aligned(2, odds.size))


@kernel
def sections_ending(chords: Chords, t: int, scaled: np.ndarray, scales: np.ndarray) -> None:
    """The likelihood of each section that ends with beat t, with its chord states summed out.

    For class k and a length of d + 1 <= t + 1 it is scaled[d, k] * exp(scales[d]). A class may underflow,
    but only some 50 orders of magnitude below the best one.

    The sections grow backwards, so their likelihood is simply that of state 0. Each state's is kept
    multiplied by its odds, which gives staying and advancing the same factor.
    """
    _, _, _, peaks, beats, odds, rest = chords
    longest, classes = scaled.shape
    for i in range(len(odds)):
        rest[0, i], rest[1, i] = odds[i], 0.0
    scale = 0.0
    for d in range(min(longest, t + 1)):
        stay, move, now, beat = rest[d & 1], rest[d & 1, classes:], rest[~d & 1], beats[t - d]
        for i in range(min(len(beat), (longest - d) * classes)):
            now[i] = beat[i] * (stay[i] + move[i])
        for k in range(classes):
            scaled[d, k] = now[k]
        scale += peaks[t - d]
        scales[d] = scale
    for d in range(min(longest, t + 1)):
        for k in range(classes):
            if scaled[d, k] > UNDERFLOW:
                break
        else:
            _sections_ending_in_logs(chords, t, scaled, scales)
            return


def choose_states(chords: Chords, sections: np.ndarray, rng: np.random.Generator | None) -> np.ndarray:
    """Each beat's state, given rows of (start, end, class): a sample, or without `rng` the best."""
    count, _, states = chords.emissions.shape
    # The greatest of scores plus Gumbel noise is a sample; between two options the noise is logistic.
    ends = np.zeros((len(sections), states)) if rng is None else rng.gumbel(size=(len(sections), states))
    moves: np.ndarray = np.zeros(count) if rng is None else rng.logistic(size=(count,))
    chosen, forward = np.empty(count, np.int64), np.empty((count, states))
    _choose(chords.emissions, chords.steps, sections, rng is None, ends, moves, forward, chosen)
    return chosen


def _aligned(rows: int, columns: int) -> np.ndarray:
    """An empty array that starts on a cache line, so that no vector straddles two."""
    spare = np.empty(rows * columns + 8)
    return spare[-spare.ctypes.data % 64 // 8 :][: rows * columns].reshape(rows, columns)


@kernel
def _scale_beats(
    emissions: np.ndarray, frames: np.ndarray, steps: np.ndarray, peaks: np.ndarray, beats: np.ndarray
) -> None:
    count, classes, states = emissions.shape
    for t in range(count):
        row, peak = beats[t], -np.inf
        for k in range(classes):
            for m in range(states):
                row[np.uint64(m * classes + k)] = emissions[t, k, m] + frames[t, k] + steps[k, 0, m]
        for i in range(len(row)):
            peak = greater(peak, row[i])
        for i in range(len(row)):
            row[i] = fast_exp(row[i] - peak)
        peaks[t] = peak


@kernel
def _sections_ending_in_logs(chords: Chords, t: int, scaled: np.ndarray, scales: np.ndarray) -> None:
    """`sections_ending` for beats whose best state no section can reach. It is slow but cannot underflow."""
    emissions, frames, steps = chords.emissions, chords.frames, chords.steps
    _, classes, states = emissions.shape
    rest = np.zeros((classes, states + 1))
    for d in range(min(len(scales), t + 1)):
        scales[d] = -np.inf
        for k in range(classes):
            for m in range(states):
                onward = combine(steps[k, 0, m] + rest[k, m], steps[k, 1, m] + rest[k, m + 1], False)
                rest[k, m] = emissions[t - d, k, m] + frames[t - d, k] + onward
            scales[d] = greater(scales[d], rest[k, 0])
        for k in range(classes):
            scaled[d, k] = fast_exp(rest[k, 0] - scales[d])


@kernel
def _filter(
    emissions: np.ndarray, steps: np.ndarray, k: int, start: int, best: bool, forward: np.ndarray
) -> None:
    """The forward recursion of one section in log space, with maxima for sums if `best`."""
    forward[0] = -np.inf
    forward[0, 0] = emissions[start, k, 0]
    for d in range(1, len(forward)):
        before, now = forward[d - 1], forward[d]
        now[0] = before[0] + steps[0, 0]
        for m in range(len(now) - 1):
            stay, move = before[m + 1] + steps[0, m + 1], before[m] + steps[1, m]
            now[m + 1] = combine(stay, move, best)
        for m in range(len(now)):
            now[m] += emissions[start + d, k, m]


@kernel
def _choose(
    emissions: np.ndarray,
    steps: np.ndarray,
    sections: np.ndarray,
    best: bool,
    ends: np.ndarray,
    moves: np.ndarray,
    forward: np.ndarray,
    chosen: np.ndarray,
) -> None:
    for n in range(len(sections)):
        start, end, k = sections[n, 0], sections[n, 1], sections[n, 2]
        _filter(emissions, steps[k], k, start, best, forward[start:end])
        state = 0
        for m in range(forward.shape[1]):
            if forward[end - 1, m] + ends[n, m] > forward[end - 1, state] + ends[n, state]:
                state = m
        chosen[end - 1] = state
        for t in range(end - 2, start - 1, -1):
            if state > 0:
                stay = forward[t, state] + steps[k, 0, state]
                if forward[t, state - 1] + steps[k, 1, state - 1] + moves[t] > stay:
                    state -= 1
            chosen[t] = state
