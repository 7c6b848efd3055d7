"""First guesses at a song's sections, as rows of (start, end, class). The HHSMM stays near its start."""

import numpy as np

from sonoform.inference.kernels import greater, kernel
from sonoform.inference.semimarkov import Chain, viterbi

TIMBRE_SHARES = (0.6, 0.15)  # of two beats' similarity, the rest being chroma's; restarts take them in turn
SPANS = (8, 16)  # beats on either side of a boundary that are compared
REACH = 512  # beats within which repeats are sought
ALIKE = 0.3  # mean similarity above which two spans count as a repeat
SAME, UNLIKE = 0.65, 0.25  # groups merge above this share of the best match, but never below this similarity
POOL = 48  # groups that are compared at once, which keeps the time linear


class Repetition:
    """What a song's self-similarity says of its boundaries and groups."""

    def __init__(self, chroma: np.ndarray, mfcc: np.ndarray, timbre_share: float) -> None:
        timbre = _directions(mfcc)
        parts = _directions(chroma) * (1 - timbre_share) ** 0.5, timbre * timbre_share**0.5
        self.beats = np.hstack(parts).astype(np.float32)
        count = len(self.beats)
        lags = np.unique(np.r_[4:REACH, -REACH:-3] % count)
        changes = np.zeros((len(SPANS), count))
        _repeat_changes(np.tile(self.beats.T, 2), lags[(lags >= 4) & (lags <= count - 4)], changes)
        repeats = _standard(np.sqrt(changes).T).mean(1)
        contrast = _standard(np.transpose([_contrast(timbre, span) for span in SPANS])).mean(1)
        self.novelty = 3 * repeats + contrast - 2  # a log score for a boundary before each beat

    def boundaries(self, rng: np.random.Generator) -> np.ndarray:
        """The novelty with some noise, so that each restart begins elsewhere."""
        return self.novelty + rng.standard_normal(len(self.novelty))

    def sections(self, lengths: np.ndarray, classes: int, rng: np.random.Generator) -> np.ndarray:
        """Cut by novelty and the probabilities of `lengths`, and group pieces that match beat by beat."""
        free = np.zeros(1)
        chain = Chain(free, free[None], free, np.log(lengths)[None], free - np.inf)
        rows = np.array(viterbi(chain, np.zeros((len(self.beats), 1)), self.boundaries(rng)))
        pieces = np.zeros((len(rows), len(lengths), self.beats.shape[1]), np.float32)
        for piece, (start, end, _) in zip(pieces, rows, strict=True):
            piece[: end - start] = self.beats[start:end] / (end - start) ** 0.5
        rows[:, 2] = _group(pieces.reshape(len(rows), -1), classes)
        return rows


def random_sections(count: int, longest: int, classes: int, rng: np.random.Generator) -> np.ndarray:
    """Blocks of 16 beats from a random offset, in random classes."""
    length = min(16, longest)
    edges = np.unique(np.r_[0, rng.integers(length) : count : length, count])
    return np.c_[edges[:-1], edges[1:], rng.integers(classes, size=len(edges) - 1)]


def _standard(columns: np.ndarray) -> np.ndarray:
    scaled = columns / (np.abs(columns).max(0) + np.finfo(float).tiny)
    return (scaled - scaled.mean(0)) / (scaled.std(0) + 1e-6)


def _directions(features: np.ndarray) -> np.ndarray:
    standard = _standard(features)
    return standard / (np.linalg.norm(standard, axis=1, keepdims=True) + 1e-3)


def _contrast(rows: np.ndarray, span: int) -> np.ndarray:
    """How far the rows before each one lie from those that start with it."""
    sums = np.pad(rows, ((span + 1, span - 1), (0, 0))).cumsum(0)
    return np.linalg.norm(sums[2 * span :] - 2 * sums[span:-span] + sums[: -2 * span], axis=1)


def _group(pieces: np.ndarray, most: int) -> np.ndarray:
    """Each row's group, by average linkage of dot products, for which a group is just its mean."""
    means, sizes, threshold = pieces.copy(), np.ones(len(pieces)), UNLIKE
    groups, pool, waiting = np.arange(len(pieces)), [0], list(range(len(pieces) - 1, 0, -1))
    while True:
        while waiting and len(pool) < max(POOL, most + 1):
            pool.append(waiting.pop())
        members = means[pool]
        similarity = members @ members.T
        np.fill_diagonal(similarity, -np.inf)
        threshold = max(threshold, SAME * similarity.max())
        if len(pool) <= most and similarity.max() < threshold:
            return np.unique(groups, return_inverse=True)[1]
        kept, merged = (pool[i] for i in divmod(similarity.argmax(), len(pool)))
        sizes[kept] += sizes[merged]
        means[kept] += (means[merged] - means[kept]) * (sizes[merged] / sizes[kept])
        groups[groups == merged] = kept
        pool.remove(merged)


@kernel
def _repeat_changes(twice: np.ndarray, lags: np.ndarray, changes: np.ndarray) -> None:
    """Sum over lags the squared change, at each beat, in how well the music repeats at that lag.

    `twice` is (features, 2 T): the song twice over, so that a lag wraps around.
    """
    count, margin = changes.shape[1], SPANS[-1]
    similarity = np.empty(count + margin, np.float32)
    sums = np.zeros(count + 2 * margin + 1)
    for lag in lags:
        similarity[:] = 0
        for feature in range(len(twice)):
            here, there = twice[feature], twice[feature, lag:]
            for t in range(count):
                similarity[t] += here[t] * there[t]
        total = 0.0
        for t in range(count + margin):
            total += similarity[t]
            sums[margin + 1 + t] = total
        for n, span in enumerate(SPANS):
            before, now, after = sums[margin - span :], sums[margin:], sums[margin + span :]
            for t in range(count):
                step = greater(after[t] - now[t], ALIKE * span) - greater(now[t] - before[t], ALIKE * span)
                changes[n, t] += step * step
