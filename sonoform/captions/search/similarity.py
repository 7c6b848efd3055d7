"""Query by example: pooling frame embeddings, and finding the places whose embedding is like an example's."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

import numpy as np

from sonoform.captions.search.matching import Match

if TYPE_CHECKING:  # a search whose embeddings are all cached must not wait for torch
    from sonoform.captions.detection.sliding_window import Window

STEP_FRAMES = 8  # that are pooled into one cached embedding. It divides the detector's window
LEVEL_POWER = 0.5  # a frame's weight is its amplitude to this power, so that pauses hardly count
SILENT = -90.0  # dBFS under which a frame has no weight
LONGEST_SPAN = 8  # steps over which a recording is pooled, however long the example is
EXTENSION_SHARE = 0.75  # a match extends over adjacent steps with at least this share of its similarity
CENTRE_PRIOR = 20  # steps of zero that are added when the centre is estimated, in case the archive is tiny
TINY = 1e-12

# The columns of a pooled step.
END = 0  # in seconds
WEIGHT = 1
EMBEDDING = slice(2, None)


def pool_steps(windows: Iterable[Window]) -> np.ndarray:
    """Pool a recording's frame embeddings into steps of `STEP_FRAMES`, weighted by level.

    Returns:
        (steps, 2 + D): each step's `END`, `WEIGHT` and mean `EMBEDDING`.
    """
    from sonoform.captions import RATE
    from sonoform.captions.detection.sliding_window import frame_levels
    from sonoform.captions.network import FRAME

    rows = []
    length = 0
    for samples, probabilities in windows:
        levels = frame_levels(samples)
        weights = (levels > SILENT) * 10 ** (LEVEL_POWER * levels / 20)
        firsts = np.arange(0, len(levels), STEP_FRAMES)
        totals = np.add.reduceat(weights, firsts)
        means = np.add.reduceat(weights[:, None] * probabilities.embeddings, firsts) / (
            totals[:, None] + TINY
        )
        ends = length + np.minimum((firsts + STEP_FRAMES) * FRAME, samples.shape[1])
        rows.append(np.column_stack([ends / RATE, totals, means]))
        length += samples.shape[1]
    return np.concatenate(rows).astype(np.float32)


def find_centre(recordings: Iterable[np.ndarray]) -> np.ndarray:
    """(D,) the mean embedding of the audible steps of some `recordings`, each from `pool_steps`.

    Subtracting it removes what the whole archive shares, such as the sound of its microphone.
    """
    total = np.zeros(1)
    count = CENTRE_PRIOR
    for steps in recordings:
        audible = steps[steps[:, WEIGHT] > 0, EMBEDDING]
        total = total + audible.sum(0)
        count += len(audible)
    return (total / count).astype(np.float32)


class ExampleQuery:
    """A sound to search for.

    Args:
        steps: From `pool_steps`. Some must be audible.
        centre: From `find_centre`.
    """

    def __init__(self, steps: np.ndarray, centre: np.ndarray) -> None:
        self.centre = centre
        weights = steps[:, WEIGHT]
        direction = weights @ (steps[:, EMBEDDING] - centre)
        self.direction = direction / (np.linalg.norm(direction) + TINY)
        sounding_steps = weights.sum() ** 2 / np.square(weights).sum()  # pauses do not make an example longer
        self.span = int(np.clip(round(sounding_steps), 1, LONGEST_SPAN))

    def matches(self, path: str, steps: np.ndarray, most: int) -> Iterator[Match]:
        """Yield up to `most` places in one recording's `steps` that are like the example, the best first."""
        span = min(self.span, len(steps))
        weighted = steps[:, WEIGHT, None] * (steps[:, EMBEDDING] - self.centre)
        count = len(steps) - span + 1
        pooled = sum(weighted[shift : shift + count] for shift in range(span))
        similarity = pooled @ self.direction / (np.linalg.norm(pooled, axis=1) + TINY)
        times = np.concatenate([[0], steps[:, END]])

        for _ in range(most):
            best = int(similarity.argmax())
            score = float(similarity[best])
            if score <= 0:
                return
            unlike = np.flatnonzero(similarity < EXTENSION_SHARE * score)
            first = unlike[unlike < best].max(initial=-1) + 1
            last = unlike[unlike > best].min(initial=count) - 1
            yield Match(
                path, round(float(times[first]), 3), round(float(times[last + span]), 3), min(score, 1.0)
            )
            similarity[max(first - span, 0) : last + span + 1] = 0  # whatever overlaps or touches this match
