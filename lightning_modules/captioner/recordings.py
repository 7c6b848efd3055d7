"""Training and scoring the detector on recordings with timed labels."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Any, Literal

import numpy as np

from sonoform.audio import stream_audio
from sonoform.captions import RATE
from sonoform.captions.analysis import TASK
from sonoform.choices import Choice
from sonoform.datamodules.sounds.timed_labels import Labelled, labels_of
from sonoform.lightning_modules.captioner.calibration import calibrate
from sonoform.lightning_modules.captioner.detector import CALIBRATION_SIZE, DetectorModule
from sonoform.lightning_modules.captioner.event_report import event_report
from sonoform.lightning_modules.captioner.event_scores import import_scorer, merged
from sonoform.lightning_modules.captioner.label_matching import LabelMatch
from sonoform.lightning_modules.runner.report import Evaluation, Report
from sonoform.weights import load_model, model_path, read_description, save_model

SHORT_PAUSES = 5  # the percentile of the labels' pauses up to which the decoder joins like sounds


class RecordingsModule(DetectorModule):
    """The detector, whose model file also follows the labels' habits and lists what it has learned from.

    Attributes:
        trained_on: The `Labelled.marks` of the recordings that it was trained or tuned on, before this
            run and, after `export`, in it.
    """

    trained_on: Sequence[str] = ()

    def _start_from(self, model: str, network: Choice | None, trust: Sequence[str]) -> None:
        super()._start_from(model, network, trust)
        self.trained_on = listed_recordings(read_description(model_path(model, TASK))) or ()

    def is_calibrated_on(self, datamodule: Any) -> bool:
        """`export` calibrates later, once the decoder is set."""
        return False

    def export(self, path: Path, datamodule: Any) -> None:
        """Set the decoder and the confidences from the recordings of `datamodule`, and write `path`."""
        super().export(path, datamodule)
        decoding = self.detector.decoding
        pause = shortest_pause(datamodule.recordings["train"], decoding.longest_pause)
        self.detector = replace(self.detector, decoding=replace(decoding, longest_pause=pause))
        trials = datamodule.trials("validation", CALIBRATION_SIZE)
        if datamodule.holdout and trials["unedited"]:
            self.detector = replace(self.detector, calibration=calibrate(self.detector, trials))

        learned = [*datamodule.recordings["train"], *datamodule.recordings["validation"]]
        marks = {mark for recording in learned for mark in recording.marks}
        self.trained_on = sorted(marks.union(self.trained_on))

        tensors, description = load_model(path, TASK)
        description["settings"] |= self.detector.settings
        description["trained_on"]["recordings"] = self.trained_on
        save_model(path, TASK, tensors, description)


def listed_recordings(description: dict[str, Any]) -> list[str] | None:
    """Return the `Labelled.marks` in a model file's `description`, or None if it lists no training audio."""
    trained_on = description.get("trained_on")
    return trained_on.get("recordings") if isinstance(trained_on, dict) else None


def shortest_pause(recordings: Sequence[Labelled], most: float) -> float:
    """Return how many seconds apart two like sounds are when the labels of `recordings` make them two.

    Some data sets label each bark, and some a whole bout. It is never more than `most`.
    """
    pauses = [
        later.start - earlier.end
        for recording in recordings
        for earlier, later in pairwise(merged(recording.events))
        if earlier.label == later.label
    ]
    if not pauses:
        return most
    return min(float(np.percentile(pauses, SHORT_PAUSES)) / 2, most)


class RecordingsEvaluation(Evaluation):
    """Reports segment F, event F and PSDS on whole recordings, as `sonoform evaluate` does.

    Args:
        split: The recordings to score on. Use validation while choosing settings.
    """

    def __init__(self, split: Literal["test", "validation"] = "test") -> None:
        import_scorer()  # if it is missing, say so before training
        self.split = split

    def evaluate(self, module: Any, datamodule: Any) -> Report:
        """Score the detector of `module` on the chosen recordings of `datamodule`."""
        recordings = datamodule.recordings[self.split]
        found = [module.detector.events(stream_audio(recording.path, RATE)) for recording in recordings]
        matches = {label: LabelMatch([label], "name") for label in labels_of(recordings)}
        report = event_report(recordings, found, matches, module.trained_on)
        report.metrics |= {"split": self.split, "threshold": module.detector.calibration.threshold}
        report.warnings += datamodule.warnings
        return report
