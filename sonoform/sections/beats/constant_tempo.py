"""Fitting a constant tempo to tracked beats, wherever it explains them.

Most recorded music is played to a click or sequenced. A line fitted to its beat times is more exact than any
one beat, and continues through breaks and syncopation. Candidate lines are grown from the most regular beats.
Viterbi decoding then gives each beat to one line, or to none: live playing keeps its tracked beats.

Lines are fitted to half beats, so that beats which slipped onto the offbeat support them too.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from sonoform.inference.semimarkov import markov_chain, viterbi
from sonoform.sections.beats.network import FRAME_RATE

SEED_BEATS = 12  # from which a line is grown
SEED_JITTER = 0.012  # seconds: the most that they may deviate from their own line, as a root mean square
INLIER = 0.03  # seconds from a line, within which a beat counts towards its fit
MAX_JITTER = 0.011  # seconds: the median distance from a line, above which the playing counts as live
MIN_BEATS = 32  # on a line that explains only a part of the recording
LOOSE_END = 0.1  # seconds. A start or an ending that stays this near to its line is no change of tempo.
LOOSE_SHARE = 0.8  # of its beats, since the last ones may be tracked in a fade
SNAP = 0.008  # seconds by which rounding the tempo to half a beat a minute may move the first and last beats

# Scores of the decoder, in units of the beat activation.
BEAT_BONUS = 0.3  # for each beat that a line explains. A line loses the activation that it misses.
END_COST = 2.5  # of a free start or ending, such as a ritardando
CHANGE_COST = 16.0  # of any other change. It is high, since a wrongly tracked passage looks like one.


class Passage(NamedTuple):
    """Beats with no gap between them."""

    times: np.ndarray  # (beats,) seconds
    bpm: float = 0.0  # their constant tempo, or 0 if they follow the playing


class _Line(NamedTuple):
    """Half beats at `origin + step * n` seconds, for every whole n."""

    origin: float
    step: float

    def nearest(self, times: np.ndarray) -> np.ndarray:
        """The n that is nearest to each of `times`."""
        return np.rint((times - self.origin) / self.step)

    def snapped(self, times: np.ndarray) -> np.ndarray:
        """The half beat that is nearest to each of `times`."""
        return self.origin + self.step * self.nearest(times)


def activation_at(activations: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Interpolate (frames,) `activations` at `times` in seconds."""
    frames = (times * FRAME_RATE).clip(0, len(activations) - 1)
    below = frames.astype(int)
    lower = activations[below]
    return lower + (frames - below) * (activations.take(below + 1, mode="clip") - lower)


def find_passages(runs: Sequence[np.ndarray], activations: np.ndarray) -> list[Passage]:
    """Divide tracked beats into passages of a constant tempo, and passages that follow the playing.

    Args:
        runs: The seconds of each run's beats, in order. One line may bridge the gap between two runs.
        activations: (frames,) the probability of a beat.

    Returns:
        The passages in order, each of at least two beats. A constant one may lie on the offbeat.
    """
    times = np.concatenate(runs)
    run_starts = np.cumsum([len(run) for run in runs[:-1]], dtype=int)
    lines = _candidate_lines(times, activations)
    passages = []
    for start, end, line in _assign(times, lines, activations):
        if line is None:
            splits = run_starts[(run_starts > start) & (run_starts < end)]
            passages += [Passage(part) for part in np.split(times[start:end], splits - start)]
        else:
            passages.append(_constant_passage(line, times[start:end], activations))
    return [passage for passage in passages if len(passage.times) > 1]


def _gains(line: _Line, times: np.ndarray, activations: np.ndarray) -> np.ndarray:
    """(beats,) how much better a line explains each beat than leaving it free does."""
    missed = activation_at(activations, times) - activation_at(activations, line.snapped(times))
    return BEAT_BONUS - np.maximum(missed, 0)


def _refit(line: _Line, times: np.ndarray, activations: np.ndarray) -> _Line:
    """Fit a line again by least squares, to those `times` that lie near it. Clear beats count most."""
    inliers = times[abs(times - line.snapped(times)) < INLIER]
    if len(inliers) < SEED_BEATS // 2:
        return line
    step, origin = np.polyfit(line.nearest(inliers), inliers, 1, w=activation_at(activations, inliers) + 0.05)
    return _Line(origin, step)


def _candidate_lines(times: np.ndarray, activations: np.ndarray) -> list[_Line]:
    """Grow a line from each regular run of beats that no earlier line explains."""
    if len(times) < SEED_BEATS:
        return []
    windows = sliding_window_view(times, SEED_BEATS)
    offsets = np.arange(SEED_BEATS) - (SEED_BEATS - 1) / 2
    centres = windows.mean(1)
    periods = windows @ offsets / (offsets @ offsets)
    jitters = (windows - centres[:, None] - periods[:, None] * offsets).std(1)

    lines = []
    is_explained = np.zeros(len(times), bool)
    for first in np.argsort(jitters)[: (jitters < SEED_JITTER).sum()]:
        middle = first + SEED_BEATS // 2
        if is_explained[middle]:
            continue
        line, span = _grow(_Line(centres[first], periods[first] / 2), middle, times, activations)
        distances = abs(times[span] - line.snapped(times[span]))
        is_explained[span] |= distances < INLIER
        is_explained[first : first + SEED_BEATS] = True
        is_long = len(distances) >= min(MIN_BEATS, 0.75 * len(times))
        if is_long and np.median(distances) < MAX_JITTER:
            lines.append(line)
    return lines


def _grow(line: _Line, middle: int, times: np.ndarray, activations: np.ndarray) -> tuple[_Line, slice]:
    """Refit a line to ever more beats around the beat `middle`. Also returns those that it explains."""
    reach = SEED_BEATS
    while True:
        first = max(middle - reach, 0)
        gains = _gains(line, times[first : middle + reach], activations)
        before = int(gains[middle - first :: -1].cumsum().argmax())
        after = int(gains[middle - first :].cumsum().argmax())
        span = slice(middle - before, middle + after + 1)
        line = _refit(line, times[span], activations)
        if reach >= 2 * len(times):
            return line, span
        reach *= 2


def _assign(
    times: np.ndarray, lines: Sequence[_Line], activations: np.ndarray
) -> list[tuple[int, int, _Line | None]]:
    """The first beat, the beat after the last, and the line of each passage on the best path."""
    if not lines:
        return [(0, len(times), None)]
    # The states are the lines, and then free beats before the first line, between two, and after the last.
    states = [*lines, None, None, None]
    before, between = len(lines), len(lines) + 1
    scores = np.zeros((len(times), len(states)))
    scores[:, :before] = np.column_stack([_gains(line, times, activations) for line in lines])

    transitions = np.full((len(states), len(states)), -np.inf)
    transitions[:before, :before] = transitions[between, :before] = -CHANGE_COST
    transitions[before, :before] = transitions[:before, between:] = -END_COST
    np.fill_diagonal(transitions, 0)
    initial = np.where(np.arange(len(states)) <= before, 0, -np.inf)
    path = np.array(
        [step.cluster for step in viterbi(markov_chain(initial, transitions, np.zeros(len(states))), scores)]
    )
    first, last = np.flatnonzero(path < before)[[0, -1]] if (path < before).any() else (0, 0)
    for anchor, end in ((first, slice(first, None, -1)), (last, slice(last, None))):
        if (line := states[path[anchor]]) and _keeps_pace(line, times[end]):
            path[end] = path[anchor]
    edges = np.flatnonzero(np.diff(path, prepend=-1, append=-1)).tolist()
    return [(start, end, states[path[start]]) for start, end in pairwise(edges)]


def _keeps_pace(line: _Line, times: np.ndarray) -> bool:
    """Whether beats that lead away from a line, forwards or backwards, stay near to its next beats."""
    expected = 2 * line.step * np.arange(len(times))
    distances = abs(abs(times - line.snapped(times[:1])) - expected)
    return bool(np.mean(distances < LOOSE_END) >= LOOSE_SHARE)


def _constant_passage(line: _Line, times: np.ndarray, activations: np.ndarray) -> Passage:
    """The beats of a line from the first of `times` to the last, in the phase that most of them have."""
    line = _refit(line, times, activations)
    steps = line.nearest(times)
    parity = int(np.mean(steps % 2) > 0.5)
    steps = np.arange(steps[0] + (steps[0] - parity) % 2, steps[-1] + 1, 2)
    beats = line.origin + line.step * steps
    bpm = 30 / line.step
    # Sequenced music usually has a round tempo.
    rounded = round(2 * bpm) / 2
    centre = (times[0] + times[-1]) / 2
    if (centre - times[0]) * abs(bpm / rounded - 1) < SNAP:
        return Passage(centre + (beats - centre) * bpm / rounded, rounded)
    return Passage(beats, float(bpm))
