"""After training: every way of turning the labeler's output into sections, scored on the test songs."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Literal

import numpy as np
import torch
from torchmetrics.functional.classification import multiclass_confusion_matrix

from sonoform.datamodules.songs.corpus import Song
from sonoform.datamodules.songs.datamodule import SongData
from sonoform.datamodules.songs.features import load_features
from sonoform.exports.plots import draw_timeline
from sonoform.inference.hhsmm.model import DEFAULT_SETTINGS, PAPER_SETTINGS
from sonoform.lightning_modules.commands.evaluate import seen_songs, shortest_silence
from sonoform.lightning_modules.labeler.module import LabelerModule
from sonoform.lightning_modules.published import SECTIONS
from sonoform.lightning_modules.runner.report import Evaluation, Report, draw_confusion
from sonoform.lightning_modules.runner.tables import Rows
from sonoform.results import Span
from sonoform.sections.published import PublishedMethods, frame_runs
from sonoform.sections.scores import SCORES, calibration, frame_labels, mean_scores, score_song

METHODS = ("language_model", "vote", "network", "fusion", "hybrid", "joint", "hhsmm", "hhsmm_mfcc")

Estimates = Mapping[str, Sequence[Span]]


def _scores(songs: Sequence[Song], estimates: Sequence[Estimates]) -> dict[str, dict[str, float]]:
    """The mean over songs, by method. The HHSMM alone gives no names, so it has no accuracy."""
    pairs = list(zip(songs, estimates, strict=True))
    scores = {
        name: mean_scores([score_song(song.sections, found[name]) for song, found in pairs])
        for name in METHODS
    }
    del scores["hhsmm"]["accuracy"], scores["hhsmm_mfcc"]["accuracy"]
    return scores


def _by_measure(scores: dict[str, dict[str, float]]) -> dict[str, dict[str, float]]:
    return {
        measure: {name: row[measure] for name, row in scores.items() if measure in row} for measure in SCORES
    }


class FusionCallback(Evaluation):
    """Combines the best checkpoint's posteriors with the HHSMM, and decodes them jointly.

    Args:
        split: Which songs to score. Choose settings on "validation".
        hhsmm: "paper" fits the HHSMM from a random start, as published.
        weight: The paper's beta, the network's weight against the trigram.
        candidates: The paper's alpha, how many labels each cluster may take.
        timelines: The most songs to draw.
    """

    def __init__(
        self,
        split: Literal["test", "validation"] = "test",
        hhsmm: Literal["default", "paper"] = "default",
        weight: float = 6.0,
        candidates: int = 3,
        timelines: int = 100,
        seed: int = 0,
    ) -> None:
        self.split, self.timelines, self.seed = split, timelines, seed
        self.options = PAPER_SETTINGS if hhsmm == "paper" else DEFAULT_SETTINGS, weight, candidates

    def evaluate(self, module: LabelerModule, datamodule: SongData) -> Report:
        labels, split = datamodule.labels, self.split
        songs = datamodule.test if split == "test" else datamodule.validation
        others = datamodule.train + (datamodule.validation if split == "test" else [])
        model = module.as_model(others)
        methods = PublishedMethods(
            labels, ((s.sections, load_features(s)["beats"]) for s in others), *self.options
        )
        sources = list(dict.fromkeys(song.source for song in songs))

        def estimate(song: Song) -> dict[str, Any]:
            features = load_features(song)
            evidence = model.listen(features[model.front_end])
            joint = model.decode(evidence, float(features["duration"]), shortest_silence(song.source))
            network = frame_runs(evidence.labels, labels)
            return {"network": network, "joint": joint, **methods(features, evidence.labels, self.seed)}

        with ThreadPoolExecutor(torch.get_num_threads()) as pool:
            estimates = list(pool.map(estimate, songs))

        scores, pairs = _scores(songs, estimates), list(zip(songs, estimates, strict=True))
        error, reliability = calibration([(song.sections, found["joint"]) for song, found in pairs])
        metrics: dict[str, Any] = {
            "split": split,
            "songs": len(songs),
            "labels": labels,
            "calibration_error": error,
        }
        metrics["trained_on"] = seen_songs(model, songs)  # by the model that was fine-tuned
        report = Report(metrics | _by_measure(scores), {f"{split}-scores": self._rows(scores, labels)})
        for name in sources if len(sources) > 1 else ():
            part = _scores(
                *zip(*((song, found) for song, found in pairs if song.source == name), strict=True)
            )
            report.metrics.setdefault("sources", {})[name] = _by_measure(part)
            report.tables[f"{split}-scores-{name}"] = self._rows(part, labels)
        report.tables["confidence"] = reliability

        for song, found in pairs[: self.timelines]:
            rows = {"truth": song.sections} | {name: found[name] for name in ("network", "fusion", "joint")}
            title = f"{song.id} ({song.source})"
            report.figures[f"timeline-{song.id.replace('/', '-')}"] = draw_timeline(
                rows, found["joint"][-1].end, title
            )
        for name in ("fusion", "joint"):
            frames = np.hstack([frame_labels(song.sections, found[name]) for song, found in pairs])
            truth, answers = torch.from_numpy((frames[..., None] == labels).argmax(2))
            counts = multiclass_confusion_matrix(answers, truth, max(len(labels), 2))[
                : len(labels), : len(labels)
            ]
            report.figures[f"confusion-{name}"] = draw_confusion(counts, labels)
        return report

    def _rows(self, scores: dict[str, dict[str, float]], labels: list[str]) -> Rows:
        rows: Rows = [{"method": name} | row for name, row in scores.items()]
        for row in rows if self.run.data.startswith("rwc") and len(labels) == 10 else ():
            row["published accuracy (recordings)"] = SECTIONS.get(row["method"], {}).get("accuracy")
        return rows
