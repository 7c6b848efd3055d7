"""Shibata et al. (2020a): name the HHSMM's clusters with a network's posteriors and a label trigram.

T is the number of frames and K of labels. Segments are in frames of the posteriors. A trigram is
(K + 1, K + 1, K + 1) log p(c | a, b) at [a, b, c], where the index K is both a song's start and its end.
"""

from collections.abc import Iterable, Sequence

import numpy as np

from sonoform.inference.checks import as_finite, as_log_scores
from sonoform.inference.kernels import kernel
from sonoform.inference.semimarkov import Segment

MAX_TRIGRAM_ONLY_LABELS = 10  # a search by the trigram alone is exponential, so only the commonest take part


def fit_trigram(sequences: Iterable[Sequence[int]], labels: int) -> np.ndarray:
    """Count a trigram, with Witten-Bell smoothing.

    Args:
        sequences: Each song's labels, one for each section.
        labels: K, how many labels there are.

    Returns:
        The trigram.
    """
    edge = labels
    counts = np.zeros((labels + 1, labels + 1, labels + 1))
    for sequence in sequences:
        padded = np.array([edge, edge, *sequence, edge])
        np.add.at(counts, (padded[:-2], padded[1:-1], padded[2:]), 1)

    # Unigram, bigram and trigram each back off to the order below, weighted by their count of types.
    probability = np.full(labels + 1, 1 / (labels + 1))
    for seen in (counts.sum((0, 1)), counts.sum(0), counts):
        kinds = np.maximum(np.count_nonzero(seen, axis=-1, keepdims=True), 1)
        probability = (seen + kinds * probability) / (seen.sum(-1, keepdims=True) + kinds)
    return np.log(probability)


def vote(segments: Sequence[Segment], log_posteriors: np.ndarray) -> list[int]:
    """Give each cluster the commonest of its frames' best labels.

    Args:
        segments: The HHSMM's sections.
        log_posteriors: (T, K) from the network.

    Returns:
        A label for each segment.
    """
    one_hot = np.eye(log_posteriors.shape[1])[log_posteriors.argmax(1)]
    votes = _sum_by_cluster(segments, one_hot)
    return [int(votes[segment.cluster].argmax()) for segment in segments]


def fuse(
    segments: Sequence[Segment],
    log_posteriors: np.ndarray,
    trigram: np.ndarray,
    log_unigram: np.ndarray,
    weight: float = 6.0,
    candidates: int = 3,
) -> list[int]:
    """Find the best labelling under the network and the trigram together.

    Args:
        segments: The HHSMM's sections.
        log_posteriors: (T, K) from the network.
        trigram: From `fit_trigram`.
        log_unigram: (K,) the log of each label's share of the training frames.
        weight: How much the network's mean score of a segment counts against the trigram.
        candidates: How many of each cluster's most probable labels are tried.

    Returns:
        A label for each segment, the same for all of a cluster.
    """
    scores = weight * _sum_by_cluster(segments, log_posteriors - log_unigram, per_frame=True)
    ranking = np.argsort(-_sum_by_cluster(segments, log_posteriors), axis=1, kind="stable")
    np.put_along_axis(scores, ranking[:, candidates:], -np.inf, axis=1)
    return _best_labelling([segment.cluster for segment in segments], scores, trigram)


def trigram_only(segments: Sequence[Segment], trigram: np.ndarray, log_unigram: np.ndarray) -> list[int]:
    """Find the most probable labelling under the trigram alone, without the network.

    Args:
        segments: The HHSMM's sections.
        trigram: From `fit_trigram`.
        log_unigram: (K,) only its `MAX_TRIGRAM_ONLY_LABELS` commonest labels are tried.

    Returns:
        A label for each segment, the same for all of a cluster.
    """
    clusters = [segment.cluster for segment in segments]
    scores = np.zeros((max(clusters) + 1, len(log_unigram)))
    rare = np.argsort(-log_unigram)[MAX_TRIGRAM_ONLY_LABELS:]
    scores[:, rare] = -np.inf
    return _best_labelling(clusters, scores, trigram)


def _sum_by_cluster(segments: Sequence[Segment], frames: np.ndarray, per_frame: bool = False) -> np.ndarray:
    """(clusters, K): the sum over each cluster's segments of their frames' sum, or mean if `per_frame`."""
    clusters = max(segment.cluster for segment in segments) + 1
    totals = np.zeros((clusters, frames.shape[1]))
    for start, end, cluster in segments:
        total = frames[start:end].sum(0)
        if per_frame:
            total = total / max(end - start, 1)
        totals[cluster] += total
    return totals


def _best_labelling(clusters: Sequence[int], scores: np.ndarray, trigram: np.ndarray) -> list[int]:
    """Exactly maximise the trigram's score plus `scores[cluster, label]`, with one label for each cluster.

    Each cluster is a variable, and the song's start and end are one more, whose value is known.
    """
    labels = scores.shape[1]
    scores = as_log_scores("the clusters' scores", scores, (None, labels))
    trigram = as_finite("trigram", trigram, (labels + 1, labels + 1, labels + 1))
    if not np.isfinite(scores).any(1).all():
        raise ValueError("a cluster has no label that it may take")

    order = list(dict.fromkeys(clusters))
    edge = len(order)
    variables = [order.index(cluster) for cluster in clusters]
    own_scores = np.full((edge + 1, labels + 1), -np.inf)
    own_scores[:edge, :labels] = scores[order]
    own_scores[edge, labels] = 0
    triples, tables = _factors(np.array([edge, edge, *variables, edge]), own_scores, trigram)

    undecided = labels + 1
    chosen = np.full(edge + 1, undecided)
    bounds = np.empty((edge, labels))
    best = np.empty(edge, np.int64)
    _branch_and_bound(tables, triples, chosen, bounds, best)
    return best[variables].tolist()


def _factors(path: np.ndarray, own_scores: np.ndarray, trigram: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The objective as a sum of tables, one for each three variables that follow each other in `path`.

    Returns their variables, (factors, 3), and their scores, (factors, K + 2, K + 2, K + 2). The last index of
    each axis means "undecided", and scores as the best choice would, which makes the sum an upper bound.
    """
    windows = np.stack([path[:-2], path[1:-1], path[2:]], 1)
    triples, repeats = np.unique(windows, axis=0, return_counts=True)
    tables = repeats[:, None, None, None] * trigram

    # Each variable's own score is shared out among its factors, which makes their bounds much tighter.
    shares = own_scores / np.bincount(triples.ravel())[:, None]
    values = np.indices(trigram.shape)
    for table, triple in zip(tables, triples, strict=True):
        for axis in range(3):
            table += shares[triple[axis]][values[axis]]
            if triple[axis] == triple[axis - 1]:  # one variable cannot have two values
                table[values[axis] != values[axis - 1]] = -np.inf

    for axis in (1, 2, 3):
        tables = np.concatenate([tables, tables.max(axis, keepdims=True)], axis)
    return triples, tables


@kernel
def _branch_and_bound(
    tables: np.ndarray, triples: np.ndarray, chosen: np.ndarray, bounds: np.ndarray, best: np.ndarray
) -> None:
    """Search depth first, most promising label first, and leave each variable's best label in `best`.

    `chosen` holds the labels on the current branch, and starts undecided. bounds[depth, label] is the most
    that the branch could score with that label for the variable `depth`, or -inf once it has been tried.
    """
    variables, labels = bounds.shape
    undecided = labels + 1
    record = -np.inf
    depth = 0
    is_new_level = True
    while depth >= 0:
        if is_new_level:
            for label in range(labels):
                chosen[depth] = label
                bounds[depth, label] = _upper_bound(tables, triples, chosen)

        label = int(bounds[depth].argmax())
        bound = bounds[depth, label]
        bounds[depth, label] = -np.inf
        chosen[depth] = label

        is_new_level = False
        if bound <= record:  # nothing left at this level can win
            chosen[depth] = undecided
            depth -= 1
        elif depth < variables - 1:
            depth += 1
            is_new_level = True
        else:  # every variable is decided, so the bound is the score
            record = bound
            for variable in range(variables):
                best[variable] = chosen[variable]


@kernel
def _upper_bound(tables: np.ndarray, triples: np.ndarray, chosen: np.ndarray) -> float:
    total = 0.0
    for factor in range(len(triples)):
        a = chosen[triples[factor, 0]]
        b = chosen[triples[factor, 1]]
        c = chosen[triples[factor, 2]]
        total += tables[factor, a, b, c]
    return total
