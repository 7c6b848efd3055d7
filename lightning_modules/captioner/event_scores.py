"""Segment F, event F and PSDS, from sed_scores_eval with the settings of DCASE's task 4."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from sonoform.errors import SonoformError
from sonoform.results import Event, Span

SEGMENT = 1.0  # seconds
COLLARS = {"onset_collar": 0.2, "offset_collar": 0.2, "offset_collar_rate": 0.2}
PSDS1 = {"dtc_threshold": 0.7, "gtc_threshold": 0.7, "alpha_st": 1.0}
PSDS2 = {"dtc_threshold": 0.1, "gtc_threshold": 0.1, "alpha_st": 1.0}
CROSS_TRIGGERS = {"cttc_threshold": 0.3, "alpha_ct": 0.5}  # of PSDS2
MOST_FALSE_POSITIVES = 100.0  # an hour
CONFIDENCE_STEPS = 100  # the library's memory grows with the number of thresholds
TIME_DECIMALS = 4
# At its lowest threshold the library takes a whole score curve for one detection, which would give credit to
# a model that says nothing. On a curve that runs on for so many times the recording, it is never right.
CURVE_LENGTH = 1000


class Answer(NamedTuple):
    """What was `found` in a recording of `duration` seconds, beside the `truth`, in the same labels."""

    truth: Sequence[Span]
    found: Sequence[Event]
    duration: float


class EventScores(NamedTuple):
    """The measures over all labels, and those of each."""

    overall: dict[str, float]
    by_label: dict[str, dict[str, float]]


def import_scorer() -> ModuleType:
    """Import sed_scores_eval, which is an optional extra.

    Raises:
        SonoformError: If it, or something that it needs, is not installed.
    """
    try:
        with warnings.catch_warnings(action="ignore"):  # of its dependencies' age
            import sed_scores_eval
    except ModuleNotFoundError as error:
        raise SonoformError(
            f"scoring timed labels needs {error.name}: pip install 'sonoform[sed]'"
        ) from error
    return sed_scores_eval


def score_events(answers: Sequence[Answer], labels: Sequence[str]) -> EventScores:
    """Score recordings together. Events of one label that touch or overlap are one, as in DCASE's data.

    Args:
        answers: One for each recording.
        labels: Those to score. Each must be in some recording's truth. Events of any other are ignored.

    Returns:
        "segment_f" and "event_f" at the model's own threshold, and "psds1" and "psds2" over every higher
        one. Overall, each F is a mean over labels, and also pooled as "segment_f_micro" and "event_f_micro".
    """
    scorer = import_scorer()
    # The library keeps some names for itself, such as "onset" and "macro_average".
    columns = {label: f"class{number}" for number, label in enumerate(labels)}
    truth = {}
    durations = {}
    confidences = {}
    decisions = {}
    for number, answer in enumerate(answers):
        name = f"recording{number}"
        truth[name] = [(x.start, x.end, columns[x.label]) for x in merged(answer.truth) if x.label in columns]
        durations[name] = answer.duration
        times, curves = _score_curves(answer, labels)
        confidences[name] = _score_table(times, curves, list(columns.values()))
        decisions[name] = _score_table(times, np.ceil(curves), list(columns.values()))

    def psds(settings: dict[str, float]) -> Any:
        return scorer.intersection_based.psds(
            confidences, truth, durations, max_efpr=MOST_FALSE_POSITIVES, **settings
        )[:2]

    segment_f = scorer.segment_based.fscore(decisions, truth, durations, 0.5, segment_length=SEGMENT)[0]
    event_f = scorer.collar_based.fscore(decisions, truth, 0.5, **COLLARS)[0]
    psds1, psds1_by_label = psds(PSDS1)
    psds2, psds2_by_label = psds(PSDS2 | CROSS_TRIGGERS if len(labels) > 1 else PSDS2)

    overall = {
        "segment_f": segment_f["macro_average"],
        "event_f": event_f["macro_average"],
        "psds1": psds1,
        "psds2": psds2,
        "segment_f_micro": segment_f["micro_average"],
        "event_f_micro": event_f["micro_average"],
    }
    measures = {"segment_f": segment_f, "event_f": event_f, "psds1": psds1_by_label, "psds2": psds2_by_label}
    return EventScores(
        {name: float(value) for name, value in overall.items()},
        {
            label: {name: float(values[column]) for name, values in measures.items()}
            for label, column in columns.items()
        },
    )


def merged(events: Sequence[Span]) -> list[Span]:
    """Return `events` by label and onset, with those of one label that touch or overlap made one."""
    joined: list[Span] = []
    for event in sorted(events, key=lambda event: (event.label, event.start)):
        if joined and joined[-1].label == event.label and event.start <= joined[-1].end:
            joined[-1] = replace(joined[-1], end=max(joined[-1].end, event.end))
        else:
            joined.append(event)
    return joined


def _score_table(times: np.ndarray, curves: np.ndarray, columns: list[str]) -> Any:
    table = import_scorer().base_modules.scores.create_score_dataframe(curves, times, columns)
    # The library's compiled code refuses the read-only arrays of pandas 3, but copies any that is float32.
    return table.astype(dict.fromkeys(columns, np.float32))


def _score_curves(answer: Answer, labels: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """(T + 1,) times, and (T, labels) the confidence between them, which is 0 outside any event."""
    found = [event for event in answer.found if event.label in labels]
    edges = np.round([(event.start, event.end) for event in found], TIME_DECIMALS).reshape(-1, 2)
    times = np.unique([0.0, *edges.ravel(), CURVE_LENGTH * answer.duration])
    curves = np.zeros((len(times) - 1, len(labels)))
    for event, (first, last) in zip(found, np.searchsorted(times, edges), strict=True):
        confidence = max(round(event.confidence * CONFIDENCE_STEPS), 1) / CONFIDENCE_STEPS
        during = curves[first:last, labels.index(event.label)]
        np.maximum(during, confidence, out=during)
    return times, curves
