"""Following the pulse: Viterbi decoding of runs of beats, whose tempo may drift or jump.

Tempo scores have a row for every `TEMPO_HOP` frames, and a column for each of `INTERVALS`.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from sonoform.inference.beat_decoder import Pulse, decode_beats, tempo_changes
from sonoform.sections.beats.network import FRAME_RATE, TEMPI, TEMPO_HOP
from sonoform.sections.features.frames import sigmoid

INTERVALS = np.arange(13, 58)  # frames from one beat to the next: 231 to 53 beats a minute
RATES = 60 * FRAME_RATE / INTERVALS  # beats a minute
HINT_RANGE = 1.3  # the factor by which the tempo may differ from a hint, short of three against two
HINT_REACH = 1.44  # the same with a penalty, so that every tempo has an allowed metrical level
FAR_FROM_HINT = -1.0  # that penalty, for each second
TEMPO_REACH = 120  # seconds on either side, over which the tempo is pooled
LEVEL_REACH = 300  # the same for the metrical level, so that a whole song has one
SAME_LEVEL = 0.15  # octaves of tempo within which two passages are counted alike
PEAK_REACH = 2  # frames around a beat, whose activations place it between two frames
PULSE_REACH = 60  # seconds on either side of a passage, which tell whether it is amid music
SURE_OF_PULSE = 0.01  # the most probability that "no pulse" then has
AMID_MUSIC = 0.3  # the share of that time with a sure pulse, from which a passage counts as part of a piece
TINY = 1e-4


@dataclass(frozen=True)
class PulseWeights:
    """How much each kind of evidence counts."""

    beat_bias: float = 1.8  # added to a beat's logit: about the log odds against any one frame being a beat
    beat_floor: float = -3.3  # the lowest that the logit counts as, so that a run can cross a rest
    stiffness: float = 80.0  # see `tempo_changes`
    jump: float = 25.0
    start: float = 35.0  # the cost of each run of beats
    tempo: float = 1.2  # each second's log probability of the tempo
    whole_song: float = 0.95  # the share of that probability that is the mean over the minutes around
    evenness: float = 3.0  # see `octave_errors`
    lean: float = 0.8
    pulse: float = 1.0  # each second's log odds of there being a pulse
    pulse_bias: float = -1.5  # added to those odds, which are about even in steady noise
    inertia: float = 3.5  # added to those odds amid music with a pulse, which tends to go on
    least_activation: float = 0.38  # a run whose beats are fainter than this on average is dropped
    end_doubt: float = 0.1  # the probability of "no pulse" from which a run's end beats must be clear
    clear_beat: float = 0.42  # the activation that they then need


DEFAULT_WEIGHTS = PulseWeights()


def follow_pulse(
    logits: np.ndarray, tempi: np.ndarray, bpm: float | None, weights: PulseWeights = DEFAULT_WEIGHTS
) -> list[np.ndarray]:
    """Decode the frame network's output into runs of beats, between which there is no pulse.

    Args:
        logits: (frames,) of a beat.
        tempi: (ceil(frames / TEMPO_HOP), len(TEMPI) + 1) probabilities. The last is of "no pulse".
        bpm: The approximate tempo, if known.
        weights: The decoder's.

    Returns:
        The seconds of each run's beats.
    """
    activations = sigmoid(logits)
    pulse = Pulse(
        beats=np.logaddexp(logits, weights.beat_floor) + weights.beat_bias,
        intervals=_interval_scores(activations, tempi, weights, bpm),
        changes=tempo_changes(INTERVALS, weights.stiffness, weights.jump),
        start=-weights.start,
        shortest=INTERVALS[0],
        hop=TEMPO_HOP,
    )
    runs = []
    for run in decode_beats(pulse):
        if _mean_activation(activations[run]) >= weights.least_activation:
            frames = _trimmed(run, activations[run], tempi[run // TEMPO_HOP, -1], weights)
            runs.append(_peak_times(frames, activations))
    return runs


def hinted_scores(bpm: float) -> np.ndarray:
    """Return (len(INTERVALS),) log scores that allow only the tempi near `bpm` beats a minute."""
    factors = np.maximum(RATES / bpm, bpm / RATES)
    return np.select([factors < HINT_RANGE, factors < HINT_REACH], [0.0, FAR_FROM_HINT], -np.inf)


def tempo_scores(tempi: np.ndarray, whole_song: float) -> np.ndarray:
    """Score each interval against the likeliest.

    Args:
        tempi: (rows, len(TEMPI)) the network's probabilities.
        whole_song: The share of each row's that is replaced by the mean over the minutes around it.

    Returns:
        (rows, len(INTERVALS)) log scores.
    """
    around = running_mean(tempi, TEMPO_REACH)
    probabilities = whole_song * _shares(around) + (1 - whole_song) * _shares(tempi)
    interpolation = np.array([np.interp(np.log(RATES), np.log(TEMPI), row) for row in np.eye(len(TEMPI))])
    scores = np.log(probabilities @ interpolation + TINY)
    return scores - scores.max(1, keepdims=True)


def octave_errors(tempi: np.ndarray, activations: np.ndarray, evenness: float, lean: float) -> np.ndarray:
    """Compare each tempo with its half and its double, and rule out the less likely ones.

    The decoder's score grows with every beat, so faint offbeats would bias it towards double time. It would
    also choose a different metrical level for each passage.

    Args:
        tempi: (rows, len(TEMPI)) the network's probabilities.
        activations: (frames,) the probability of a beat.
        evenness: The weight of the activations' log autocorrelation. It is as high at a tempo as at its half
            only if every other beat is no fainter.
        lean: Log odds in favour of the faster of two levels.

    Returns:
        (rows, len(INTERVALS)) whether each interval is ruled out.
    """
    probabilities = running_mean(tempi, LEVEL_REACH) @ _same_level(TEMPI, RATES)
    correlations = running_mean(_autocorrelation(activations), LEVEL_REACH)
    peaks = np.column_stack([correlations[:, near].max(1) for near in _same_level(RATES, RATES)])
    support = np.log(probabilities + TINY) + evenness * np.log(peaks + TINY)

    is_wrong = np.zeros(support.shape, bool)
    for fast, slow in np.argwhere(INTERVALS[:, None] == INTERVALS // 2):
        fast_wins = support[:, fast] + lean >= support[:, slow]
        is_wrong[:, slow] |= fast_wins
        is_wrong[:, fast] |= ~fast_wins
    return is_wrong


def running_mean(rows: np.ndarray, seconds: int) -> np.ndarray:
    """Return the mean of the (rows, columns) `rows` within so many `seconds` of each."""
    reach = seconds * FRAME_RATE // TEMPO_HOP
    totals = np.cumsum(np.pad(rows, ((1, 0), (0, 0))), axis=0, dtype=float)
    starts = np.maximum(np.arange(len(rows)) - reach, 0)
    ends = np.minimum(np.arange(len(rows)) + reach + 1, len(rows))
    return (totals[ends] - totals[starts]) / (ends - starts)[:, None]


def _shares(rows: np.ndarray) -> np.ndarray:
    return rows / (rows.sum(1, keepdims=True) + 1e-12)


def _same_level(rates: np.ndarray, others: np.ndarray) -> np.ndarray:
    """(rates, others) whether two tempi are about the same."""
    return abs(np.log2(rates[:, None] / others)) < SAME_LEVEL


def _autocorrelation(activations: np.ndarray) -> np.ndarray:
    """(rows, len(INTERVALS)): the sum of each activation in a row times the one an interval later."""
    frames = math.ceil(len(activations) / TEMPO_HOP) * TEMPO_HOP
    padded = np.pad(activations, (0, frames - len(activations) + INTERVALS[-1]))
    later = sliding_window_view(padded[INTERVALS[0] :], len(INTERVALS))
    return (padded[:frames, None] * later).reshape(-1, TEMPO_HOP, len(INTERVALS)).sum(1)


def _interval_scores(
    activations: np.ndarray, classes: np.ndarray, weights: PulseWeights, bpm: float | None
) -> np.ndarray:
    """(rows of tempi, len(INTERVALS)): the log score of each interval, against there being no pulse."""
    tempi = classes[:, :-1]
    no_pulse = classes[:, -1:]
    pulse_odds = np.log((1 - no_pulse + TINY) / (no_pulse + TINY)) + weights.pulse_bias
    share_around = running_mean(no_pulse < SURE_OF_PULSE, PULSE_REACH)
    pulse_odds += weights.inertia * np.minimum(share_around / AMID_MUSIC, 1)
    if bpm:
        scores = hinted_scores(bpm)
    else:
        scores = weights.tempo * tempo_scores(tempi, weights.whole_song)
        scores[octave_errors(tempi, activations, weights.evenness, weights.lean)] = -np.inf
    return (scores + weights.pulse * pulse_odds) * INTERVALS / FRAME_RATE


def _mean_activation(activations: np.ndarray) -> float:
    """The mean activation of every other beat of a run, so that a hint of double time does not halve it."""
    return max(activations[::2].mean(), activations[1::2].mean())


def _trimmed(
    run: np.ndarray, activations: np.ndarray, no_pulse: np.ndarray, weights: PulseWeights
) -> np.ndarray:
    """Trim the beats at either end of a run that lie outside the music. Each array is (beats,)."""
    # The median keeps at least half of a run whose pulse is in doubt throughout.
    sure = np.flatnonzero(no_pulse <= max(weights.end_doubt, np.quantile(no_pulse, 0.5, method="higher")))
    first = sure[0]
    last = sure[-1]
    # The network is sure of a pulse only after a few beats, so clear ones next to those stay.
    while first > 0 and activations[first - 1] >= weights.clear_beat:
        first -= 1
    while last + 1 < len(run) and activations[last + 1] >= weights.clear_beat:
        last += 1
    return run[first : last + 1]


def _peak_times(frames: np.ndarray, activations: np.ndarray) -> np.ndarray:
    """The seconds of beats, each at the centre of the activation around its frame."""
    around = (frames[:, None] + np.arange(-PEAK_REACH, PEAK_REACH + 1)).clip(0, len(activations) - 1)
    masses = activations[around] + TINY
    return (masses * around).sum(1) / masses.sum(1) / FRAME_RATE
