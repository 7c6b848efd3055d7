"""Scoring files of sound events, as `sonoform evaluate` scores a model's."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

from sonoform.annotations.cells import parse_time, read_text
from sonoform.annotations.events import read_detections, read_events
from sonoform.annotations.jams import is_jams, jams_contents
from sonoform.captions.text.vocabulary import Vocabulary, name_key
from sonoform.datamodules.sounds.source_recordings import FILE_COLUMNS, read_named_columns
from sonoform.datamodules.sounds.timed_labels import unify_spellings
from sonoform.errors import SonoformError, some_of
from sonoform.lightning_modules.metrics.events import (
    EventPrediction,
    label_rows,
    recording_scores,
    score_events,
)
from sonoform.lightning_modules.metrics.label_matching import map_to_labels, match_labels, matches_text
from sonoform.lightning_modules.scoring.file_pairs import (
    AnnotationRef,
    AnnotationSet,
    Pairing,
    ScoreReport,
    pair_sources,
    recording_name,
)
from sonoform.results import Span
from sonoform.results.validation import LONGEST_SECONDS

NEED_DURATIONS = ("psds1", "psds2")  # they count false positives by the hour
SHORTEST_RECORDING = 1.0  # seconds, for one with no events on either side


def score_sounds(
    references: AnnotationSet,
    estimates: AnnotationSet,
    given: Mapping[str, Sequence[str]],
    durations: Path | None,
    by_file: bool,
) -> ScoreReport:
    """Score the recordings that both sides have.

    Args:
        references: The truth.
        estimates: A system's answers. A recording that its table does not list is one where it found nothing.
        given: The user's own choice of the estimates' classes for some of the references' labels.
        durations: A table of each recording's length, for files that do not state it.
        by_file: Whether to score each recording on its own too.

    Raises:
        SonoformError: If a file that has a partner cannot be read, or no label has a class.
    """
    report = ScoreReport()
    true_sources = _sources(references, report)
    estimated_sources = _sources(estimates, report)
    pairing = pair_sources(references, list(true_sources), estimates, list(estimated_sources))
    pairs = _with_silent_recordings(report, pairing, references, estimates, bool(estimated_sources))
    if not pairs:
        return report

    truths = {name: true_sources[reference] for name, (reference, _) in pairs.items()}
    unify_spellings(truths)
    detections = {path: read_detections(path) for path in {estimate.path for _, estimate in pairs.values()}}
    found = [detections[estimate.path].get(estimate.recording, []) for _, estimate in pairs.values()]
    labels = sorted({event.label for truth in truths.values() for event in truth})
    classes = sorted({event.label for events in found for event in events})
    if not labels:
        raise SonoformError(f"{references.root}: the references have no events")
    named = [
        name for names in given.values() for name in names if name_key(name) not in map(name_key, classes)
    ]
    matches = match_labels(labels, Vocabulary.for_labels(dict.fromkeys([*classes, *named])), given)

    listed = _read_durations(durations) if durations else {}
    answers = []
    unknown_lengths = []
    for (name, pair), truth, events in zip(pairs.items(), truths.values(), found, strict=True):
        last = max((event.end for event in [*truth, *events]), default=SHORTEST_RECORDING)
        if last > LONGEST_SECONDS:
            raise SonoformError(f"{pair[0]} or its estimate lasts more than 24 hours; are these seconds?")
        duration = (
            listed.get(recording_name(name))
            or _duration(estimates, pair[1])
            or _duration(references, pair[0])
        )
        if not duration:
            unknown_lengths.append(name)
        answers.append(EventPrediction(truth, map_to_labels(events, matches), duration or last))
        report.add_file(name, pair, recording_scores(answers[-1]) if by_file else {})

    _add_scores(report, answers, labels, unknown_lengths)
    mapping = {label: match.classes for label, match in matches.items()}
    report.summary["mapping"] = mapping
    report.notes.append(matches_text(matches))
    if unscored := [name for name in classes if not any(name in names for names in mapping.values())]:
        report.warnings.append(
            f"no reference label means {len(unscored)} of the estimates' classes ({some_of(unscored)}), "
            "so those are not scored; --map LABEL=CLASS pairs them"
        )
    return report


def _with_silent_recordings(
    report: ScoreReport, pairing: Pairing, references: AnnotationSet, estimates: AnnotationSet, has_rows: bool
) -> dict[str, tuple[AnnotationRef, AnnotationRef]]:
    """The pairs, and one for each reference that a table of estimates does not list."""
    report.references = pairing.references
    report.estimates = pairing.estimates
    pairs = dict(pairing.pairs)
    tables = [source.path for _, source in pairs.values() if source.recording]
    if not has_rows and estimates.root.is_file() and "sounds" in estimates.kinds[estimates.root]:
        tables = [estimates.root]  # which has only its header
    if tables and pairing.references:
        silent = _unpaired_references(pairing, references.root)
        pairs |= {name: (source, AnnotationRef(tables[0], name)) for name, source in silent.items()}
        report.references = []
        report.warnings.append(
            f"the estimates do not list {len(silent)} recordings ({some_of(list(silent))}), "
            "so their events count as missed"
        )
    return pairs


def _unpaired_references(pairing: Pairing, root: Path) -> dict[str, AnnotationRef]:
    """The references that have no estimate, by name. Files that share a stem also have their folder in it."""
    paired = [reference for reference, _ in pairing.pairs.values()]
    stems = Counter(recording_name(x.recording or x.path.stem) for x in [*paired, *pairing.references])
    named = {}
    for source in pairing.references:
        name = source.recording or source.path.stem
        if not source.recording and stems[recording_name(name)] > 1:
            name = (source.path.relative_to(root).parent / name).as_posix()
        named[name] = source
    return named


def _add_scores(
    report: ScoreReport, answers: Sequence[EventPrediction], labels: list[str], unknown_lengths: list[str]
) -> None:
    scores = score_events(answers, labels)
    by_label = label_rows(answers, scores)
    overall: dict[str, float | None] = dict(scores.overall)
    if unknown_lengths:
        for row in (overall, *by_label.values()):
            row.update(dict.fromkeys(NEED_DURATIONS))
        report.notes.append(
            f"PSDS needs the length of each recording ({some_of(unknown_lengths)}): give --durations."
        )
    report.summary = {"recordings": len(answers), **overall, "by_label": by_label}
    report.tables[f"Sounds: {len(labels)} labels in {len(answers)} recordings"] = [dict(overall)]
    report.tables["By label"] = [{"label": label} | row for label, row in by_label.items()]


def _sources(side: AnnotationSet, report: ScoreReport) -> dict[AnnotationRef, list[Span]]:
    """Each recording's events. Text in a folder that is not a table of events gets a warning."""
    sources: dict[AnnotationRef, list[Span]] = {}
    for path in side.having("sounds"):
        try:
            sources |= {AnnotationRef(path, name): events for name, events in read_events(path).items()}
        except SonoformError as error:
            if path == side.root or _has_times(path):
                raise
            report.warnings.append(f"not used: {error}")
    return sources


def _has_times(path: Path) -> bool:
    """Whether some row has two times, so that a fault in the file is a fault in a table of events."""
    lines = path.read_text("utf-8-sig", "replace").replace("\0", "").splitlines()
    rows = [line.replace(",", " ").replace(";", " ").split() for line in lines]
    return any(sum(parse_time(cell) is not None for cell in cells) >= 2 for cells in rows)


def _duration(side: AnnotationSet, source: AnnotationRef) -> float | None:
    if source.path in side.results:
        return side.results[source.path].result.duration
    if source.recording is None and is_jams(text := read_text(source.path)):
        return jams_contents(source.path, text)[1]
    return None


def _read_durations(path: Path) -> dict[str, float]:
    durations = {}
    for number, row in read_named_columns(path, [FILE_COLUMNS, ["duration"]]).items():
        seconds = parse_time(row["duration"]) or math.nan
        if not 0 < seconds <= LONGEST_SECONDS:
            raise SonoformError(
                f"{path}:{number}: the duration should be in seconds, not {row['duration'][:40]!r}"
            )
        durations[recording_name(next(row[name] for name in FILE_COLUMNS if name in row))] = seconds
    return durations
