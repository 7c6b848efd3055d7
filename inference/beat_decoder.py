"""Beats, then their places in the bar, each by exact Viterbi decoding.

Beats come in *runs*, between which there is no pulse. A bar-pointer model (Krebs, Böck and Widmer, 2015) has
a state for every frame of every bar at every tempo, but nearly all of those only step forward. Here a state
is a beat with the interval that follows it, and bars are counted afterwards, on the beats alone.

T is the number of frames. P intervals are allowed: p stands for `shortest + p` frames.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sonoform.inference.checks import as_finite, as_log_scores
from sonoform.inference.kernels import greater, kernel
from sonoform.inference.semimarkov import Chain, markov_chain

METRES = (3, 4, 2, 5)  # beats in a bar, in the order of a network's outputs
# Every place that a beat can have, as (beats in the bar, position from 1).
PLACES = tuple((metre, position) for metre in METRES for position in range(1, metre + 1))
DOWNBEATS = np.array([position == 1 for _, position in PLACES])


class Pulse(NamedTuple):
    """Log scores of beats, against there being none."""

    beats: np.ndarray  # (T,) of a beat at frame t
    intervals: np.ndarray  # (ceil(T / hop), P) of an interval that ends in each `hop` frames
    changes: np.ndarray  # (P, P) from one interval of a run to the next
    start: float  # of each run
    shortest: int  # frames in the shortest interval, and at least between two runs
    hop: int


@dataclass(frozen=True)
class BarCosts:
    """What is subtracted from a path's log score when its bars are irregular."""

    short_bar: float = 9.0  # a bar of 2/4
    odd_bar: float = 11.0  # any other bar that ends early, and each beat too many
    new_metre: float = 16.0


DEFAULT_COSTS = BarCosts()


def tempo_changes(intervals: np.ndarray, stiffness: float, jump: float) -> np.ndarray:
    """Score the changes from one interval between beats to the next.

    Args:
        intervals: (P,) their lengths in frames.
        stiffness: The cost of a change, for each unit of natural log of the ratio.
        jump: The most that any change costs.

    Returns:
        (P, P) log scores, from and to.
    """
    # A steady tempo alternates between two whole numbers of frames, so half a frame is free.
    frames = np.maximum(abs(intervals[:, None] - intervals) - 0.5, 0)
    ratios = np.log1p(frames / np.minimum(intervals[:, None], intervals))
    return -np.minimum(stiffness * ratios, jump)


def decode_beats(pulse: Pulse) -> list[np.ndarray]:
    """Find the runs of beats with the highest score, in O(T P^2) time and O(T P) memory.

    A run has at least two beats. It scores `start`, its beats, its intervals and the changes between them.

    Args:
        pulse: The scores.

    Returns:
        The frames of each run's beats, in order. There are no runs if none would score above 0.

    Raises:
        ValueError: An array has the wrong shape, NaN or +inf, or `shortest` or `hop` is under 1.
    """
    if min(pulse.shortest, pulse.hop) < 1:
        raise ValueError(f"shortest is {pulse.shortest} and hop is {pulse.hop}, but both must be at least 1")
    count = len(pulse.beats)
    lengths = len(pulse.changes)
    pulse = Pulse(
        as_log_scores("beats", pulse.beats, (count,)),
        as_log_scores("intervals", pulse.intervals, (-(-count // pulse.hop), lengths)),
        as_log_scores("changes", pulse.changes, (lengths, lengths)),
        float(as_finite("start", np.array(pulse.start), ())),
        int(pulse.shortest),
        int(pulse.hop),
    )
    onward = np.empty((count, lengths))
    closed = np.zeros(count + 1)
    arrivals = np.empty(lengths)
    _forward(pulse, onward, closed, arrivals)

    frames = np.empty(count, np.int64)
    is_first = np.zeros(count, np.bool_)
    found = _backtrack(pulse, onward, closed, arrivals, frames, is_first)
    return np.split(frames[:found][::-1], np.flatnonzero(is_first[:found][::-1]))[1:]


def bar_chain(costs: BarCosts = DEFAULT_COSTS) -> Chain:
    """Make the Markov chain over `PLACES` that counts a run's beats into bars.

    Args:
        costs: Of irregular bars. A run may start and end anywhere in a bar at no cost.
    """
    transitions = np.full((len(PLACES), len(PLACES)), -np.inf)
    for state, (metre, position) in enumerate(PLACES):
        downbeat = PLACES.index((metre, 1))
        if position < metre:
            transitions[state, state + 1] = 0
            if position > 1:
                transitions[state, downbeat] = -costs.short_bar if position == 2 else -costs.odd_bar
        else:
            transitions[state, DOWNBEATS] = -costs.new_metre
            transitions[state, [state - 1, state]] = -costs.odd_bar
            transitions[state, downbeat] = 0  # last, since in a bar of two it is also the beat before
    free = np.zeros(len(PLACES))
    return markov_chain(free, transitions, free)


@kernel
def _arrive(pulse: Pulse, onward: np.ndarray, t: int, arrivals: np.ndarray) -> float:
    """Score the best path with a beat at t after each interval, into `arrivals`. Returns the highest."""
    best = -np.inf
    for p in range(len(arrivals)):
        before = t - pulse.shortest - p
        arrivals[p] = -np.inf
        if before >= 0:
            arrivals[p] = onward[before, p] + pulse.intervals[t // pulse.hop, p] + pulse.beats[t]
        best = greater(best, arrivals[p])
    return best


@kernel
def _opening(pulse: Pulse, closed: np.ndarray, t: int) -> float:
    """The score of the best path in which a run starts at t."""
    return closed[max(t - pulse.shortest + 1, 0)] + pulse.start + pulse.beats[t]


@kernel
def _forward(pulse: Pulse, onward: np.ndarray, closed: np.ndarray, arrivals: np.ndarray) -> None:
    """Fill the scores of the best paths. `arrivals` is scratch space.

    onward[t, p] has a beat at t, which interval p follows. closed[t] has ended all runs before t.
    """
    count, lengths = onward.shape
    for t in range(count):
        closed[t + 1] = greater(closed[t], _arrive(pulse, onward, t, arrivals))
        opening = _opening(pulse, closed, t)
        row = onward[t]
        for p in range(lengths):
            row[p] = opening
        for q in range(lengths):
            arrival = arrivals[q]
            changes = pulse.changes[q]
            for p in range(lengths):
                row[p] = greater(row[p], arrival + changes[p])


@kernel
def _backtrack(
    pulse: Pulse,
    onward: np.ndarray,
    closed: np.ndarray,
    arrivals: np.ndarray,
    frames: np.ndarray,
    is_first: np.ndarray,
) -> int:
    """Write the best path's beats into `frames`, last first, mark those that start a run, and count them.

    There are no back-pointers: each choice is made again from the forward scores.
    """
    found = 0
    t = len(onward) - 1
    while t >= 0:
        if closed[t + 1] == closed[t]:  # no run ends here
            t -= 1
            continue
        following = -1  # the interval after the beat at t; the last beat has none
        while True:
            frames[found] = t
            found += 1
            _arrive(pulse, onward, t, arrivals)
            best = -np.inf if following < 0 else _opening(pulse, closed, t)
            chosen = -1
            for q in range(len(arrivals)):
                score = arrivals[q] if following < 0 else arrivals[q] + pulse.changes[q, following]
                if score > best:
                    best = score
                    chosen = q
            if chosen < 0:
                break
            following = chosen
            t -= pulse.shortest + chosen
        is_first[found - 1] = True
        t -= pulse.shortest
    return found
