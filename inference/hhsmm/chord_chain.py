"""The HHSMM's lower chains: in each class, M chord states that a section passes from left to right.

A section starts in state 0, stays or advances by one at each beat, and may end in any state.

Indices: t is one of T beats, k one of K classes, m one of M states, and d a length of d + 1 beats, up to D.
"""

from typing import NamedTuple

import numpy as np

from sonoform.inference.checks import check_shape
from sonoform.inference.kernels import combine, fast_exp, greater, kernel

STAY = 0
ADVANCE = 1
UNDERFLOW = 1e-250  # above this probability, all that underflowed is too small to change a digit
CACHE_LINE = 64  # bytes


class Chords(NamedTuple):
    """The chains of all classes under one set of parameters, in logs and in scaled probabilities.

    The scaled arrays hold state m of class k at m K + k, so that one vector loop serves all of them.
    """

    emissions: np.ndarray  # (T, K, M) log densities
    frames: np.ndarray  # (T, K) log scores that all states of a class share
    steps: np.ndarray  # (K, 2, M) log probabilities of STAY and of ADVANCE
    peaks: np.ndarray  # (T,) the log of each beat's scale
    beats: np.ndarray  # (T, M K) probability of emitting t in a state and staying there, over exp(peaks[t])
    odds: np.ndarray  # ((M + 1) K,) of advancing against staying, multiplied over the states before
    backward: np.ndarray  # (2, (M + 1) K) scratch space for two beats of the backward recursion


def prepare(emissions: np.ndarray, advance: np.ndarray, frames: np.ndarray) -> Chords:
    """Take the exponentials that all sections share.

    Args:
        emissions: (T, K, M) the log density of beat t in state m of class k.
        advance: (K, M) the probability of moving on from a state, which is 0 for the last.
        frames: (T, K) log scores that all states of a class share.

    Returns:
        The chains. They hold scratch space, so only one thread may use them.

    Raises:
        ValueError: The shapes disagree.
    """
    count, classes, states = emissions.shape
    check_shape("advance", advance, (classes, states))
    check_shape("frames", frames, (count, classes))
    with np.errstate(divide="ignore"):
        steps = np.log(np.stack([1 - advance, advance], axis=1))
    odds = np.ones((states + 1, classes))
    odds[1:] = (advance / (1 - advance)).cumprod(1).T

    peaks = np.empty(count)
    beats = _aligned(count, states * classes)
    _scale_beats(emissions, frames, steps, peaks, beats)
    return Chords(emissions, frames, steps, peaks, beats, odds.ravel(), _aligned(2, odds.size))


def _aligned(rows: int, columns: int) -> np.ndarray:
    """An empty array that starts on a cache line, so that no vector straddles two."""
    size = rows * columns * np.dtype(float).itemsize
    memory = np.empty(size + CACHE_LINE, np.uint8)
    start = -memory.ctypes.data % CACHE_LINE
    return memory[start : start + size].view(float).reshape(rows, columns)


@kernel
def _scale_beats(
    emissions: np.ndarray, frames: np.ndarray, steps: np.ndarray, peaks: np.ndarray, beats: np.ndarray
) -> None:
    """Fill `peaks` and `beats`."""
    count, classes, states = emissions.shape
    for t in range(count):
        row = beats[t]
        for k in range(classes):
            for m in range(states):
                place = np.uint64(m * classes + k)  # unsigned, which spares a test for a negative index
                row[place] = emissions[t, k, m] + frames[t, k] + steps[k, STAY, m]
        peak = -np.inf
        for i in range(len(row)):
            peak = greater(peak, row[i])
        for i in range(len(row)):
            row[i] = fast_exp(row[i] - peak)
        peaks[t] = peak


@kernel
def sections_ending(chords: Chords, t: int, scaled: np.ndarray, scales: np.ndarray) -> None:
    """Find the likelihood of each section that ends with one beat, with its chord states summed out.

    The sections grow backwards, so their likelihood is simply that of state 0. Each state's is kept
    multiplied by its odds, which gives staying and advancing the same factor. This is a kernel for other
    kernels, and checks nothing.

    Args:
        chords: From `prepare`.
        t: The sections' last beat.
        scaled: (D, K) for the result. For class k and a length of d + 1 <= t + 1, the likelihood is
            scaled[d, k] * exp(scales[d]). A class may underflow, but only some 50 orders below the best.
        scales: (D,) for the result.
    """
    _, _, _, peaks, beats, odds, backward = chords
    longest, classes = scaled.shape
    lengths = min(longest, t + 1)
    for i in range(len(odds)):
        backward[0, i] = odds[i]
        backward[1, i] = 0.0

    scale = 0.0
    for d in range(lengths):
        later = d % 2  # the two rows take turns
        stay = backward[later]
        advance = backward[later, classes:]  # the same row, one state on
        now = backward[1 - later]
        beat = beats[t - d]
        reachable = (longest - d) * classes  # a section cannot be in state m until m beats after its start
        for i in range(min(len(beat), reachable)):
            now[i] = beat[i] * (stay[i] + advance[i])
        for k in range(classes):
            scaled[d, k] = now[k]
        scale += peaks[t - d]
        scales[d] = scale

    if _has_underflowed(scaled, lengths):
        _sections_ending_in_logs(chords, t, scaled, scales)


@kernel
def _has_underflowed(scaled: np.ndarray, lengths: int) -> bool:
    """Whether there is a length at which no class is safely above underflow."""
    for d in range(lengths):
        for k in range(scaled.shape[1]):
            if scaled[d, k] > UNDERFLOW:
                break
        else:
            return True
    return False


@kernel
def _sections_ending_in_logs(chords: Chords, t: int, scaled: np.ndarray, scales: np.ndarray) -> None:
    """`sections_ending` for beats whose best state no section can reach. It is slow but cannot underflow."""
    emissions, frames, steps, _, _, _, _ = chords
    _, classes, states = emissions.shape
    backward = np.zeros((classes, states + 1))
    for d in range(min(len(scales), t + 1)):
        scales[d] = -np.inf
        for k in range(classes):
            for m in range(states):
                stay = steps[k, STAY, m] + backward[k, m]
                advance = steps[k, ADVANCE, m] + backward[k, m + 1]
                backward[k, m] = emissions[t - d, k, m] + frames[t - d, k] + combine(stay, advance, False)
            scales[d] = greater(scales[d], backward[k, 0])
        for k in range(classes):
            scaled[d, k] = fast_exp(backward[k, 0] - scales[d])


def choose_states(chords: Chords, sections: np.ndarray, rng: np.random.Generator | None) -> np.ndarray:
    """Choose the chord states inside given sections, by forward filtering and backward sampling.

    Args:
        chords: From `prepare`.
        sections: (sections, 3) rows of (start, end, class) that cover the beats in order.
        rng: Draws a sample. With None the best states are taken.

    Returns:
        (T,) each beat's state.

    Raises:
        ValueError: The sections do not cover the beats, or name a class that does not exist.
    """
    count, classes, states = chords.emissions.shape
    _check_sections(sections, count, classes)
    # The greatest of scores plus Gumbel noise is a sample; between two options the noise is logistic.
    if rng is None:
        end_noise = np.zeros((len(sections), states))
        step_noise = np.zeros(count)
    else:
        end_noise = rng.gumbel(size=(len(sections), states))
        step_noise = rng.logistic(size=(count,))
    forward = np.empty((count, states))
    chosen = np.empty(count, np.int64)
    _choose_states(chords, sections, rng is None, end_noise, step_noise, forward, chosen)
    return chosen


def _check_sections(sections: np.ndarray, count: int, classes: int) -> None:
    covered = 0
    for start, end, k in sections.tolist():
        if start != covered or end <= start or not 0 <= k < classes:
            raise ValueError(
                f"the section {(start, end, k)} cannot follow beat {covered} in {classes} classes"
            )
        covered = end
    if covered != count:
        raise ValueError(f"the sections cover {covered} beats, not {count}")


@kernel
def _choose_states(
    chords: Chords,
    sections: np.ndarray,
    best: bool,
    end_noise: np.ndarray,
    step_noise: np.ndarray,
    forward: np.ndarray,
    chosen: np.ndarray,
) -> None:
    """Fill `chosen`. `forward` is (T, M) scratch space."""
    steps = chords.steps
    for n in range(len(sections)):
        start = sections[n, 0]
        end = sections[n, 1]
        k = sections[n, 2]
        _filter(chords.emissions, steps[k], k, start, best, forward[start:end])

        state = 0
        for m in range(forward.shape[1]):
            if forward[end - 1, m] + end_noise[n, m] > forward[end - 1, state] + end_noise[n, state]:
                state = m
        chosen[end - 1] = state
        for t in range(end - 2, start - 1, -1):
            if state > 0:
                stayed = forward[t, state] + steps[k, STAY, state]
                advanced = forward[t, state - 1] + steps[k, ADVANCE, state - 1]
                if advanced + step_noise[t] > stayed:
                    state -= 1
            chosen[t] = state


@kernel
def _filter(
    emissions: np.ndarray, steps: np.ndarray, k: int, start: int, best: bool, forward: np.ndarray
) -> None:
    """Fill (beats, M) `forward` for one class-k section, in log space, with maxima for sums if `best`."""
    forward[0] = -np.inf
    forward[0, 0] = emissions[start, k, 0]
    for d in range(1, len(forward)):
        before = forward[d - 1]
        now = forward[d]
        now[0] = before[0] + steps[STAY, 0]
        for m in range(len(now) - 1):
            stayed = before[m + 1] + steps[STAY, m + 1]
            advanced = before[m] + steps[ADVANCE, m]
            now[m + 1] = combine(stayed, advanced, best)
        for m in range(len(now)):
            now[m] += emissions[start + d, k, m]
