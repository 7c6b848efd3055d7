"""Decoding frame probabilities into timed sound events, several of which may overlap.

Thresholding each class alone flickers between classes that sound alike, and names one sound twice. So sounds
are decoded in layers. A layer is the Viterbi path through "nothing" and the classes, in which a change is
cheap only where the network predicts an onset or an offset. The next layer does the same with the remaining
classes, wherever one more sound is active. A path names a sound from all of its frames at once, and a
background stays one event under whatever happens in front of it.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from sonoform.captions import RATE
from sonoform.captions.network import MAX_POLYPHONY
from sonoform.captions.ontology import ancestors, subtree

NOTHING = -1
TINY = 1e-4  # probabilities are kept this far from 0 and 1
DEFAULT_CHANGE = 0.1  # the probability of an onset or offset at any frame, if the network predicts none
LOGIT_CLIP = 4.0  # the highest log odds that one frame gives for a sound being there
TAKEN = -1e3  # the score of a class that an earlier layer has in that frame
BACKGROUND_REACH = 40  # frames on either side from which a masked background is inferred
BACKGROUND_DISCOUNT = 2.5  # a class counts as a further sound beyond this many times its background level
MIN_KEPT = 0.05  # of a class's probability, after that discount or after losing its child's
MIN_DECODED = 0.01  # with a class tree, the probability that a class must reach somewhere to be decoded
RUNNERS_UP = 3  # other classes that a candidate lists
MIN_RUNNER_UP = 0.01  # the probability that each must have


class FrameProbabilities(NamedTuple):
    """A network's predictions for T frames."""

    labels: np.ndarray  # (T, K) each class is active
    counts: np.ndarray  # (T, MAX_POLYPHONY) at least 1, 2, ... sounds are active
    changes: np.ndarray  # (T, 2) an onset; an offset
    embeddings: np.ndarray = np.zeros((0, 0), np.float32)  # (T, D), or empty. The decoder does not read them

    @classmethod
    def from_labels(cls, labels: np.ndarray) -> "FrameProbabilities":
        """For a network that gives only (T, K) `labels`: n sounds are as likely as the n-th best class."""
        return cls(labels, _largest(labels), np.full((len(labels), 2), DEFAULT_CHANGE, np.float32))

    def cut(self, start: int, end: int | None = None) -> "FrameProbabilities":
        """Frames `start` to `end - 1`."""
        return FrameProbabilities(*(part[start:end] for part in self))


def _largest(values: np.ndarray) -> np.ndarray:
    """The `MAX_POLYPHONY` largest in each row of `values`, in falling order. Short rows are filled with 0."""
    return -np.sort(-np.pad(values, ((0, 0), (0, MAX_POLYPHONY))), axis=1)[:, :MAX_POLYPHONY]


class ClassTree:
    """Which classes are kinds of which. A class's probability includes those of its descendants.

    Args:
        labels: The classes, in the order of the network's outputs.
        parents: The parent of each class that has one.
        groups: Parents whose children are separate sources, as a dog and a bird are. The children of any
            other parent, such as rain and a stream, are rival names for one source.

    Attributes:
        parents: (K,) each class's parent, or `NOTHING`.
        roots: (K,) each class's broadest ancestor, or itself.
        lineage: (K, K) whether two classes are the same, or one is an ancestor of the other.
        same_source: (K, K) whether two classes could describe one source.
    """

    def __init__(self, labels: Sequence[str], parents: Mapping[str, str], groups: Collection[str]) -> None:
        self._labels, self._parent_names, self._groups = labels, parents, groups
        index_of = {label: index for index, label in enumerate(labels)}
        self.parents = np.array([index_of.get(parents.get(label, ""), NOTHING) for label in labels])
        is_under = np.eye(len(labels), dtype=bool)
        sources = np.arange(len(labels))
        self.roots = np.arange(len(labels))
        for index, label in enumerate(labels):
            above = [index_of[each] for each in ancestors(label, parents)]
            is_under[index, above] = True
            self.roots[index] = above[-1] if above else index
            sources[index] = next((x for x in reversed(above) if labels[x] not in groups), index)
        self.lineage = is_under | is_under.T
        self.same_source = self.lineage | (sources[:, None] == sources)
        self._children = _ColumnGroups(self.parents)
        self._sources = _ColumnGroups(sources)

    def restricted_to(self, classes: np.ndarray) -> "ClassTree":
        """The tree of only some `classes`, which are given by their indices."""
        labels = [self._labels[index] for index in classes]
        return ClassTree(labels, subtree(labels, self._parent_names), self._groups)

    def exclusive(self, probabilities: np.ndarray, child_weight: float) -> np.ndarray:
        """Take from each class's (T, K) `probabilities` its likeliest child's, times `child_weight`."""
        children = np.zeros_like(probabilities)
        children[:, self._children.keys] = self._children.maxima(probabilities)
        return np.maximum(probabilities - child_weight * children, MIN_KEPT * probabilities)

    def by_source(self, probabilities: np.ndarray) -> np.ndarray:
        """Map (T, K) `probabilities` to (T, sources): the highest among each source's classes."""
        return self._sources.maxima(probabilities)


class _ColumnGroups:
    """Groups columns by their (K,) `keys`, leaving out those whose key is `NOTHING`."""

    def __init__(self, keys: np.ndarray) -> None:
        order = np.argsort(keys, kind="stable")
        self._order = order[keys[order] != NOTHING]
        self.keys, self._starts = np.unique(keys[self._order], return_index=True)

    def maxima(self, values: np.ndarray) -> np.ndarray:
        return np.maximum.reduceat(values.T[self._order], self._starts).T


@dataclass(frozen=True)
class Decoding:
    """The decoder's settings. Costs are in nats.

    Attributes:
        name_weight: Of each frame's class probabilities. It is small, as frames are far from independent.
        certainty_weight: Added to that, times the frame's highest probability. It lets a brief, clear sound
            interrupt a background that it masks.
        count_weight: Of each frame's probability of the number of sounds.
        start_cost: Of starting a sound, beside the negative log probability of an onset there.
        change_weight: Of that log probability.
        thresholds: For each layer, the probability of one more sound above which it is decoded.
        longest_pause: Seconds of nothing over which two like sounds are one event.
        source_threshold: With a `ClassTree`, the class probability from which a source is decoded even
            where the network counts fewer sounds.
        count_evidence: With a tree, the weight of the network's log odds against that further source.
        child_weight: With a tree, a parent is named if it has 1 + this times its best child's probability.
        parent_threshold: With a tree, the probability under which a class gives way to its parent.
        rival_weight: With a tree, the factor on other names for a source that an earlier layer has named.
    """

    name_weight: float = 0.05
    certainty_weight: float = 0.0
    count_weight: float = 2.0
    start_cost: float = 1.5
    change_weight: float = 1.0
    thresholds: tuple[float, ...] = (0.35, 0.45, 0.8)
    longest_pause: float = 2.0
    source_threshold: float = 0.5
    count_evidence: float = 0.0
    child_weight: float = 1.5
    parent_threshold: float = 0.2
    rival_weight: float = 0.3


@dataclass(frozen=True)
class Candidate:
    """A decoded sound in frames `start` to `end - 1`, with the features that its confidence is fitted on."""

    start: int
    end: int
    label: int
    logit: float  # the mean logit of its class
    rival: float  # the same for all the classes that are not decoded at the time, taken together
    onset: float  # the probability of an onset at its start
    direction: float | None = None
    hertz: float = RATE / 2  # the root mean square of its frequencies, once its samples have been seen
    overlap: float = 0.0  # its highest intersection over union with another candidate
    runners_up: tuple[tuple[int, float], ...] = field(default=(), compare=False)  # classes and probabilities

    @property
    def frames(self) -> int:
        """Its length in frames."""
        return self.end - self.start

    def joined(self, later: "Candidate") -> "Candidate":
        """This sound and a `later` part of it as one."""
        share = later.frames / (self.frames + later.frames)
        return replace(
            self,
            end=max(self.end, later.end),
            logit=self.logit + share * (later.logit - self.logit),
            rival=self.rival + share * (later.rival - self.rival),
            overlap=self.overlap + share * (later.overlap - self.overlap),
            runners_up=later.runners_up if share > 0.5 else self.runners_up,
        )


def logit(probabilities: np.ndarray) -> np.ndarray:
    """The log odds of `probabilities`, which stay finite at 0 and 1."""
    clipped = np.clip(probabilities, TINY, 1 - TINY)
    return np.log(clipped / (1 - clipped))


def best_path(scores: np.ndarray, start_costs: np.ndarray, end_costs: np.ndarray) -> np.ndarray:
    """The Viterbi path through the classes and "nothing", which scores 0 at every frame.

    A change costs the same whatever it is from, so a frame takes O(K). It is plain NumPy because loading
    Numba takes longer than captioning a minute of audio.

    Args:
        scores: (T, K) the score of each frame being in each class.
        start_costs: (T,) the cost of a class starting at each frame, the first included.
        end_costs: (T,) the cost of nothing starting there.

    Returns:
        (T,) each frame's class, or `NOTHING`.
    """
    frames, classes = scores.shape
    gains = np.pad(scores, ((0, 0), (0, 1)))
    costs = np.repeat(np.stack([start_costs, end_costs], 1), [classes, 1], axis=1)
    totals = np.empty((frames + 1, classes + 1))  # of the best path to each state, before each frame
    totals[0] = -np.inf
    totals[0, NOTHING] = 0
    for before, after, cost, gain in zip(totals[:-1], totals[1:], costs, gains, strict=True):
        best = before[before.argmax()]  # on so short a row, `max` takes several times as long
        np.maximum(before, best - cost, out=after)
        after += gain

    leaders = totals.argmax(1)
    stayed = totals[:-1] >= totals[:-1].max(1, keepdims=True) - costs
    path = np.empty(frames, int)
    state = leaders[-1]
    for t in reversed(range(frames)):
        path[t] = state
        if not stayed[t, state]:
            state = leaders[t]
    return np.where(path == classes, NOTHING, path)


def _masked_backgrounds(probabilities: FrameProbabilities) -> np.ndarray:
    """(T, K): the probability that two sounds are active, and that one is a class which is alone nearby.

    A loud sound hides the class of the background under it, though not that there is one.
    """
    counts = probabilities.counts
    alone = counts[:, 0] * (1 - counts[:, 1])
    weights = alone[:, None] ** 2
    nearby = _moving_sums(weights * probabilities.labels) / (_moving_sums(weights) + 1)
    return counts[:, 1:2] * nearby


def _moving_sums(rows: np.ndarray) -> np.ndarray:
    sums = np.pad(rows, ((BACKGROUND_REACH + 1, BACKGROUND_REACH), (0, 0))).cumsum(0, dtype=np.float64)
    return sums[2 * BACKGROUND_REACH + 1 :] - sums[: -2 * BACKGROUND_REACH - 1]


def _class_scores(
    labels: np.ndarray, backgrounds: np.ndarray, active: np.ndarray, allowed: np.ndarray, more: np.ndarray
) -> np.ndarray:
    """(T, K) log scores of each class as the next sound: 0 for the best.

    Args:
        labels: (T, K) the network's probabilities.
        backgrounds: (T, K) from `_masked_backgrounds`.
        active: (T, K) what the earlier layers hold.
        allowed: (T, K) factors on the probabilities, which are 0 for what the earlier layers rule out.
        more: (T,) the probability of yet another sound, beyond this layer's.
    """
    # Once the background has a name, the other names that it might have had are no evidence of a new sound.
    is_named = (backgrounds * active).max(1, keepdims=True) > backgrounds.max(1, keepdims=True) / 3
    further = np.maximum(labels - BACKGROUND_DISCOUNT * backgrounds, MIN_KEPT * labels)
    chances = np.where(is_named, further, np.maximum(labels, backgrounds)) * allowed + TINY**2

    # While yet another sound is active the runner-up scores as well as the best, so a sound keeps its layer.
    second, first = np.sort(np.pad(chances, ((0, 0), (1, 0))), axis=1)[:, -2:].T
    good_enough = first + more * (second - first) + TINY**2
    return np.log(chances / good_enough[:, None]).clip(max=0)


def _decode_layers(
    probabilities: FrameProbabilities, backgrounds: np.ndarray, settings: Decoding, factors: np.ndarray
) -> np.ndarray:
    """(T, K): whether each class is active in each frame.

    `factors` is (K, K): once the class of a row is active, the factor on the probability of each other.
    """
    surprise = -settings.change_weight * np.log(probabilities.changes + TINY)
    start_costs = settings.start_cost + surprise[:, 0]
    start_costs[0] = settings.start_cost  # a sound may be going on from before
    end_costs = surprise[:, 1] / 2  # many sounds fade, and have no clear offset

    active = np.zeros(probabilities.labels.shape, bool)
    allowed = np.ones(active.shape, np.float32)
    counts = np.pad(probabilities.counts, ((0, 0), (0, 1)))
    for layer, threshold in enumerate(settings.thresholds):
        if counts[:, layer].max() < threshold:
            break
        naming = _class_scores(probabilities.labels, backgrounds, active, allowed, counts[:, layer + 1])
        presence = (logit(counts[:, layer]) - logit(np.array(threshold))).clip(max=LOGIT_CLIP)
        certainty = (probabilities.labels * allowed).max(1, keepdims=True)
        name_weights = settings.name_weight + settings.certainty_weight * certainty
        scores = name_weights * naming + settings.count_weight * presence[:, None]
        path = best_path(np.where(allowed > 0, scores, TAKEN), start_costs, end_costs)
        sounding = np.flatnonzero(path != NOTHING)
        active[sounding, path[sounding]] = True
        allowed[sounding] *= factors[path[sounding]]
    return active


def runs(mask: np.ndarray) -> list[tuple[int, int]]:
    """The start and the end of each run of true values in a (T,) `mask`."""
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False)).tolist()
    return list(pairwise(edges))[::2]


def _overlaps(spans: list[tuple[int, int, int]]) -> list[float]:
    """For each (start, end, label), its highest intersection over union with another."""
    starts, ends, _ = np.reshape(spans, (-1, 3)).T
    shared = np.minimum.outer(ends, ends) - np.maximum.outer(starts, starts)
    either = np.maximum.outer(ends, ends) - np.minimum.outer(starts, starts)
    np.fill_diagonal(shared, 0)
    return (shared / either).max(1, initial=0).tolist()


def _with_tree(probabilities: FrameProbabilities, settings: Decoding, tree: ClassTree) -> FrameProbabilities:
    """Let parents compete with their children, and count a sound for each source that is likely."""
    labels = tree.exclusive(probabilities.labels, settings.child_weight)
    margins = logit(_largest(tree.by_source(labels))) - logit(np.array(settings.source_threshold))
    thresholds = logit(np.resize(settings.thresholds, MAX_POLYPHONY))
    margins += settings.count_evidence * (logit(probabilities.counts) - thresholds).clip(max=0)
    by_sources = 1 / (1 + np.exp(-margins - thresholds))
    return probabilities._replace(labels=labels, counts=np.maximum(probabilities.counts, by_sources))


def find_candidates(
    probabilities: FrameProbabilities, settings: Decoding, tree: ClassTree | None = None
) -> list[Candidate]:
    """Decode the sounds in some frames, however unsure their names are.

    Args:
        probabilities: The network's.
        settings: The decoder's.
        tree: Of the classes, or None if none is a kind of another.

    Returns:
        The candidates in order of onset.
    """
    inclusive = probabilities.labels
    classes = np.arange(inclusive.shape[1])
    lineage = np.eye(len(classes), dtype=bool)
    factors = 1.0 - lineage
    if tree:
        # Of some hundred classes, only a few are likely anywhere in a minute. The others are not decoded.
        peaks = inclusive.max(0)
        classes = np.flatnonzero(peaks >= min(MIN_DECODED, peaks.max()))
        tree = tree.restricted_to(classes)
        inclusive = inclusive[:, classes]
        probabilities = _with_tree(probabilities._replace(labels=inclusive), settings, tree)
        lineage = tree.lineage
        factors = np.where(tree.same_source, settings.rival_weight, 1.0) * ~lineage
    backgrounds = _masked_backgrounds(probabilities)
    active = _decode_layers(probabilities, backgrounds, settings, factors)

    logits = logit(np.maximum(inclusive, backgrounds))
    decoded = np.flatnonzero(active.any(0))
    is_explained = active[:, decoded].astype(np.float32) @ lineage[decoded] > 0
    unexplained = np.where(is_explained, logit(np.zeros(1)), logits)
    spans = [(*run, label) for label in decoded.tolist() for run in runs(active[:, label])]
    found = []
    for (start, end, label), overlap in zip(spans, _overlaps(spans), strict=True):
        means = logits[start:end].mean(0)
        rivals = unexplained[start:end].mean(0)
        if tree:
            label = _back_off(label, means, tree, settings.parent_threshold)
        onset = float(probabilities.changes[max(start - 1, 0) : start + 2, 0].max())
        rival = float(np.logaddexp.reduce(rivals))
        candidate = Candidate(
            start, end, int(classes[label]), float(means[label]), rival, onset, overlap=overlap
        )
        found.append(replace(candidate, runners_up=_runners_up(rivals, classes)))
    return sorted(found, key=lambda candidate: (candidate.start, -candidate.end))


def _back_off(label: int, logits: np.ndarray, tree: ClassTree, threshold: float) -> int:
    """The nearest of `label` and its ancestors whose probability reaches `threshold`, or else the root."""
    while logits[label] < logit(np.array(threshold)) and tree.parents[label] != NOTHING:
        label = int(tree.parents[label])
    return label


def _runners_up(logits: np.ndarray, classes: np.ndarray) -> tuple[tuple[int, float], ...]:
    """The likeliest of (K,) `classes` by their `logits`, with their probabilities."""
    best = np.argsort(-logits)[:RUNNERS_UP]
    chances = 1 / (1 + np.exp(-logits[best]))
    return tuple(
        pair
        for pair in zip(classes[best].tolist(), chances.tolist(), strict=True)
        if pair[1] >= MIN_RUNNER_UP
    )
