"""The hierarchical hidden semi-Markov model of song form (Shibata et al. 2019), fitted to one song.

Sections follow a semi-Markov chain (`section_chain`), and the chords inside each a left-to-right chain
(`chord_chain`). Given a network's label posteriors, it is the hybrid of Shibata et al. 2020.
See docs/hhsmm.md.
"""

from dataclasses import dataclass, replace

import numpy as np

from sonoform.inference.checks import as_counts, as_finite
from sonoform.inference.hhsmm.initialization import TIMBRE_SHARES, Repetition
from sonoform.inference.hhsmm.sampler import LabelEvidence, Sampler, State
from sonoform.inference.semimarkov import Segment

MAX_FEATURES = 64  # a Wishart needs more degrees of freedom than dimensions

# The default prior on a section's beats: peaks, over a log-normal curve that favours whole and half bars.
PEAKS = {8: 0.05, 16: 0.3, 24: 0.05, 32: 0.5, 36: 0.05}
PEAK_SHARE = 0.75
MEDIAN_LENGTH = 20
WHOLE_BAR_BONUS = 4
HALF_BAR_BONUS = 1.5
DEFAULT_PRIOR_SECTIONS = 10  # how many counted sections it is worth


@dataclass(frozen=True)
class HHSMMSettings:
    """The model's sizes and how it is fitted. With one chord state there is no lower chain."""

    classes: int = 12
    chord_states: int = 16
    longest: int = 40  # beats in a section
    sweeps: int = 15  # of Gibbs sampling
    rounds: int = 3  # of Viterbi training
    restarts: int = 4  # starting points that are tried; the one with the highest evidence is trained
    start_from_repetition: bool = True
    chroma: bool = True  # False leaves only the MFCCs

    def __post_init__(self) -> None:
        sizes = (self.classes, self.chord_states, self.longest, self.restarts)
        if min(sizes) < 1 or min(self.sweeps, self.rounds) < 0:
            raise ValueError(f"sizes and restarts must be positive, sweeps and rounds not negative: {self}")


DEFAULT_SETTINGS = HHSMMSettings()
PAPER_SETTINGS = HHSMMSettings(restarts=1, start_from_repetition=False)


@dataclass(frozen=True)
class HHSMMFit:
    """Sections that cover the beats. Clusters are numbered as they appear; in the hybrid they are labels."""

    segments: tuple[Segment, ...]
    confidences: tuple[float, ...]  # how often the sampler gave a segment's beats its cluster


def fit_hhsmm(
    chroma: np.ndarray,
    mfcc: np.ndarray,
    seed: int = 0,
    *,
    settings: HHSMMSettings = DEFAULT_SETTINGS,
    duration_counts: np.ndarray | None = None,
    labels: LabelEvidence | None = None,
) -> HHSMMFit:
    """Cut a song into sections and group them. Most of the work releases the GIL.

    Args:
        chroma: (beats, 12), or any other 1 to 64 features that follow the chords.
        mfcc: (beats, 12), or any other 1 to 64 features that stay the same through a section.
        seed: The same seed gives the same result.
        settings: The model's sizes and how it is fitted.
        duration_counts: At index d, how many sections of other songs last d + 1 beats.
        labels: Makes the model the hybrid. Its labels replace `settings.classes`.

    Returns:
        The sections, in beats. With no beats there are none.

    Raises:
        ValueError: An array has the wrong shape, NaN or infinity, or a count is negative.
    """
    chroma = as_finite("chroma", chroma, (None, None))
    mfcc = as_finite("mfcc", mfcc, (len(chroma), None))
    if not all(0 < features.shape[1] <= MAX_FEATURES for features in (chroma, mfcc)):
        raise ValueError(f"need (beats, 1 to {MAX_FEATURES}) features, not {chroma.shape} and {mfcc.shape}")
    if not len(chroma):
        return HHSMMFit((), ())
    if not settings.chroma:
        chroma = chroma[:, :0]
        settings = replace(settings, chord_states=1)

    rng = np.random.Generator(np.random.SFC64(seed))  # the fastest at normal numbers
    lengths = _duration_prior(settings.longest, duration_counts)
    sampler = Sampler(chroma, mfcc, settings.classes, settings.chord_states, lengths, labels)
    state = _best_start(sampler, chroma, mfcc, settings, rng)

    samples = []
    for _ in range(settings.sweeps):
        state = sampler.step(state, rng)
        samples.append(state.classes)
    for _ in range(settings.rounds + 1):  # the last one decodes, with the trained parameters
        before = state
        state = sampler.step(before, None)
        if np.array_equal(state.sections, before.sections) and np.array_equal(state.chords, before.chords):
            break

    segments = [Segment(*row) for row in state.sections.tolist()]
    if labels is None:
        order = list(dict.fromkeys(segment.cluster for segment in segments))
        segments = [segment._replace(cluster=order.index(segment.cluster)) for segment in segments]
    return HHSMMFit(tuple(segments), _confidences(state, samples))


def _best_start(
    sampler: Sampler, chroma: np.ndarray, mfcc: np.ndarray, settings: HHSMMSettings, rng: np.random.Generator
) -> State:
    """The first guess with the highest evidence, of `settings.restarts`."""
    if settings.start_from_repetition:
        shares = TIMBRE_SHARES[: settings.restarts] if settings.chroma else (1.0,)
        views = [Repetition(chroma, mfcc, share) for share in shares]
        starts = [sampler.start(views[n % len(views)], rng) for n in range(settings.restarts)]
    else:
        starts = [sampler.start(None, rng) for _ in range(settings.restarts)]
    if len(starts) == 1:
        return starts[0]
    return max(starts, key=sampler.log_evidence)


def _confidences(result: State, samples: list[np.ndarray]) -> tuple[float, ...]:
    """For each section, how often the sweeps gave its beats its class. The result counts as one more."""
    burn_in = len(samples) // 3
    votes = np.array([*samples[burn_in:], result.classes])
    agreement = np.mean(votes == result.classes, axis=0)
    return tuple(float(agreement[start:end].mean()) for start, end, _ in result.sections)


def _duration_prior(longest: int, counts: np.ndarray | None) -> np.ndarray:
    """Probabilities of 1 to `longest` beats. Any `counts` take over, but no length is ever ruled out."""
    beats = np.arange(1, longest + 1)
    broad = np.exp(-0.5 * np.log(beats / MEDIAN_LENGTH) ** 2) / beats
    broad[beats % 4 == 0] *= WHOLE_BAR_BONUS
    broad[beats % 4 == 2] *= HALF_BAR_BONUS
    peaks = np.array([PEAKS.get(length, 0.0) for length in range(1, longest + 1)])
    weights = DEFAULT_PRIOR_SECTIONS * ((1 - PEAK_SHARE) * broad / broad.sum() + PEAK_SHARE * peaks)
    if counts is not None:
        counts = as_counts("duration_counts", counts, (None,))[:longest]
        weights[: len(counts)] += counts
    return weights / weights.sum()
