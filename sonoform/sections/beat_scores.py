"""How well beats and downbeats match an annotation, as mir_eval measures it."""

import warnings

import numpy as np
from mir_eval import beat

WINDOW = 0.07  # seconds


def beat_scores(reference: np.ndarray, estimate: np.ndarray) -> dict[str, float]:
    """Score one recording's beats, or its downbeats, over the time that is annotated.

    Args:
        reference: (beats,) rising seconds. There is at least one.
        estimate: The same, which may be empty.

    Returns:
        "f", the F-measure within 70 ms, and "amlt", the share of beats that are tracked continuously at any
        metrical level or off the beat. The first five seconds count like any others.
    """
    estimate = estimate[(estimate >= reference[0] - WINDOW) & (estimate <= reference[-1] + WINDOW)]
    with warnings.catch_warnings(action="ignore"):  # that there are too few beats, which scores 0
        *_, amlt = beat.continuity(reference, estimate)
        return {"f": float(beat.f_measure(reference, estimate, WINDOW)), "amlt": float(amlt)}
