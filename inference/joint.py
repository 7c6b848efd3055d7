"""Boundaries, groups and labels together, from a network's outputs, priors on form, and repetition.

A first pass over labels alone proposes sections. Their embeddings are clustered into groups, and each group
pools the label posteriors of its sections. The second pass is one semi-Markov chain whose states are
(group, label) pairs, so it may move a boundary, regroup a section or rename it, each given the rest.
Last, repeats that were given mutually exclusive labels, such as verse and chorus, are given the same one.

T is the number of frames, K of labels and E of an embedding's dimensions.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from sonoform.inference.checks import check_shape
from sonoform.inference.clustering import average_linkage
from sonoform.inference.cuts import Cuts, nearest_peaks, viterbi_at_cuts
from sonoform.inference.semimarkov import Chain, markov_chain, posteriors, viterbi

LONGEST = 250  # frames with a duration score of their own; longer sections get the tail's
TAIL = -0.02  # the log score of each frame beyond those
PAIR_PSEUDOCOUNT = 0.5
LENGTH_SPREAD = 0.2  # in natural log of time, over which each counted length is spread
SHARED_LENGTHS = 3  # how many sections' worth each label borrows from the lengths of all labels
MAX_GROUPS = 26
RARE = 0.02  # a label below this share of a group's pooled posterior is not among its states


class FormSegment(NamedTuple):
    """A section, from the start of frame `start` to that of `end`. At a cut they need not be whole."""

    start: float
    end: float
    label: int
    group: int
    confidence: float  # the posterior of the label, given the boundaries


@dataclass(frozen=True)
class DecoderWeights:
    """How much each kind of evidence counts. Frames are far from independent, so each counts little."""

    labels: float = 0.13  # a frame's log posterior
    boundaries: float = 1.15  # a boundary's logit
    boundary_bias: float = 1.6  # added for every boundary
    order: float = 0.5  # the prior on which label follows which
    durations: float = 0.5  # the prior on lengths
    groups: float = 0.4  # a frame's cosine with its group's centre
    tying: float = 0.03  # at every frame, the log of the group's pooled posterior of the label
    same_group: float = 0.65  # the cosine above which two clusters merge
    same_letter: float = 0.55  # the same for the centres of the final groups
    same_name: float = 0.7  # and for sections that must not have mutually exclusive labels
    confidence_labels: float = 1.0  # for confidences: a section's mean log posterior
    confidence_order: float = 0.1  # and the prior on order


DEFAULT_WEIGHTS = DecoderWeights()


class Lattice(NamedTuple):
    """A chain with its evidence, and the (group, label) that each state stands for."""

    chain: Chain
    frames: np.ndarray  # (T, states)
    boundaries: np.ndarray  # (T,)
    groups: np.ndarray  # (states,)
    labels: np.ndarray  # (states,)


def fit_prior(forms: Iterable[Sequence[tuple[int, float]]], labels: int) -> Chain:
    """Count the order of labels and the lengths of sections.

    Args:
        forms: For each song, its sections in order, as (label, length in frames).
        labels: How many labels there are.

    Returns:
        Smoothed log probabilities, which rule nothing out.
    """
    edge = labels  # one more symbol, for a song's start and its end
    pairs = np.full((labels + 1, labels + 1), PAIR_PSEUDOCOUNT)
    lengths = np.zeros((labels, LONGEST))
    for form in forms:
        for before, after in pairwise([edge, *(label for label, _ in form), edge]):
            pairs[before, after] += 1
        for label, length in form:
            lengths[label] += _spread_length(length)
    lengths += SHARED_LENGTHS * lengths.sum(0) / max(lengths.sum(), 1) + 1 / LONGEST

    order = np.log(pairs / pairs.sum(1, keepdims=True))
    return Chain(
        initial=order[edge, :edge],
        transitions=order[:edge, :edge],
        final=order[:edge, edge],
        durations=np.log(lengths / lengths.sum(1, keepdims=True)),
        tail=np.full(labels, TAIL),
    )


def _spread_length(length: float) -> np.ndarray:
    """(LONGEST,) a log-normal around one length, because a change of tempo multiplies lengths."""
    grid = np.arange(1, LONGEST + 1)
    deviations = np.log(grid / np.clip(length, 1, LONGEST)) / LENGTH_SPREAD
    density = np.exp(-0.5 * deviations**2) / grid
    return density / density.sum()


def decode_form(
    prior: Chain,
    labels: np.ndarray,
    boundaries: np.ndarray,
    embeddings: np.ndarray,
    weights: DecoderWeights = DEFAULT_WEIGHTS,
    cuts: Cuts | None = None,
    rivals: Sequence[int] = (),
) -> list[FormSegment]:
    """Find the best sections of a song.

    Args:
        prior: From `fit_prior`.
        labels: (T, K) the log posterior of each label at each frame.
        boundaries: (T,) the logit of a section starting at each frame.
        embeddings: (T, E) unit vectors, close where the music is the same.
        weights: How much each of those counts.
        cuts: Where the second pass may put boundaries, each nearest to a frame of its own. By default, at
            any frame.
        rivals: Mutually exclusive labels. No group has two of them.

    Returns:
        Sections that cover the frames, in order.

    Raises:
        ValueError: The shapes disagree, or a score is NaN.
    """
    lattice = build_lattice(prior, labels, boundaries, embeddings, weights)
    edges, states = _best_path(lattice, cuts)
    starts = np.rint(edges[:-1]).astype(int)
    lengths = np.diff(starts, append=len(labels))

    mean_posteriors = np.add.reduceat(labels, starts) / lengths[:, None]
    confidences = _label_posteriors(prior, mean_posteriors, weights)
    groups = _merge_alike(np.repeat(lattice.groups[states], lengths), embeddings, weights.same_letter)[starts]
    names = lattice.labels[states]

    contested = np.flatnonzero(np.isin(names, rivals))
    if len(contested):
        centres = _unit(np.add.reduceat(embeddings, starts))[contested]
        pooled = np.add.reduceat(np.exp(labels), starts)[contested]
        repeats = average_linkage(centres, lengths[contested], weights.same_name, len(centres))
        names[contested] = _unify_labels(names[contested], repeats, pooled)
        groups[contested] = _split_by_name(groups[contested], names[contested], unused=groups.max() + 1)

    return [
        FormSegment(start, end, int(name), int(group), float(confidence[name]))
        for (start, end), name, group, confidence in zip(
            pairwise(edges.tolist()), names, groups, confidences, strict=True
        )
    ]


def _unify_labels(names: np.ndarray, repeats: np.ndarray, pooled: np.ndarray) -> np.ndarray:
    """Give each cluster of `repeats` the one of its `names` with the highest (sections, K) `pooled` mass."""
    settled = names.copy()
    for cluster in np.unique(repeats):
        members = repeats == cluster
        candidates = np.unique(names[members])
        settled[members] = candidates[pooled[members].sum(0)[candidates].argmax()]
    return settled


def _split_by_name(groups: np.ndarray, names: np.ndarray, unused: int) -> np.ndarray:
    """A group keeps its first name. Sections with another go to a new group, numbered from `unused` on."""
    numbers: dict[tuple[int, int], int] = {}
    for group, name in zip(groups, names, strict=True):
        if (group, name) not in numbers:
            is_taken = group in numbers.values()
            numbers[group, name] = unused + len(numbers) if is_taken else group
    return np.array([numbers[pair] for pair in zip(groups, names, strict=True)])


def _best_path(lattice: Lattice, cuts: Cuts | None) -> tuple[np.ndarray, np.ndarray]:
    """The edges of the second pass's sections, (sections + 1,) in frames, and their states."""
    if cuts is None:
        places = np.arange(len(lattice.frames) + 1)
        segments = viterbi(lattice.chain, lattice.frames, lattice.boundaries)
    else:
        places = cuts.frames
        scores = cuts.scores + nearest_peaks(lattice.boundaries, cuts.frames)
        segments = viterbi_at_cuts(lattice.chain, lattice.frames, cuts._replace(scores=scores))
    starts, ends, states = np.array(segments).T
    return places[[*starts, ends[-1]]], states


def build_lattice(
    prior: Chain, labels: np.ndarray, boundaries: np.ndarray, embeddings: np.ndarray, weights: DecoderWeights
) -> Lattice:
    """Run the first pass, and return the second's chain: a state for each group and each likely label.

    The arguments are those of `decode_form`.
    """
    check_shape("labels", labels, (None, len(prior.initial)))
    check_shape("embeddings", embeddings, (len(labels), None))
    label_scores = weights.labels * labels
    boundary_scores = weights.boundaries * boundaries + weights.boundary_bias
    first_chain = _weighted_prior(prior, np.arange(labels.shape[1]), weights)
    starts = [segment.start for segment in viterbi(first_chain, label_scores, boundary_scores)]

    lengths = np.diff(starts, append=len(labels))
    sums = np.add.reduceat(embeddings, starts)
    clusters = average_linkage(sums / lengths[:, None], lengths, weights.same_group, MAX_GROUPS)
    membership = _membership(clusters)
    centres = _unit(membership @ sums)
    pooled = membership @ np.add.reduceat(np.exp(labels), starts)  # (groups, K)
    pooled /= pooled.sum(1, keepdims=True)

    least = np.minimum(RARE, pooled.max(1, keepdims=True))  # a group always keeps its best label
    state_groups, state_labels = np.nonzero(pooled >= least)
    cosines = embeddings @ centres.T
    scores = label_scores[:, state_labels] + weights.groups * cosines[:, state_groups]
    scores += weights.tying * np.log(pooled[state_groups, state_labels])
    chain = _weighted_prior(prior, state_labels, weights)
    return Lattice(chain, scores, boundary_scores, state_groups, state_labels)


def _weighted_prior(prior: Chain, labels: np.ndarray, weights: DecoderWeights) -> Chain:
    """The weighted prior, for states that have these labels."""
    return Chain(
        initial=weights.order * prior.initial[labels],
        transitions=weights.order * prior.transitions[np.ix_(labels, labels)],
        final=weights.order * prior.final[labels],
        durations=weights.durations * prior.durations[labels],
        tail=weights.durations * prior.tail[labels],
    )


def _label_posteriors(prior: Chain, mean_posteriors: np.ndarray, weights: DecoderWeights) -> np.ndarray:
    """(sections, K): each label's posterior given the boundaries, from each section's mean log posterior.

    A section counts as one observation. Counting its frames would make every answer look certain.
    """
    order = weights.confidence_order
    chain = markov_chain(order * prior.initial, order * prior.transitions, order * prior.final)
    return posteriors(chain, weights.confidence_labels * mean_posteriors)


def _merge_alike(groups: np.ndarray, embeddings: np.ndarray, threshold: float) -> np.ndarray:
    """Each frame's group, once similar ones are joined. Decoding uses finer groups than people do."""
    _, groups, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    centres = _unit(_membership(groups) @ embeddings)
    return average_linkage(centres, sizes, threshold, MAX_GROUPS)[groups]


def _membership(groups: np.ndarray) -> np.ndarray:
    """(groups, items) of 0 and 1: multiplying by it sums the items of each group."""
    return (groups == np.arange(groups.max() + 1)[:, None]).astype(float)


def _unit(rows: np.ndarray) -> np.ndarray:
    return rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-9)
