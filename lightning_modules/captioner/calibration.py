"""Calibrating a detector's confidences on held-out recordings and classes."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import chain

import numpy as np

from sonoform.captions.detection.detector import Detector
from sonoform.captions.detection.events import Calibration, confidence_features
from sonoform.captions.detection.sliding_window import DecodedRecording
from sonoform.captions.network import FRAME_SECONDS
from sonoform.captions.ontology import ancestors
from sonoform.datamodules.sounds.mixtures import Mixture
from sonoform.lightning_modules.captioner.clip_scores import is_right, whole_clip_scores
from sonoform.results import Span

WANTED_PRECISION = 0.85  # of the dominant label of a whole clip, when that is not unknown
THRESHOLDS = np.arange(20, 61, 2) / 100
PRIOR_STRENGTH = 1.0  # pulls the weights towards the default, which matters only with few events
NEWTON_STEPS = 25


def fit_logistic(features: np.ndarray, outcomes: np.ndarray, prior: Sequence[float]) -> np.ndarray:
    """Fit a logistic regression by Newton's method.

    Args:
        features: (N, F).
        outcomes: (N,) true or false.
        prior: (F,) the mean of a Gaussian prior on the weights.

    Returns:
        (F,) the most probable weights.
    """
    weights = np.zeros(len(prior))
    for _ in range(NEWTON_STEPS):
        predicted = (1 + np.tanh(features @ weights / 2)) / 2  # the sigmoid, which cannot overflow
        gradient = features.T @ (outcomes - predicted) - PRIOR_STRENGTH * (weights - prior)
        variances = predicted * (1 - predicted)
        curvature = (features.T * variances) @ features + PRIOR_STRENGTH * np.eye(len(prior))
        weights += np.linalg.solve(curvature, gradient)
    return weights


def calibrate(
    detector: Detector, eval_sets: Mapping[str, Sequence[Mixture]], is_student: bool = False
) -> Calibration:
    """Fit the confidences, then choose the lowest threshold that gives `WANTED_PRECISION`.

    Args:
        detector: The weights of its own calibration play no part.
        eval_sets: Validation recordings by kind. All are used for the confidences, and the "unedited" ones
            for the threshold.
        is_student: Keep the detector's threshold, which clips alone would set too high for crowded scenes.
    """
    decoded = {}
    for kind, mixtures in eval_sets.items():
        decoded[kind] = [
            (mixture.events, detector.detect(detector.windows([mixture.samples]))) for mixture in mixtures
        ]

    features = []
    outcomes = []
    for truth, recording in chain.from_iterable(decoded.values()):
        parents = [replace(x, label=up) for x in truth for up in ancestors(x.label, detector.parents)]
        for candidate in recording.candidates:
            label = detector.outputs[candidate.label]
            span = Span(candidate.start * FRAME_SECONDS, candidate.end * FRAME_SECONDS, label)
            features.append(confidence_features(candidate))
            outcomes.append(is_right(span, [*truth, *parents]))
    prior = Calibration().weights
    weights = fit_logistic(np.reshape(features, (-1, len(prior))), np.array(outcomes, float), prior)
    if is_student:
        return replace(detector.calibration, weights=tuple(weights.tolist()))

    for threshold in THRESHOLDS.tolist():
        calibration = Calibration(tuple(weights.tolist()), threshold)
        if _precision(replace(detector, calibration=calibration), decoded["unedited"]) >= WANTED_PRECISION:
            break
    return calibration


def _precision(detector: Detector, decoded: Sequence[tuple[Sequence, DecodedRecording]]) -> float:
    scores = whole_clip_scores([(truth, detector.to_events(recording)) for truth, recording in decoded])
    return scores["right_when_named"] if scores["named"] else 1.0
