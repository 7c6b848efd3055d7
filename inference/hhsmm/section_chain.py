"""The HHSMM's upper chain: `semimarkov`'s recursion in scaled probabilities, which spares an exp a section.

The classes share one scale at each beat. That is exact here, and not for every chain, because any class may
follow any other: one that underflows beside the best can never catch up. They also share their durations.
Section likelihoods are used as they are made, and made again for the few ends that are chosen.
"""

import math
from typing import NamedTuple

import numpy as np

from sonoform.inference.hhsmm.chord_chain import Chords, sections_ending
from sonoform.inference.kernels import LOWEST, fast_exp, greater, kernel
from sonoform.inference.semimarkov import Chain


class _Forward(NamedTuple):
    """The paths up to each beat, summed or the best."""

    enter: np.ndarray  # (T + 1, K) up to a class-k section's start at t, over exp(levels[t])
    leave: np.ndarray  # (T, K) up to its end with t, over exp(levels[t + 1])
    levels: np.ndarray  # (T + 1,)
    durations: np.ndarray  # (D,) log scores
    scaled: np.ndarray  # (D, K) room for the likelihoods of the sections that end with one beat
    weights: np.ndarray  # (D,) and for what their classes share: scale, duration and the level at the start


def choose_sections(chain: Chain, chords: Chords, rng: np.random.Generator | None) -> np.ndarray:
    """Rows of (start, end, class): a sample, or without `rng` the best."""
    count = len(chords.beats)
    uniforms = np.full(2 * count, -1.0) if rng is None else rng.random(2 * count)
    forward, rows = _run(chain, chords, best=rng is None), np.empty((count, 3), np.int64)
    onward = np.exp(np.vstack([chain.transitions.T, chain.final]), order="C")
    return rows[_backtrack(forward, chords, onward, uniforms, rows) :]


def log_evidence(chain: Chain, chords: Chords) -> float:
    """The log of the summed scores of all paths."""
    forward = _run(chain, chords, best=False)
    return float(forward.levels[-1] + np.log(forward.leave[-1] @ np.exp(chain.final)))


def _run(chain: Chain, chords: Chords, best: bool) -> _Forward:
    count, (classes, longest) = len(chords.beats), chain.durations.shape
    enter, leave, levels = np.zeros((count + 1, classes)), np.zeros((count, classes)), np.zeros(count + 1)
    enter[0] = np.exp(chain.initial)
    room = np.empty((longest, classes)), np.empty(longest)
    forward = _Forward(enter, leave, levels, chain.durations[0], *room)
    _forward(forward, chords, np.exp(chain.transitions), best)
    return forward


@kernel
def _weigh_ending(forward: _Forward, chords: Chords, t: int) -> float:
    """Fill `scaled` and `weights` for the sections that end with beat t. Returns the weights' log scale."""
    _, _, levels, durations, scaled, weights = forward
    sections_ending(chords, t, scaled, weights)
    lengths, peak = min(len(weights), t + 1), LOWEST
    for d in range(lengths):
        weights[d] += durations[d] + levels[t - d]
        peak = greater(peak, weights[d])
    for d in range(lengths):
        weights[d] = fast_exp(weights[d] - peak)
    return peak


@kernel
def _forward(forward: _Forward, chords: Chords, transitions: np.ndarray, best: bool) -> None:
    enter, leave, levels, _, scaled, weights = forward
    longest, classes = scaled.shape
    for t in range(len(leave)):
        scale = _weigh_ending(forward, chords, t)
        for d in range(min(longest, t + 1)):
            weight = weights[d]
            for k in range(classes):
                leave[t, k] = _gather(leave[t, k], weight * enter[t - d, k] * scaled[d, k], best)
        total = 1e-300  # not 0, as there may be no way to end here
        for k in range(classes):
            total += leave[t, k]
        levels[t + 1] = scale + math.log(total)
        for j in range(classes):
            share = leave[t, j] = leave[t, j] / total
            for k in range(classes):
                enter[t + 1, k] = _gather(enter[t + 1, k], share * transitions[j, k], best)


@kernel
def _gather(a: float, b: float, best: bool) -> float:
    return greater(a, b) if best else a + b


@kernel
def _backtrack(
    forward: _Forward, chords: Chords, onward: np.ndarray, uniforms: np.ndarray, rows: np.ndarray
) -> int:
    """Fill `rows` from the last, and return the first one used. `onward` is (to, from), then the ending."""
    enter, leave, _, _, scaled, weights = forward
    end, classes = leave.shape
    count, k, shares = 0, classes, np.empty(classes)
    while end > 0:
        for j in range(classes):
            shares[j] = leave[end - 1, j] * onward[k, j]
        k = _pick(shares, uniforms[2 * count])
        _weigh_ending(forward, chords, end - 1)
        for d in range(min(len(weights), end)):
            weights[d] *= enter[end - 1 - d, k] * scaled[d, k]
        start = end - 1 - _pick(weights[:end], uniforms[2 * count + 1])
        count += 1
        rows[-count, 0], rows[-count, 1], rows[-count, 2] = start, end, k
        end = start
    return len(rows) - count


@kernel
def _pick(options: np.ndarray, uniform: float) -> int:
    """An index drawn in proportion to `options`, or the greatest one's if `uniform` is negative."""
    left, choice = 0.0, 0
    for option in options:
        left += uniform * option
    for i in range(len(options)):
        left -= options[i]
        if uniform >= 0 > left:
            return i
        if options[i] > options[choice]:
            choice = i
    return choice
