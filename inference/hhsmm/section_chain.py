"""The HHSMM's upper chain: `semimarkov`'s recursion in scaled probabilities, which saves an exp per section.

The classes share one scale at each beat. That is exact here, and not for every chain, because any class may
follow any other: one that underflows beside the best can never catch up. They also share their durations.
Section likelihoods are used as they are made, and made again for the few ends that are chosen.

Indices: t is one of T beats, k and j are of K classes, and d is a length of d + 1 beats, up to D.
"""

import math
from typing import NamedTuple

import numpy as np

from sonoform.inference.checks import check_shape
from sonoform.inference.hhsmm.chord_chain import Chords, sections_ending
from sonoform.inference.kernels import LOWEST, fast_exp, greater, kernel
from sonoform.inference.semimarkov import Chain

TINY = 1e-300  # the total in place of 0, where there is no way to end with a beat


class _Forward(NamedTuple):
    """The paths up to each beat, summed or the best."""

    enter: np.ndarray  # (T + 1, K) up to a class-k section's start at t, over exp(levels[t])
    leave: np.ndarray  # (T, K) up to its end with t, over exp(levels[t + 1])
    levels: np.ndarray  # (T + 1,)
    durations: np.ndarray  # (D,) log scores
    scaled: np.ndarray  # (D, K) scratch space for the likelihoods of the sections that end with one beat
    weights: np.ndarray  # (D,) and for what their classes share: scale, duration and the level at the start


def choose_sections(chain: Chain, chords: Chords, rng: np.random.Generator | None) -> np.ndarray:
    """Choose a song's sections, with the chord states inside them summed out.

    Args:
        chain: Log scores of order and length. All classes take the first one's durations, and have no tail.
        chords: The lower chains.
        rng: Draws a sample, by forward filtering and backward sampling. With None the best path is taken.

    Returns:
        (sections, 3) rows of (start, end, class) that cover the beats in order.

    Raises:
        ValueError: The two chains have different numbers of classes.
    """
    count = len(chords.beats)
    best = rng is None
    forward = _recurse(chain, chords, best)
    uniforms = np.zeros((count, 2)) if rng is None else rng.random((count, 2))
    onward = np.exp(np.vstack([chain.transitions.T, chain.final]), order="C")
    rows = np.empty((count, 3), np.int64)
    found = _backtrack(forward, chords, onward, best, uniforms, rows)
    return rows[:found][::-1].copy()


def log_evidence(chain: Chain, chords: Chords) -> float:
    """Sum over all sections and chord states.

    Args:
        chain: Log scores of order and length, as for `choose_sections`.
        chords: The lower chains.

    Returns:
        The log of the summed scores of all paths.
    """
    forward = _recurse(chain, chords, best=False)
    return float(forward.levels[-1] + np.log(forward.leave[-1] @ np.exp(chain.final)))


def _recurse(chain: Chain, chords: Chords, best: bool) -> _Forward:
    """Run the recursion, with maxima in place of sums if `best`."""
    count, classes = chords.frames.shape
    check_shape("initial", chain.initial, (classes,))
    check_shape("transitions", chain.transitions, (classes, classes))
    check_shape("final", chain.final, (classes,))
    durations = chain.durations[0]
    forward = _Forward(
        enter=np.zeros((count + 1, classes)),
        leave=np.zeros((count, classes)),
        levels=np.zeros(count + 1),
        durations=durations,
        scaled=np.empty((len(durations), classes)),
        weights=np.empty(len(durations)),
    )
    forward.enter[0] = np.exp(chain.initial)
    _forward(forward, chords, np.exp(chain.transitions), best)
    return forward


@kernel
def _weigh_ending(forward: _Forward, chords: Chords, t: int) -> float:
    """Fill `scaled` and `weights` for the sections that end with beat t. Returns the weights' log scale."""
    _, _, levels, durations, scaled, weights = forward
    sections_ending(chords, t, scaled, weights)
    lengths = min(len(weights), t + 1)
    peak = LOWEST
    for d in range(lengths):
        weights[d] += durations[d] + levels[t - d]
        peak = greater(peak, weights[d])
    for d in range(lengths):
        weights[d] = fast_exp(weights[d] - peak)
    return peak


@kernel
def _forward(forward: _Forward, chords: Chords, transitions: np.ndarray, best: bool) -> None:
    """Fill `enter`, `leave` and `levels`. The (K, K) `transitions` are probabilities, from and to."""
    enter, leave, levels, _, scaled, weights = forward
    longest, classes = scaled.shape
    for t in range(len(leave)):
        scale = _weigh_ending(forward, chords, t)
        for d in range(min(longest, t + 1)):
            weight = weights[d]
            for k in range(classes):
                leave[t, k] = _gather(leave[t, k], weight * enter[t - d, k] * scaled[d, k], best)

        total = TINY
        for k in range(classes):
            total += leave[t, k]
        levels[t + 1] = scale + math.log(total)

        for j in range(classes):
            share = leave[t, j] / total
            leave[t, j] = share
            for k in range(classes):
                enter[t + 1, k] = _gather(enter[t + 1, k], share * transitions[j, k], best)


@kernel
def _gather(a: float, b: float, best: bool) -> float:
    """The greater of two probabilities if `best`, else their sum."""
    return greater(a, b) if best else a + b


@kernel
def _backtrack(
    forward: _Forward, chords: Chords, onward: np.ndarray, best: bool, uniforms: np.ndarray, rows: np.ndarray
) -> int:
    """Write sections into `rows` as (start, end, class), last first, and count them.

    onward[k, j] is the probability that class k follows j, and its last row that the song ends after j.
    Each section takes one row of (T, 2) `uniforms`, for its class and for its length.
    """
    enter, leave, _, _, scaled, weights = forward
    end, classes = leave.shape
    shares = np.empty(classes)
    following = classes  # the song's end
    count = 0
    while end > 0:
        for j in range(classes):
            shares[j] = leave[end - 1, j] * onward[following, j]
        k = _pick(shares, best, uniforms[count, 0])

        _weigh_ending(forward, chords, end - 1)
        lengths = min(len(weights), end)
        for d in range(lengths):
            weights[d] *= enter[end - 1 - d, k] * scaled[d, k]
        start = end - 1 - _pick(weights[:lengths], best, uniforms[count, 1])

        rows[count, 0] = start
        rows[count, 1] = end
        rows[count, 2] = k
        count += 1
        end = start
        following = k
    return count


@kernel
def _pick(options: np.ndarray, best: bool, uniform: float) -> int:
    """The index of the greatest option if `best`, else one sampled in proportion to them by inverse CDF."""
    total = 0.0
    greatest = 0
    for i in range(len(options)):
        total += options[i]
        if options[i] > options[greatest]:
            greatest = i
    if best:
        return greatest

    cumulative = 0.0
    for i in range(len(options)):
        cumulative += options[i]
        if cumulative > uniform * total:
            return i
    return greatest  # only rounding leads here
