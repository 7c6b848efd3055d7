"""Initial segmentations for the HHSMM, as rows of (start, end, class). The sampler stays near its start."""

import numpy as np

from sonoform.inference.clustering import average_linkage
from sonoform.inference.kernels import greater, kernel
from sonoform.inference.semimarkov import Chain, viterbi

TIMBRE_SHARES = (0.6, 0.15)  # of two beats' similarity, the rest being chroma's; restarts take them in turn
SPANS = (8, 16)  # beats on either side of a boundary that are compared, longest last
NEAREST = 4  # beats; anything closer is not a repeat
REACH = 512  # beats within which repeats are sought
REPEAT_SIMILARITY = 0.3  # the mean over which two spans count as a repeat
REPEAT_WEIGHT = 3  # of a change in repetition as a sign of a boundary, where a change in timbre has 1
BOUNDARY_COST = 2

MIN_SIMILARITY = 0.25  # under which two groups merge only if there are too many
SHARE_OF_BEST = 0.65  # nor under this share of the song's best match
POOL_SIZE = 48  # groups that are compared at once, which keeps the time linear
BLOCK = 16  # beats in a random section


class Repetition:
    """Estimates a song's boundaries and groups from its self-similarity.

    Args:
        chroma: (beats, any).
        mfcc: (beats, any).
        timbre_share: How much of two beats' similarity is their MFCCs', from 0 to 1.
    """

    def __init__(self, chroma: np.ndarray, mfcc: np.ndarray, timbre_share: float) -> None:
        harmony = _unit_rows(chroma)
        timbre = _unit_rows(mfcc)
        weighted = [harmony * (1 - timbre_share) ** 0.5, timbre * timbre_share**0.5]
        self.beats = np.hstack(weighted).astype(np.float32)  # a dot product is two beats' similarity

        repeats = _standardise(_repeat_novelty(self.beats)).mean(1)
        contrasts = np.transpose([_contrast(timbre, span) for span in SPANS])
        # A log score for a boundary before each beat.
        self.novelty = REPEAT_WEIGHT * repeats + _standardise(contrasts).mean(1) - BOUNDARY_COST

    def boundaries(self, rng: np.random.Generator) -> np.ndarray:
        """(beats,) log scores of a boundary, with noise from `rng` so that each restart begins elsewhere."""
        return self.novelty + rng.standard_normal(len(self.novelty))

    def sections(self, lengths: np.ndarray, classes: int, rng: np.random.Generator) -> np.ndarray:
        """Cut the song by novelty, and group the segments that match beat by beat.

        Args:
            lengths: (D,) the probability that a section lasts d + 1 beats.
            classes: How many groups there may be.
            rng: For the noise of `boundaries`.

        Returns:
            (sections, 3) rows of (start, end, class).
        """
        count, features = self.beats.shape
        one_class = Chain(
            initial=np.zeros(1),
            transitions=np.zeros((1, 1)),
            final=np.zeros(1),
            durations=np.log(lengths)[None],
            tail=np.full(1, -np.inf),
        )
        rows = np.array(viterbi(one_class, np.zeros((count, 1)), self.boundaries(rng)))

        # Each segment becomes one vector of about unit length, in which its beats lie end to end.
        segments = np.zeros((len(rows), len(lengths), features), np.float32)
        for segment, (start, end, _) in zip(segments, rows, strict=True):
            segment[: end - start] = self.beats[start:end] / (end - start) ** 0.5
        rows[:, 2] = average_linkage(
            segments.reshape(len(rows), -1),
            sizes=np.ones(len(rows)),
            threshold=MIN_SIMILARITY,
            most=classes,
            share_of_best=SHARE_OF_BEST,
            pool_size=POOL_SIZE,
        )
        return rows


def random_sections(count: int, longest: int, classes: int, rng: np.random.Generator) -> np.ndarray:
    """Cut a song into equal blocks from a random offset, and give them random classes.

    Args:
        count: The song's beats.
        longest: The most beats that a section may have.
        classes: How many there are.
        rng: Draws the offset and the classes.

    Returns:
        (sections, 3) rows of (start, end, class).
    """
    length = min(BLOCK, longest)
    offset = int(rng.integers(length))
    edges = np.unique([0, *range(offset, count, length), count])
    return np.column_stack([edges[:-1], edges[1:], rng.integers(classes, size=len(edges) - 1)])


def _standardise(columns: np.ndarray) -> np.ndarray:
    scaled = columns / (np.abs(columns).max(0) + np.finfo(float).tiny)  # so that squares cannot overflow
    return (scaled - scaled.mean(0)) / (scaled.std(0) + 1e-6)


def _unit_rows(features: np.ndarray) -> np.ndarray:
    standard = _standardise(features)
    return standard / (np.linalg.norm(standard, axis=1, keepdims=True) + 1e-3)


def _contrast(rows: np.ndarray, span: int) -> np.ndarray:
    """For each row, how far the `span` rows before it lie from the `span` that start with it."""
    sums = np.pad(rows, ((span + 1, span - 1), (0, 0))).cumsum(0)  # sums[span + t] adds up the rows before t
    before = sums[span:-span] - sums[: -2 * span]
    after = sums[2 * span :] - sums[span:-span]
    return np.linalg.norm(after - before, axis=1)


def _repeat_novelty(beats: np.ndarray) -> np.ndarray:
    """(beats, spans): how much the set of lags at which the music repeats changes at each beat."""
    count = len(beats)
    # The song is taken as a circle, so a lag backwards is a long one forwards.
    lags = np.unique(np.r_[NEAREST:REACH, -REACH : 1 - NEAREST] % count)
    lags = lags[(lags >= NEAREST) & (lags <= count - NEAREST)]
    changes = np.zeros((len(SPANS), count))
    _add_repeat_changes(np.tile(beats.T, 2), lags, changes)
    return np.sqrt(changes).T


@kernel
def _add_repeat_changes(twice: np.ndarray, lags: np.ndarray, changes: np.ndarray) -> None:
    """Add to changes[span, t], for each lag, the squared change at beat t in how well the music repeats.

    `twice` is (features, 2 T): the song twice over, so that a lag wraps around.
    """
    count = changes.shape[1]
    margin = SPANS[-1]
    similarity = np.empty(count + margin, np.float32)
    sums = np.zeros(count + 2 * margin + 1)  # sums[margin + t] adds up the similarities before t
    for lag in lags:
        similarity[:] = 0
        for feature in range(len(twice)):
            here = twice[feature]
            there = twice[feature, lag:]
            for t in range(count):
                similarity[t] += here[t] * there[t]

        total = 0.0
        for t in range(count + margin):
            total += similarity[t]
            sums[margin + 1 + t] = total

        for n, span in enumerate(SPANS):
            floor = REPEAT_SIMILARITY * span  # any similarity too low for a repeat counts the same
            start = sums[margin - span :]
            middle = sums[margin:]
            end = sums[margin + span :]
            for t in range(count):
                before = greater(middle[t] - start[t], floor)
                after = greater(end[t] - middle[t], floor)
                changes[n, t] += (after - before) ** 2
