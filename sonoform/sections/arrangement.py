"""Sections of music that repeats one loop throughout, as much electronic music and hip-hop does.

The labeler relies on the repetition of harmony, which is uninformative if the notes never change. Here the
form comes from the arrangement instead: instrumentation, filtering and loudness. The loop's mean spectrum at
each of its phases is subtracted, and the residual is divided into sections of steady timbre.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from sonoform.results import Section
from sonoform.sections.beats.grid import Grid, section_cuts
from sonoform.sections.features.form import CHROMA, LEVEL_BANDS, TIMBRE, VOICE
from sonoform.sections.features.frames import HOP, neighbourhoods
from sonoform.sections.labels import SILENCE, lettered
from sonoform.sections.views import CHROMA_FLOOR
from sonoform.sections.voice.music_detection import SILENT, below_music, long_silences

LOOP_LENGTHS = np.geomspace(8, 100, 3000)  # frames: 1.6 to 20 s, in steps that add up to a frame in 4 minutes
MIN_REPEATS = 4
LONGEST_TRACK = 4500  # frames: 15 minutes. Anything longer is taken for a mix of several.
LONGEST_LAG = 600  # frames over which repeats are compared
MAX_MULTIPLES = 16  # of a length, spread over those lags
TREND_SPAN = 25  # frames over which the mean chroma is removed, since filters and instruments change it
NEAR_BEST = 0.85  # of the best length's match, which a shorter length needs to be preferred
MIN_MATCH = 0.35  # the mean cosine between a frame's notes and those a whole number of loops away
MIN_GROUP_MATCH = 0.55  # see `_group_match`
MATCH_QUANTILES = (0.25, 0.75)

DECIBELS = 10 / np.log(10)  # in a unit of natural log of power
QUIET = 40  # decibels below the music. The levels have a floor, so even digital silence is little lower.
FILL_SPAN = 13  # frames of the median filter that removes fills and short gaps
VOICE_DECIBELS = 3.0  # singing counts as much as this change in every band
STEADY = 1.0  # decibels by which the timbre varies even in a steady section
BOUNDARY_COST = 25.0  # in log likelihood
CUT_WEIGHT = 5.0  # of the preference for downbeats
SHORTEST_SECTION = 25  # frames
LONGEST_SECTION = 900  # frames. A longer one is found in parts, which are then joined.
SAME_GROUP = 2.5  # decibels, as a root mean square over the bands, within which two sections sound alike

# Of a section's mean level over the bands, in decibels below that of the chorus.
AS_FULL = 1.0
BREAK_DEPTH = 10.0  # from which even a part that recurs is no verse
RECURRING_BONUS = 3.0  # decibels by which a part that recurs may be thinner than another, and be the chorus
CONFIDENCE = 0.7  # of every label, since rules give no posterior


def loop_sections(frames: np.ndarray, duration: float, grid: Grid) -> list[Section] | None:
    """Find the sections of a track whose notes repeat one loop.

    Args:
        frames: (frames, FORM_COLUMNS), from the "form" front end.
        duration: The track's, in seconds.
        grid: Its beats. Where it has some, boundaries fall on them.

    Returns:
        Sections from 0 to `duration`, with labels of `SEVEN`. None if the notes change or the sound does not.
    """
    if not MIN_REPEATS * LOOP_LENGTHS[0] <= len(frames) <= LONGEST_TRACK or not frames[:, TIMBRE].any():
        return None
    notes = _notes(frames)
    length, match = _loop_length(notes)
    if match < MIN_MATCH:
        return None

    phases = (np.arange(len(frames)) % length / length * int(length)).astype(int)
    decibels = below_music(frames)
    is_quiet = decibels >= QUIET
    is_silence = long_silences(np.where(is_quiet, SILENT, decibels))
    timbre = _timbre(frames, phases, is_quiet, is_silence)
    edges = _boundaries(timbre, grid)
    groups = _groups([np.median(timbre[part], axis=0) for part in _parts(edges)])
    group_of_frame = np.repeat(groups, np.diff(np.rint(edges).astype(int)))
    # Two alternating loops can look like one. Then sections that sound alike differ in their notes.
    if _group_match(notes, length, np.where(is_silence, -1, group_of_frame)) < MIN_GROUP_MATCH:
        return None

    is_new = np.diff(groups, prepend=-1) != 0
    groups = groups[is_new]
    edges = edges[np.append(is_new, True)]
    parts = _parts(edges)
    is_music = np.array([is_silence[part].mean() < 0.5 for part in parts])
    if len(set(groups[is_music])) < 2:
        return None
    levels = np.array([np.median(timbre[part, :LEVEL_BANDS].mean(1)) for part in parts])
    is_sung = np.array([np.median(frames[part, VOICE]) > 0 for part in parts])
    names = iter(_names(groups[is_music], levels[is_music], is_sung[is_music]))
    times = [*(round(edge * HOP, 3) for edge in edges[:-1].tolist()), duration]
    return [
        Section(start, end, next(names) if sounds else SILENCE, letter, CONFIDENCE)
        for (start, end), sounds, letter in zip(pairwise(times), is_music, lettered(groups), strict=True)
    ]


def _notes(frames: np.ndarray) -> np.ndarray:
    """(frames, 24) unit vectors: the chroma against that of the seconds around it."""
    chroma = frames[:, CHROMA]
    chroma = np.sqrt(chroma / (chroma.mean() + 1e-6) + CHROMA_FLOOR)
    notes = chroma - neighbourhoods(chroma, TREND_SPAN).mean(2)
    return notes / (np.linalg.norm(notes, axis=1, keepdims=True) + 1e-3)


def _loop_length(notes: np.ndarray) -> tuple[float, float]:
    """The length in frames at all of whose multiples the `notes` repeat best, and their mean cosine there."""
    longest_lag = min(LONGEST_LAG, len(notes) * (MIN_REPEATS - 1) // MIN_REPEATS)
    lags = np.arange(longest_lag + 1)
    size = 2 ** (len(notes) + longest_lag).bit_length()
    power = np.square(abs(np.fft.rfft(notes.T, size))).sum(0)
    cosines = np.fft.irfft(power)[lags] / (len(notes) - lags)

    lengths = LOOP_LENGTHS[: np.searchsorted(LOOP_LENGTHS, len(notes) / MIN_REPEATS, side="right"), None]
    multiples = np.ceil(longest_lag // lengths * np.arange(1, MAX_MULTIPLES + 1) / MAX_MULTIPLES)
    matches = np.interp(multiples * lengths, lags, cosines).mean(1)
    # Every multiple of the loop repeats as well as it does, so the first high peak is taken.
    best = int(np.argmax(matches >= NEAR_BEST * matches.max()))
    while best + 1 < len(matches) and matches[best + 1] > matches[best]:
        best += 1
    return float(lengths[best, 0]), float(matches.max())


def _group_match(notes: np.ndarray, length: float, groups: np.ndarray) -> float:
    """How alike the `notes` are in the loops that lie wholly in one of the (frames,) `groups`.

    It is a low quantile of the pairs' cosines, over a high one, since vocals lower them all.
    """
    starts = np.rint(np.arange(0, len(notes) - length, length)).astype(int)
    rows = starts[:, None] + np.arange(int(length))
    rows = rows[(groups[rows] == groups[starts, None]).all(1) & (groups[starts] >= 0)]
    loops = notes[rows].reshape(len(rows), int(length) * notes.shape[1])
    is_pair = np.triu(groups[rows[:, :1]] == groups[rows[:, 0]], 1)
    if not is_pair.any():
        return 0.0
    low, high = np.quantile((loops @ loops.T)[is_pair], MATCH_QUANTILES)
    return float(low / max(high, 1e-6))


def _timbre(
    frames: np.ndarray, phases: np.ndarray, is_quiet: np.ndarray, is_silence: np.ndarray
) -> np.ndarray:
    """(frames, LEVEL_BANDS + 1) in decibels: each band against the loop's mean at that phase, and singing."""
    levels = DECIBELS * frames[:, TIMBRE][:, :LEVEL_BANDS]
    counted = (phases == np.arange(phases.max() + 1)[:, None]) & ~is_quiet
    usual = counted @ levels / counted.sum(1, keepdims=True).clip(min=1)
    singing = frames[:, VOICE, None] / 2 * VOICE_DECIBELS * LEVEL_BANDS**0.5
    timbre = np.hstack([levels - usual[phases], singing])
    # A short silence is not a section, so it takes the timbre of the frames before it.
    kept = np.flatnonzero(is_silence | ~is_quiet)
    timbre = timbre[kept.take(np.searchsorted(kept, np.arange(len(frames)), side="right") - 1, mode="clip")]
    return np.median(neighbourhoods(timbre, FILL_SPAN), axis=2)


def _boundaries(timbre: np.ndarray, grid: Grid) -> np.ndarray:
    """The frames from 0 to the end that best divide `timbre` into Gaussians: optimal partitioning.

    Each section has a variance of its own, so that a sweep or a fade need not be cut into steps.
    """
    cuts = section_cuts(grid, len(timbre), HOP)
    places = np.rint(cuts.frames).astype(int)
    sums = np.pad(timbre, ((1, 0), (0, 0))).cumsum(0, dtype=float)[places]
    squares = np.append(0, np.square(timbre).mean(1).cumsum(dtype=float))[places]
    firsts = np.searchsorted(places, places - LONGEST_SECTION)
    lasts = np.searchsorted(places, places - SHORTEST_SECTION, side="right")

    costs = np.where(places == 0, 0, np.inf)
    previous = np.zeros(len(places), int)
    for end in np.flatnonzero(lasts):
        starts = slice(firsts[end], lasts[end])
        counts = places[end] - places[starts]
        means = (sums[end] - sums[starts]) / counts[:, None]
        variances = (squares[end] - squares[starts]) / counts - np.square(means).mean(1)
        totals = costs[starts] + counts * np.log(variances + STEADY**2) / 2
        previous[end] = firsts[end] + totals.argmin()
        costs[end] = totals.min() + BOUNDARY_COST - CUT_WEIGHT * cuts.scores[end]
    path = [len(places) - 1]
    while path[-1]:
        path.append(previous[path[-1]])
    return cuts.frames[path[::-1]]


def _parts(edges: np.ndarray) -> list[slice]:
    return [slice(start, end) for start, end in pairwise(np.rint(edges).astype(int))]


def _groups(timbres: Sequence[np.ndarray]) -> np.ndarray:
    """(sections,) each one's group: that of the nearest earlier section, if it sounds alike."""
    groups = np.arange(len(timbres))
    for number in range(1, len(timbres)):
        distances = np.sqrt(np.square(timbres[:number] - timbres[number]).mean(1))
        if distances.min() < SAME_GROUP:
            groups[number] = groups[distances.argmin()]
    return groups


def _names(groups: np.ndarray, levels: np.ndarray, is_sung: np.ndarray) -> list[str]:
    """Label sections by their `levels`. The fullest recurring part is the chorus, as in the Harmonix Set."""
    is_same = groups[:, None] == groups
    levels = is_same @ levels / is_same.sum(1)
    depths = levels[np.argmax(levels + RECURRING_BONUS * (is_same.sum(1) > 1))] - levels
    names: list[str] = []
    for number, (same, depth) in enumerate(zip(is_same, depths, strict=True)):
        # A part that both opens and ends the track is its intro, even if it also serves as a break.
        is_verse = same.sum() > 1 and depth < BREAK_DEPTH and not (same[0] and same[-1])
        if depth < AS_FULL:
            names.append("chorus")
        elif is_verse or (is_sung[number] and same[1:-1].any()):
            names.append("verse")
        elif number == 0:
            names.append("intro")
        elif number == len(groups) - 1:
            names.append("outro")
        else:
            names.append("inst" if "chorus" in names else "verse")
    return names
