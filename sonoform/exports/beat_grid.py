"""Beat grids for DJ software and DAWs: beats with no gaps, in bars, and at piecewise constant tempi.

Tracked beats jitter by some milliseconds, and stop where there is no pulse. Copied as they are, they would
give a tempo for every beat.
"""

from bisect import bisect_left
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from sonoform.results import SongForm
from sonoform.results.rhythm import LONGEST_BEAT_SECONDS, Metre

TOLERANCE_SECONDS = 0.025  # by which a run of beats may deviate before a new tempo starts
SMOOTHING_BEATS = 9  # the length of such a run
STRAY_SECONDS = 0.07  # by which a single beat may deviate. It is the usual window for scoring a beat.
# Where nearly all beats keep strict time the music is sequenced, and the rest are tracking errors.
STRICT_SECONDS = 0.015
STRICT_SHARE = 0.9
SNAP_SECONDS = 0.07  # a cue this near to a beat is put on it
NEARBY_BEATS = 32  # on each side of a passage with no pulse, from which it gets its tempo
FASTEST_PERIOD = 0.1  # seconds: 600 bpm
SLOWEST_PERIOD = 16.0  # seconds: about the slowest tempo that MIDI can state


class Beat(NamedTuple):
    """One beat of a grid.

    Attributes:
        time: In seconds.
        period: The seconds to the next beat. It is exactly the same all through a steady segment.
        position: In its bar, from 1.
        bar_length: The number of beats in that bar.
    """

    time: float
    period: float
    position: int
    bar_length: int

    @property
    def bpm(self) -> float:
        """The tempo from this beat on."""
        return 60 / self.period


def beat_grid(form: SongForm) -> list[Beat]:
    """Every beat from the first of `form` to its last, or none if it has no pulse."""
    distinct = _distinct(form.beats)
    if len(distinct) < 2:
        return []
    times = _fill_gaps(np.array(distinct))
    if np.diff(times).max() > SLOWEST_PERIOD:
        return []
    bar_starts = sorted({_nearest(times, downbeat) for downbeat in form.downbeats})
    places = _bar_positions(len(times), bar_starts, Metre.parse(form.metre).beats_per_bar)
    downbeats = np.array([position == 1 for position, _ in places])
    changes = _tempo_changes(times, downbeats)

    grid = []
    for (first, start), (last, end) in pairwise(zip(changes, _change_times(times, changes), strict=True)):
        period = (end - start) / (last - first)
        grid += [Beat(start + step * period, period, *places[first + step]) for step in range(last - first)]
    return [*grid, Beat(end, period, *places[-1])]


def snap_to_grid(time: float, grid: Sequence[Beat]) -> float:
    """The time of the beat of `grid` that `time` is meant for, or `time` itself if it is near to none."""
    after = bisect_left(grid, time, key=lambda beat: beat.time)
    around = [beat.time for beat in grid[max(after - 1, 0) : after + 1]]
    nearest = min(around, key=lambda beat: abs(beat - time), default=time)
    return nearest if abs(nearest - time) <= SNAP_SECONDS else time


def usual_bpm(form: SongForm, grid: Sequence[Beat]) -> float | None:
    """The tempo of `form`. That of a steady `grid` is finer, unless the user has set another."""
    is_steady = len({beat.period for beat in grid}) == 1
    if is_steady and (form.bpm is None or abs(grid[0].bpm - form.bpm) < 1):
        return grid[0].bpm
    return form.bpm


def _nearest(times: np.ndarray, time: float) -> int:
    after = min(int(times.searchsorted(time)), len(times) - 1)
    before = max(after - 1, 0)
    return before if time - times[before] <= times[after] - time else after


def _distinct(beats: Sequence[float]) -> list[float]:
    """Drop beats that follow within `FASTEST_PERIOD`. Filling a gap at such a tempo could take millions."""
    kept = list(beats[:1])
    for beat in beats[1:]:
        if beat - kept[-1] >= FASTEST_PERIOD:
            kept.append(beat)
    return kept


def _fill_gaps(times: np.ndarray) -> np.ndarray:
    """`times` with even beats through each passage that has none."""
    intervals = np.diff(times)
    is_gap = intervals > max(LONGEST_BEAT_SECONDS, 1.5 * float(np.median(intervals)))
    added = []
    for gap in np.flatnonzero(is_gap):
        nearby = slice(max(gap - NEARBY_BEATS, 0), gap + NEARBY_BEATS)
        pulse = intervals[nearby][~is_gap[nearby]]
        count = round(intervals[gap] / (pulse.mean() if pulse.size else np.median(intervals)))
        added.append(np.linspace(times[gap], times[gap + 1], count + 1)[1:-1])
    return np.sort(np.concatenate([times, *added]))


def _bar_positions(count: int, bar_starts: list[int], usual: int) -> list[tuple[int, int]]:
    """The position and bar length of each of `count` beats. Unknown bars get the `usual` length."""
    bar_starts = bar_starts or [0]
    lengths = [end - start for start, end in pairwise(bar_starts)]

    places = [((index - bar_starts[0]) % usual + 1, usual) for index in range(bar_starts[0])]
    for length in lengths:
        whole_bars, left_over = divmod(length, usual)
        bars = [length] if whole_bars < 2 else [usual] * whole_bars + [left_over]
        places += [(position, bar_length) for bar_length in bars for position in range(1, bar_length + 1)]
    return places + [(step % usual + 1, usual) for step in range(count - bar_starts[-1])]


def _tempo_changes(times: np.ndarray, downbeats: np.ndarray) -> list[int]:
    """The beats between which the tempo is steady, with the first and the last. Bar lines are preferred."""
    changes = [0, len(times) - 1]
    waiting = [(0, len(times) - 1)]
    while waiting:
        first, last = waiting.pop()
        if _is_steady(times, first, last):
            continue
        segment = times[first : last + 1]
        # As in Douglas and Peucker's method, cut where the beats are furthest from even spacing.
        distances = abs(segment - np.linspace(segment[0], segment[-1], len(segment)))[1:-1]
        is_bar_line = downbeats[first + 1 : last]
        if is_bar_line.any():
            distances = np.where(is_bar_line, distances, -1)
        cut = first + 1 + int(distances.argmax())
        changes.append(cut)
        waiting += [(first, cut), (cut, last)]

    changes.sort()
    needed = [0]
    for change, following in pairwise(changes[1:]):  # an early cut may have been in the wrong place
        if not _is_steady(times, needed[-1], following):
            needed.append(change)
    return [*needed, changes[-1]]


def _is_steady(times: np.ndarray, first: int, last: int) -> bool:
    """Whether one tempo fits the beats from `first` to `last`."""
    segment = times[first : last + 1]
    residuals = segment - _linear_fit(segment)
    # An error at a join would also change the tempo of the neighbouring segment.
    joins = [residuals[index - first] for index in (first, last) if 0 < index < len(times) - 1]
    if abs(residuals).max() > STRAY_SECONDS or any(abs(residual) > TOLERANCE_SECONDS for residual in joins):
        return False
    if len(segment) > SMOOTHING_BEATS:
        residuals = np.median(sliding_window_view(residuals, SMOOTHING_BEATS), axis=1)
    is_strict = np.mean(abs(residuals) <= STRICT_SECONDS) >= STRICT_SHARE
    return bool(is_strict or abs(residuals).max() <= TOLERANCE_SECONDS)


def _linear_fit(times: np.ndarray) -> np.ndarray:
    """The evenly spaced times that are nearest to `times`, by least squares."""
    steps = np.arange(len(times)) - (len(times) - 1) / 2
    return times.mean() + steps * (steps * times).sum() / (steps * steps).sum()


def _change_times(times: np.ndarray, changes: list[int]) -> list[float]:
    """The time of each tempo change: the mean of the fits on either side, weighted by their lengths."""
    totals = np.zeros(len(changes))
    weights = np.zeros(len(changes))
    for number, (first, last) in enumerate(pairwise(changes)):
        ends = _linear_fit(times[first : last + 1])[[0, -1]]
        totals[number : number + 2] += (last - first) * ends
        weights[number : number + 2] += last - first
    fitted = np.maximum(totals / weights, 0)
    is_rising = (np.diff(fitted) > 0).all()  # beats that were typed close together can cross
    return (fitted if is_rising else times[changes]).tolist()
