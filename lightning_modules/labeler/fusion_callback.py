"""The labeler's evaluation: each method of decoding its output into sections, scored on the test songs."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
from matplotlib.figure import Figure

from sonoform.datamodules.songs.corpus import Song
from sonoform.datamodules.songs.datamodule import SongData
from sonoform.datamodules.songs.features import OurFrames, load_features, song_grid
from sonoform.datamodules.songs.sources.table import about
from sonoform.datamodules.songs.vocabulary import label_mapping, mapping_text, unknown_word_warnings
from sonoform.errors import SonoformError
from sonoform.exports.plots import draw_confusion, draw_timeline
from sonoform.exports.text import lab_text
from sonoform.inference.hhsmm.model import DEFAULT_SETTINGS, PAPER_SETTINGS
from sonoform.lightning_modules.labeler.leaks import leak_warnings, seen_songs
from sonoform.lightning_modules.labeler.module import LabelerModule
from sonoform.lightning_modules.metrics.published_scores import SECTIONS
from sonoform.lightning_modules.runner.report import Evaluation, Report
from sonoform.lightning_modules.runner.tables import Rows
from sonoform.lightning_modules.scoring.items import Item, plain_spans
from sonoform.sections.labels import TEN
from sonoform.sections.metrics import (
    SCORES,
    calibration,
    extend_to_end,
    frame_labels,
    mean_scores,
    score_song,
)
from sonoform.sections.model import SectionModel
from sonoform.sections.published import PublishedMethods, frame_runs
from sonoform.threads import worker_pool

METHODS = ("language_model", "vote", "network", "fusion", "hybrid", "joint", "hhsmm", "hhsmm_mfcc")
UNLABELLED_METHODS = ("hhsmm", "hhsmm_mfcc")  # they give letters, so they have no accuracy
TIMELINE_METHODS = ("network", "fusion", "joint")
CONFUSION_METHODS = ("fusion", "joint")
PREDICTIONS = "predictions"
PAPER_WEIGHT = 6.0
PAPER_CANDIDATES = 3

ByMethod = dict[str, dict[str, float]]


class SongResult(NamedTuple):
    """One song, with each method's sections and their scores."""

    song: Song
    sections: Mapping[str, Sequence[Any]]
    scores: ByMethod


class FusionCallback(Evaluation):
    """Combines the best checkpoint's posteriors with the HHSMM, and decodes them jointly.

    Args:
        split: Which songs to score. Choose settings on "validation".
        hhsmm: "paper" fits the HHSMM from a random start, as published. "off" leaves out every method that
            needs the HHSMM, and scores only the network and the joint decoder.
        weight: The paper's beta, the network's weight against the trigram.
        candidates: The paper's alpha, how many labels each cluster may take.
        timelines: The most songs to draw.
        seed: The seed of the HHSMM's sampler.
    """

    def __init__(
        self,
        split: Literal["test", "validation"] = "test",
        hhsmm: Literal["default", "paper", "off"] | bool | None = "default",  # YAML reads `off` as false
        weight: float = PAPER_WEIGHT,
        candidates: int = PAPER_CANDIDATES,
        timelines: int = 100,
        seed: int = 0,
    ) -> None:
        self.split = split
        self.uses_hhsmm = hhsmm not in ("off", False, None)
        self.hhsmm_settings = PAPER_SETTINGS if hhsmm == "paper" else DEFAULT_SETTINGS
        self.weight = weight
        self.candidates = candidates
        self.timelines = timelines
        self.seed = seed
        if not self.uses_hhsmm and (weight, candidates, seed) != (PAPER_WEIGHT, PAPER_CANDIDATES, 0):
            raise SonoformError("evaluation.weight, candidates and seed do not apply with the HHSMM off")
        if candidates < 1 or min(timelines, seed) < 0:
            raise SonoformError("evaluation.candidates must be 1 or more, and timelines and seed 0 or more")

    def evaluate(self, module: LabelerModule, datamodule: SongData) -> Report:
        """Score every method of `module` on the chosen songs of `datamodule`."""
        if self.split == "test":
            songs = datamodule.test
            others = datamodule.train + datamodule.validation
        else:
            songs = datamodule.validation
            others = datamodule.train
        model = module.as_model(others)
        results = self._run_methods(model, datamodule, songs, others)

        # The model that was fine-tuned may know these songs, and a final model knows its validation songs.
        trained_on = [*model.trained_on, *(song.identity for song in datamodule.extra)]
        seen = seen_songs(trained_on, songs)
        error, reliability = calibration(
            [(result.song.sections, result.sections["joint"]) for result in results]
        )
        report = Report(
            metrics={
                "split": self.split,
                "songs": len(songs),
                "labels": model.labels,
                "mapping": label_mapping(datamodule.songs),
                "calibration_error": error,
                "trained_on": seen,
                **_by_measure(_means(results)),
            },
            warnings=leak_warnings(seen, len(songs)) + unknown_word_warnings(datamodule.songs, model.labels),
            notes=[mapping_text(datamodule.songs)],
        )

        if self.split == "validation" and module.fitted_weights not in (None, module.decoder_weights):
            report.notes.append(
                "The joint decoder's weights were fitted on these songs, which raises its scores."
            )
        report.tables[f"{self.split}-scores"] = _rows(results, model.labels, seen)
        sources = list(dict.fromkeys(song.source for song in songs))
        if len(sources) > 1:
            report.metrics["sources"] = {}
            for source in sources:
                of_source = [result for result in results if result.song.source == source]
                report.metrics["sources"][source] = _by_measure(_means(of_source))
                report.tables[f"{self.split}-scores-{source}"] = _rows(of_source, model.labels, seen)
        report.tables["confidence"] = reliability

        for result in results:
            _add_predictions(report, result, is_mixed=len(sources) > 1)
        for result in results[: self.timelines]:
            report.figures[f"timeline-{result.song.id.replace('/', '-')}"] = _draw_song(result)
        for method in CONFUSION_METHODS:
            if method in results[0].sections:
                counts = _confusion(results, method, model.labels)
                report.figures[f"confusion-{method}"] = draw_confusion(counts, model.labels)
        return report

    def _run_methods(
        self, model: SectionModel, datamodule: SongData, songs: Sequence[Song], others: Sequence[Song]
    ) -> list[SongResult]:
        """Find and score the sections of `songs`, with priors that are counted in `others`."""
        published = None
        if self.uses_hhsmm:
            forms = ((song.sections, load_features(song)["beats"]) for song in others)
            published = PublishedMethods(
                model.labels, forms, self.hhsmm_settings, self.weight, self.candidates
            )

        frames = OurFrames("form", model.detector) if model.front_end == "form" else datamodule.frames

        def find_sections(song: Song) -> dict[str, Sequence[Any]]:
            features = load_features(song)
            predictions = model.predict_frames(frames(song))
            sections: dict[str, Sequence[Any]] = {
                "network": frame_runs(predictions.labels, model.labels),
                "joint": model.decode(
                    predictions,
                    float(features["duration"]),
                    about(song.source).shortest_silence,
                    song_grid(song),
                ),
            }
            if published:
                sections |= published(features, predictions.labels, self.seed)
            return sections

        with worker_pool() as pool:
            found = list(pool.map(find_sections, songs))
        results = []
        for song, sections in zip(songs, found, strict=True):
            scores = {name: score_song(song.sections, sections[name]) for name in METHODS if name in sections}
            for name in scores.keys() & UNLABELLED_METHODS:
                scores[name].pop("accuracy", None)
            results.append(SongResult(song, sections, scores))
        return results


def _add_predictions(report: Report, result: SongResult, is_mixed: bool) -> None:
    """Keep each method's sections. Where data sets are mixed, a song's name starts with that of its own."""
    song = result.song
    name = f"{song.source}/{song.id}" if is_mixed else song.id
    truth = plain_spans(song.sections)
    for method, scores in result.scores.items():
        sections = extend_to_end(result.sections[method], song.sections[-1].end)
        report.items.append(Item(song.id, method, scores, truth, plain_spans(sections)))
        report.texts[f"{PREDICTIONS}/{method}/{name}.lab"] = lab_text(sections)


def _means(results: Sequence[SongResult]) -> ByMethod:
    return {
        method: mean_scores([result.scores[method] for result in results]) for method in results[0].scores
    }


def _by_measure(by_method: ByMethod) -> dict[str, dict[str, float]]:
    return {
        measure: {method: scores[measure] for method, scores in by_method.items() if measure in scores}
        for measure in SCORES
    }


def _rows(results: Sequence[SongResult], labels: Sequence[str], seen: Sequence[str]) -> Rows:
    is_published_task = tuple(labels) == TEN and results[0].song.source in ("rwc", "rwc-midi")
    leaked = sum(result.song.id in seen for result in results)
    rows = []
    for method, scores in _means(results).items():
        row: dict[str, Any] = {"method": method, **scores}
        if is_published_task:
            row["published accuracy (recordings)"] = SECTIONS.get(method, {}).get("accuracy")
        if leaked:  # in each row, because a table travels without its report
            row["songs trained on"] = f"{leaked} of {len(results)}"
        rows.append(row)
    return rows


def _draw_song(result: SongResult) -> Figure:
    rows: dict[str, Sequence[Any]] = {"truth": result.song.sections}
    rows |= {method: result.sections[method] for method in TIMELINE_METHODS if method in result.sections}
    duration = result.sections["joint"][-1].end
    return draw_timeline(rows, duration, f"{result.song.id} ({result.song.source})")


def _confusion(results: Sequence[SongResult], method: str, labels: Sequence[str]) -> np.ndarray:
    """(true label, estimated label): counts of frames."""
    counts = np.zeros((len(labels), len(labels)))
    for result in results:
        truth, estimate = frame_labels(result.song.sections, result.sections[method])
        is_true_label = truth[:, None] == np.array(labels)
        is_estimated_label = estimate[:, None] == np.array(labels)
        counts += is_true_label.T.astype(int) @ is_estimated_label
    return counts
