"""The hierarchical hidden semi-Markov model of song form (Shibata et al. 2019), fitted to one song.

Sections follow a semi-Markov chain (`forms`), the chords inside each a left-to-right chain (`chords`).
Given a network's opinion of named classes, it is the hybrid of Shibata et al. 2020. See docs/hhsmm.md.
"""

from dataclasses import dataclass, replace
from itertools import cycle, islice
from typing import NamedTuple

import numpy as np

from sonoform.inference import semimarkov
from sonoform.inference.hhsmm import chord_chain, section_chain
from sonoform.inference.hhsmm.gaussians import Gaussians
from sonoform.inference.hhsmm.init import TIMBRE_SHARES, Repetition, random_sections
from sonoform.inference.semimarkov import Chain, Segment

# The papers' priors: Dirichlet concentrations, and (beta0, nu0) of the Gaussian-Wisharts.
INITIAL_PRIOR, TRANSITION_PRIOR, FINAL_PRIOR, CHORD_PRIOR, DURATION_PRIOR = 0.1, 1.0, 0.1, 1.0, 50.0
CHROMA_PRIOR, MFCC_PRIOR = (8.0, 96.0), (4.0, 80.0)
DURATION_POWER, NETWORK_POWER = 4.0, 0.5
MOST_FEATURES = 64  # a Wishart needs more degrees of freedom than dimensions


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
        if (
            min(
                self.classes, self.chord_states, self.longest, self.restarts, self.sweeps + 1, self.rounds + 1
            )
            < 1
        ):
            raise ValueError(f"sizes and restarts must be positive, sweeps and rounds not negative: {self}")


DEFAULT_SETTINGS = HHSMMSettings()
PAPER_SETTINGS = HHSMMSettings(restarts=1, start_from_repetition=False)


@dataclass(frozen=True)
class LabelEvidence:
    """What names the classes in the hybrid: a network's output, and counts from the training songs."""

    scores: np.ndarray  # (beats, K) log p(z | x) - log p(z)
    initial: np.ndarray  # (K,) songs that begin with each label
    transitions: np.ndarray  # (K, K) from, to
    final: np.ndarray  # (K,) songs that end with each label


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
    """Cut a song into sections and group them, from (beats, 12) chroma and MFCCs. It releases the GIL.

    `duration_counts[d]` is how many sections of other songs last d + 1 beats. With `labels`, their K classes
    replace `settings.classes`. Raises ValueError for arrays of the wrong shape, NaN or infinity.
    """
    chroma, mfcc = _checked("chroma", chroma, None, None), _checked("mfcc", mfcc, len(chroma), None)
    if not all(0 < features.shape[1] <= MOST_FEATURES for features in (chroma, mfcc)):
        raise ValueError(f"need (beats, 1 to {MOST_FEATURES}) features, not {chroma.shape} and {mfcc.shape}")
    if not len(chroma):
        return HHSMMFit((), ())
    if not settings.chroma:
        chroma, settings = chroma[:, :0], replace(settings, chord_states=1)
    rng = np.random.Generator(np.random.SFC64(seed))  # the fastest at normal numbers
    model = Model(chroma, mfcc, settings, duration_prior(settings.longest, duration_counts), labels)
    shares = TIMBRE_SHARES[: settings.restarts] if settings.chroma else (1.0,)
    views = [Repetition(chroma, mfcc, share) if settings.start_from_repetition else None for share in shares]
    starts = [model.start(view, rng) for view in islice(cycle(views), settings.restarts)]
    state = max(starts, key=model.log_evidence) if len(starts) > 1 else starts[0]

    history = []
    for _ in range(settings.sweeps):
        state = model.step(state, rng)
        history.append(state.classes)
    for _ in range(settings.rounds + 1):  # the last one decodes, with the trained parameters
        state, before = model.step(state, None), state
        if all(map(np.array_equal, state, before)):
            break
    segments = [Segment(*row) for row in state.sections.tolist()]

    # The first third of the sweeps is burn-in, and the result itself counts as one sample.
    agreement = np.mean(np.array([*history[len(history) // 3 :], state.classes]) == state.classes, axis=0)
    if labels is None:
        order = list(dict.fromkeys(segment.cluster for segment in segments))
        segments = [segment._replace(cluster=order.index(segment.cluster)) for segment in segments]
    return HHSMMFit(tuple(segments), tuple(float(agreement[start:end].mean()) for start, end, _ in segments))


def duration_prior(longest: int, counts: np.ndarray | None = None) -> np.ndarray:
    """Probabilities of 1 to `longest` beats: a broad curve that likes whole bars, with peaks at 16 and 32.

    Any `counts` take over, with the curve worth ten sections, so that no length is ever ruled out.
    """
    beats = np.arange(1, longest + 1)
    broad = (
        np.exp(-0.5 * np.log(beats / 20) ** 2)
        / beats
        * np.select([beats % 4 == 0, beats % 2 == 0], [4, 1.5], 1)
    )
    peaks = np.select([beats == 32, beats == 16, np.isin(beats, (8, 24, 36))], [0.5, 0.3, 0.05])
    weights = 10 * (0.25 * broad / broad.sum() + 0.75 * peaks)
    if counts is not None:
        weights[: len(counts)] += _counts("duration_counts", counts, None)[:longest]
    return weights / weights.sum()


class State(NamedTuple):
    """The hidden variables."""

    sections: np.ndarray  # rows of (start, end, class)
    chords: np.ndarray  # (beats,) state of the lower chain

    @property
    def classes(self) -> np.ndarray:
        return _per_beat(self.sections)


class Model:
    """One song and the priors. With an `rng` a method samples; without, it takes means and best paths."""

    def __init__(
        self,
        chroma: np.ndarray,
        mfcc: np.ndarray,
        settings: HHSMMSettings,
        lengths: np.ndarray,
        labels: LabelEvidence | None,
    ) -> None:
        self.count, self.states, self.lengths = len(chroma), settings.chord_states, lengths
        self.named = labels is not None
        self.size = size = settings.classes if labels is None else len(labels.initial)
        if labels is None:
            labels = LabelEvidence(
                np.zeros((self.count, size)), np.zeros(size), np.zeros((size, size)), np.zeros(size)
            )
        self.network = _checked("labels.scores", labels.scores, self.count, size)
        self.initial = INITIAL_PRIOR + _counts("labels.initial", labels.initial, size)
        self.transitions = TRANSITION_PRIOR + _counts("labels.transitions", labels.transitions, size, size)
        self.final = FINAL_PRIOR + _counts("labels.final", labels.final, size)
        self.chroma = Gaussians(chroma, size * self.states, *CHROMA_PRIOR)
        self.mfcc = Gaussians(mfcc, size, *MFCC_PRIOR)

    def start(self, repetition: Repetition | None, rng: np.random.Generator) -> State:
        """First sections, whose chord states are spread evenly over 32 beats."""
        if self.named:
            chain = self._chain(np.empty((0, 3), int), None, duration_power=1)
            boundaries = repetition.boundaries(rng) if repetition else None
            sections = np.array(semimarkov.viterbi(chain, NETWORK_POWER * self.network, boundaries))
        elif repetition:
            sections = repetition.sections(self.lengths, self.size, rng)
        else:
            sections = random_sections(self.count, len(self.lengths), self.size, rng)
        age = np.arange(self.count) - _per_beat(sections, column=0)
        return State(sections, np.minimum(age * min(self.states, 32) // 32, self.states - 1))

    def step(self, state: State, rng: np.random.Generator | None) -> State:
        """A Gibbs sweep, or a round of Viterbi training: parameters, then sections, then chords."""
        upper, lower = self.chains(state, rng)
        sections = section_chain.choose_sections(upper, lower, rng)
        return State(sections, chord_chain.choose_states(lower, sections, rng))

    def log_evidence(self, state: State) -> float:
        """How well the parameters that `state` suggests explain the song, up to a constant."""
        return section_chain.log_evidence(*self.chains(state, None))

    def chains(self, state: State, rng: np.random.Generator | None) -> tuple[Chain, chord_chain.Chords]:
        """The upper and the lower chain, with parameters from their posterior given `state`."""
        classes = state.classes
        owners = classes * self.states + state.chords
        moves = np.delete(2 * owners + np.diff(state.chords, append=0), state.sections[:, 1] - 1)
        advance = _dirichlet(np.full((self.size, self.states, 2), CHORD_PRIOR), moves, rng)[..., 1].copy()
        advance[:, -1] = 0
        emissions = self.chroma.log_densities(owners, rng).reshape(self.count, self.size, self.states)
        frames = self.mfcc.log_densities(classes, rng) + NETWORK_POWER * self.network
        return self._chain(state.sections, rng, DURATION_POWER), chord_chain.prepare(
            emissions, advance, frames
        )

    def _chain(self, sections: np.ndarray, rng: np.random.Generator | None, duration_power: float) -> Chain:
        start, end, k = sections.T
        with np.errstate(divide="ignore"):  # a rare length's probability may be drawn as 0
            durations = np.log(_dirichlet(DURATION_PRIOR * self.lengths, end - start - 1, rng))
            return Chain(
                initial=np.log(_dirichlet(self.initial, k[:1], rng)),
                transitions=np.log(_dirichlet(self.transitions, k[:-1] * self.size + k[1:], rng)),
                final=np.log(_dirichlet(self.final, k[-1:], rng)) if self.named else np.zeros(self.size),
                durations=np.tile(duration_power * durations, (self.size, 1)),
                tail=np.full(self.size, -np.inf),
            )


def _dirichlet(prior: np.ndarray, seen: np.ndarray, rng: np.random.Generator | None) -> np.ndarray:
    """A draw from the posterior along the last axis, or its mean. `seen` holds flat indices into `prior`."""
    posterior = prior + np.bincount(seen, minlength=prior.size).reshape(prior.shape)
    weights = rng.standard_gamma(posterior) if rng else posterior
    return weights / weights.sum(-1, keepdims=True)


def _per_beat(sections: np.ndarray, column: int = 2) -> np.ndarray:
    return np.repeat(sections[:, column], sections[:, 1] - sections[:, 0])


def _checked(name: str, values: np.ndarray, *shape: int | None) -> np.ndarray:
    """`values` as finite floats of the given shape, in which None is any length."""
    array = np.asarray(values, float)
    if array.ndim != len(shape) or any(n not in (m, None) for m, n in zip(array.shape, shape, strict=True)):
        raise ValueError(f"{name} has shape {array.shape}, not {str(shape).replace('None', 'any')}")
    if not np.isfinite(array).all():
        raise ValueError(f"{name} holds {array[~np.isfinite(array)][0]}")
    return array


def _counts(name: str, values: np.ndarray, *shape: int | None) -> np.ndarray:
    array = _checked(name, values, *shape)
    if (array < 0).any():
        raise ValueError(f"{name} holds {array.min()}, which is not a count")
    return array
