"""Scores of timed sound events.

Segment F, event F and PSDS come from sed_scores_eval, with the settings of DCASE's task 4. Onset F is counted
here, because every captioner's run reports it, and that library is an optional extra.
"""

import warnings
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from sonoform.errors import SonoformError
from sonoform.results import Event, Span

SEGMENT = 1.0  # seconds
ONSET_COLLAR = 0.2  # seconds
ROUNDING = 1e-9  # seconds, so that 3.0 - 2.8 is within that collar
COLLARS = {"onset_collar": ONSET_COLLAR, "offset_collar": 0.2, "offset_collar_rate": 0.2}
PSDS1 = {"dtc_threshold": 0.7, "gtc_threshold": 0.7, "alpha_st": 1.0}
PSDS2 = {"dtc_threshold": 0.1, "gtc_threshold": 0.1, "alpha_st": 1.0}
CROSS_TRIGGERS = {"cttc_threshold": 0.3, "alpha_ct": 0.5}  # of PSDS2
MAX_FALSE_POSITIVES = 100.0  # an hour
CONFIDENCE_STEPS = 100  # the library's memory grows with the number of thresholds
LOWEST_THRESHOLD = 0.5 / CONFIDENCE_STEPS  # a threshold that every event passes
TIME_DECIMALS = 4
# At its lowest threshold the library takes a whole score curve for one detection, which would give credit to
# a model that says nothing. On a curve that runs on for so many times the recording, it is never right.
CURVE_LENGTH = 1000


class EventPrediction(NamedTuple):
    """The true and the detected events of a recording of `duration` seconds, in the same labels."""

    truth: Sequence[Span]
    found: Sequence[Event]
    duration: float


class EventScores(NamedTuple):
    """The measures over all labels, and those of each."""

    overall: dict[str, float]
    by_label: dict[str, dict[str, float]]


def onset_scores(recordings: Iterable[tuple[Sequence[Event], Sequence[Event]]]) -> dict[str, float]:
    """Score events that match if they share a label and start within `ONSET_COLLAR`.

    Args:
        recordings: The true events and the found ones of each, in order of onset.

    Returns:
        "onset_f", pooled over them all. If any matched event has a true direction, also the mean
        "direction_error" in degrees.
    """
    events = 0
    matches = []
    for truth, found in recordings:
        events += len(truth) + len(found)
        matches += _match_onsets(truth, found)
    scores = {"onset_f": 2 * len(matches) / max(events, 1)}
    # A prediction with no direction counts as the centre.
    errors = [
        abs(true.direction - (said.direction or 0)) for true, said in matches if true.direction is not None
    ]
    if errors:
        scores["direction_error"] = float(sum(errors) / len(errors))
    return scores


def _match_onsets(truth: Sequence[Event], answer: Sequence[Event]) -> list[tuple[Event, Event]]:
    """Both are in order of onset, so taking the first that fits gives the most pairs."""
    free = list(answer)
    pairs = []
    for event in truth:
        for found in free:
            if found.label == event.label and abs(found.start - event.start) <= ONSET_COLLAR + ROUNDING:
                free.remove(found)
                pairs.append((event, found))
                break
    return pairs


def import_scorer() -> ModuleType:
    """Import sed_scores_eval, or name the extra that installs it."""
    try:
        with warnings.catch_warnings(action="ignore"):  # of its dependencies' age
            import sed_scores_eval
    except ModuleNotFoundError as error:
        raise SonoformError(
            f"scoring timed labels needs {error.name}: pip install 'sonoform[sed]'"
        ) from error
    return sed_scores_eval


def score_events(answers: Sequence[EventPrediction], labels: Sequence[str]) -> EventScores:
    """Score recordings together. Events of one label that touch or overlap are one, as in DCASE's data.

    Args:
        answers: One for each recording.
        labels: The labels to score. Each must be in some recording's truth. Events of any other are ignored.

    Returns:
        "segment_f" and "event_f" at the model's own threshold, and "psds1" and "psds2" over every higher
        one. Overall, each F is a mean over labels, and also pooled as "segment_f_micro" and "event_f_micro".
    """
    scorer = import_scorer()
    columns = _columns(labels)
    truth, confidences, durations = _library_inputs(answers, labels)

    def psds(settings: dict[str, float]) -> Any:
        return scorer.intersection_based.psds(
            confidences, truth, durations, max_efpr=MAX_FALSE_POSITIVES, **settings
        )[:2]

    (segment_f, *_), (event_f, *_) = _f_scores(truth, confidences, durations)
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


def recording_scores(answer: EventPrediction) -> dict[str, float]:
    """Return "event_f" and "segment_f" of one `answer`, pooled over labels. With no events it has neither."""
    labels = sorted({event.label for event in (*answer.truth, *answer.found)})
    if not labels:
        return {}
    # The library refuses a label with no true event. So each gets one, in another recording, which is missed.
    filler = EventPrediction([Span(0, SEGMENT, label) for label in labels], [], SEGMENT)
    segments, events = _f_scores(*_library_inputs([answer, filler], labels))
    columns = _columns(labels).values()
    scores = {}
    for name, (_, _, _, counts) in {"event_f": events, "segment_f": segments}.items():
        hits = sum(counts[column]["tps"] for column in columns)
        false_alarms = sum(counts[column]["fps"] for column in columns)
        true = sum(counts[column]["n_ref"] for column in columns) - len(filler.truth)
        scores[name] = float(2 * hits / max(true + hits + false_alarms, 1))
    return scores


def label_rows(answers: Sequence[EventPrediction], scores: EventScores) -> dict[str, dict[str, Any]]:
    """Return each label's number of true "events" in `answers`, and its `scores`."""
    counts = Counter(event.label for answer in answers for event in merge_overlapping(answer.truth))
    return {label: {"events": counts[label]} | row for label, row in scores.by_label.items()}


def _columns(labels: Sequence[str]) -> dict[str, str]:
    """The library keeps some names for itself, such as "onset" and "macro_average"."""
    return {label: f"class{number}" for number, label in enumerate(labels)}


def _library_inputs(answers: Sequence[EventPrediction], labels: Sequence[str]) -> tuple[dict, dict, dict]:
    """By recording: the true events, the table of confidences, and the duration."""
    columns = _columns(labels)
    truth = {}
    confidences = {}
    durations = {}
    for number, answer in enumerate(answers):
        name = f"recording{number}"
        truth[name] = [
            (x.start, x.end, columns[x.label]) for x in merge_overlapping(answer.truth) if x.label in columns
        ]
        confidences[name] = _score_table(*_score_curves(answer, labels), list(columns.values()))
        durations[name] = answer.duration
    return truth, confidences, durations


def _f_scores(truth: dict, confidences: dict, durations: dict) -> tuple[Any, Any]:
    """For segments and for events: the F, precision, recall and counts of each column."""
    scorer = import_scorer()
    segments = scorer.segment_based.fscore(
        confidences, truth, durations, LOWEST_THRESHOLD, segment_length=SEGMENT
    )
    events = scorer.collar_based.fscore(confidences, truth, LOWEST_THRESHOLD, **COLLARS)
    return segments, events


def merge_overlapping(events: Sequence[Span]) -> list[Span]:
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


def _score_curves(answer: EventPrediction, labels: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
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
