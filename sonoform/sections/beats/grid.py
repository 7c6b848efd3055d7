"""A recording's beats and bars, and where they let its sections start."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from sonoform.inference.cuts import NO_BAR, Cuts

SAME_TEMPO = 0.1  # natural log of the ratio within which an interval counts towards the usual tempo
PLAIN_STEP = 0.5  # seconds between the steps that stand in for beats where there is no pulse
SHORTEST_STEP = 0.2  # seconds; a shorter gap before the first beat or after the last joins its neighbour
LONGEST_COUNTED = 33  # bars
USUAL_METRE = "4/4"  # of beats that make no whole bar
BAR_REACH = 3  # beats on either side of a beat, among which its bar starts


class Grid(NamedTuple):
    """Beats in order. They come in runs, between which there is no pulse."""

    times: np.ndarray  # (beats,) seconds, to the millisecond
    runs: np.ndarray  # (beats,) the number of each one's run
    is_downbeat: np.ndarray  # (beats,)
    downbeat_probabilities: np.ndarray  # (beats,) the posterior probability of each being one
    is_compound: np.ndarray  # (beats,) whether each is a dotted quarter note
    constant_bpm: np.ndarray  # (beats,) the tempo that was fitted there, or 0 where beats follow the playing

    @classmethod
    def joined(cls, grids: Sequence["Grid"]) -> "Grid":
        """Put `grids` one after another."""
        return cls._make(np.concatenate(column) for column in zip(*grids, strict=True))

    @property
    def downbeats(self) -> np.ndarray:
        """(bars,) seconds."""
        return self.times[self.is_downbeat]

    @property
    def intervals(self) -> np.ndarray:
        """The seconds from each beat to the next of its run."""
        return np.diff(self.times)[np.diff(self.runs) == 0]

    @property
    def bpm(self) -> float | None:
        """The usual tempo in beats a minute, or None if there are no beats."""
        intervals = np.sort(self.intervals)
        if not len(intervals):
            return None
        # The median would be no finer than one beat's timing, so the intervals around it are averaged.
        usual = intervals[abs(np.log(intervals / intervals[len(intervals) // 2])) < SAME_TEMPO]
        tempi, counts = np.unique(self.constant_bpm, return_counts=True)
        constant = tempi[counts.argmax()]
        if constant and 2 * counts.max() > len(usual):
            return round(float(constant), 3)
        return round(float(60 / usual.mean()), 2)

    @property
    def metre(self) -> str | None:
        """The time signature of most bars, such as "4/4" or "6/8", or None if there are no beats."""
        if not len(self.times):
            return None
        signatures = Counter(
            f"{3 * (end - start)}/8" if self.is_compound[start] else f"{end - start}/4"
            for start, end in pairwise(np.flatnonzero(self.is_downbeat))
            if self.runs[start] == self.runs[end]
        )
        return signatures.most_common(1)[0][0] if signatures else USUAL_METRE


NO_GRID = Grid(np.zeros(0), np.zeros(0, int), np.zeros(0, bool), np.zeros(0), np.zeros(0, bool), np.zeros(0))


@dataclass(frozen=True)
class BarPrior:
    """Log scores of where a section starts and of its length in bars. Nothing on a beat is ruled out."""

    downbeat: float = 0.0
    other_beat: float = -2.6
    usual_length: float = 0.5  # 4, 8 or 16 bars
    even_length: float = -0.4
    odd_length: float = -0.6
    broken_length: float = -0.8  # not a whole number of bars


DEFAULT_PRIOR = BarPrior()


def section_cuts(grid: Grid, frames: int, hop: float, prior: BarPrior = DEFAULT_PRIOR) -> Cuts:
    """List where a section may start: on any beat, and where there is no pulse on any frame.

    Args:
        grid: The recording's.
        frames: How many the section model has scored.
        hop: Seconds in each of those.
        prior: The preferences among them.
    """
    # Each cut must round to a frame of its own, and the first and the last belong to the recording's ends.
    beats = grid.times / hop
    whole, kept = np.unique(np.rint(beats), return_index=True)
    kept = kept[(whole > 0) & (whole < frames)]
    is_free = np.ones(frames + 1, bool)
    for run in np.split(beats, np.flatnonzero(np.diff(grid.runs)) + 1):
        if len(run):
            is_free[max(round(run[0]) - 1, 0) : round(run[-1]) + 2] = False
    is_free[[0, -1]] = True
    free = np.flatnonzero(is_free)

    starts_bar = grid.is_downbeat | (np.diff(grid.runs, prepend=-1) != 0)
    bars = np.cumsum(starts_bar) - 1
    # A run's first bar may be a pickup, so each beat is placed by its distance from the end of its bar.
    to_go = np.searchsorted(bars, bars, side="right") - np.arange(len(bars))
    phases = np.where(grid.is_downbeat, 0, to_go) + len(bars) * grid.runs

    lengths = np.where(np.arange(LONGEST_COUNTED + 1) % 2, prior.odd_length, prior.even_length)
    lengths[[4, 8, 16]] = prior.usual_length
    order = np.argsort(np.concatenate([beats[kept], free]))

    def merged(at_beats: np.ndarray, elsewhere: np.ndarray | int) -> np.ndarray:
        return np.concatenate([at_beats[kept], np.broadcast_to(elsewhere, len(free))])[order]

    return Cuts(
        frames=merged(beats, free),
        scores=merged(_beat_scores(grid.downbeat_probabilities, prior), 0),
        bars=merged(bars, NO_BAR),
        phases=merged(phases, 0),
        whole_bars=lengths,
        broken_bars=prior.broken_length,
    )


def _beat_scores(probabilities: np.ndarray, prior: BarPrior) -> np.ndarray:
    """The log score of a boundary on each beat, from its probability of being a downbeat."""
    if not len(probabilities):
        return probabilities
    # Relative to the likeliest beat nearby, so that uncertain downbeats do not penalise every boundary.
    around = sliding_window_view(np.pad(probabilities, BAR_REACH), 2 * BAR_REACH + 1).max(1)
    shares = probabilities / (around + 1e-9)
    return np.log(shares * np.exp(prior.downbeat) + (1 - shares) * np.exp(prior.other_beat))


def covering_steps(grid: Grid, duration: float) -> np.ndarray:
    """Divide a whole recording into beats, with even steps where it has none.

    Args:
        grid: The recording's.
        duration: Its length in seconds.

    Returns:
        (steps + 1,) rising seconds from 0 to `duration`. There is always at least one step.
    """
    step = 60 / grid.bpm if grid.bpm else PLAIN_STEP
    inside = (grid.times > SHORTEST_STEP) & (grid.times < duration - SHORTEST_STEP)
    edges = np.concatenate([[0], grid.times[inside], [duration]])
    runs = np.concatenate([[-1], grid.runs[inside], [-2]])
    steps = []
    for (start, end), is_gap in zip(pairwise(edges), np.diff(runs) != 0, strict=True):
        count = max(round((end - start) / step), 1) if is_gap else 1
        steps += [start + (end - start) * number / count for number in range(count)]
    return np.array([*steps, duration])
