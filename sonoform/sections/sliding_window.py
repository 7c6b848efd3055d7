"""Sliding-window inference: a network runs over a long recording in overlapping windows."""

import math
from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np


def sliding_window(
    predict: Callable[[np.ndarray], Sequence[np.ndarray]],
    frames: np.ndarray,
    window: int,
    context: int,
    stride: int = 1,
) -> list[np.ndarray]:
    """Run `predict` on windows of equal length, and join its outputs without their context.

    Args:
        predict: Maps (steps * stride, columns) frames to arrays with a whole number of rows for each step.
        frames: (frames, columns). The last frame is repeated to fill the last step.
        window: The most steps in a window, not counting its context.
        context: The steps that `predict` also gets on either side, where the recording has them.
        stride: The frames in a step.

    Returns:
        Each output of `predict` for the whole recording.
    """
    steps = math.ceil(len(frames) / stride)
    edges = np.linspace(0, steps, math.ceil(steps / window) + 1).astype(int)
    joined: list[np.ndarray] = []
    for start, end in pairwise(edges):
        first = max(start - context, 0)
        last = min(end + context, steps)
        outputs = predict(frames.take(np.arange(first * stride, last * stride), axis=0, mode="clip"))
        for index, output in enumerate(outputs):
            rows = len(output) // (last - first)  # in a step
            if start == 0:
                joined.append(np.empty((steps * rows, *output.shape[1:]), output.dtype))
            joined[index][start * rows : end * rows] = output[(start - first) * rows : (end - first) * rows]
    return joined
