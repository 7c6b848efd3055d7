"""Scoring a trained detector: on mixtures, on whole clips, and over real backgrounds."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from sonoform.captions import UNKNOWN
from sonoform.captions.detection.detector import Detector
from sonoform.datamodules.sounds.clip_data import LEFT_OUT
from sonoform.datamodules.sounds.mixtures import Mixture
from sonoform.errors import SonoformError
from sonoform.lightning_modules.captioner.clip_scores import (
    Pairs,
    background_scores,
    dominant_label,
    reliability,
    whole_clip_scores,
)
from sonoform.lightning_modules.captioner.evaluation import CaptionEvaluation
from sonoform.lightning_modules.runner.report import Report
from sonoform.lightning_modules.runner.tables import Rows
from sonoform.lightning_modules.scoring.items import Item, plain_spans


class DetectorEvaluation(CaptionEvaluation):
    """Scores the detector as its model file holds it.

    Args:
        trial_size: How many sounds to put in real backgrounds.
    """

    def __init__(self, trial_size: int = 300, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        if trial_size < 0:
            raise SonoformError(f"evaluation.trial_size must be 0 or more, not {trial_size}")
        self.trial_size = trial_size

    def captioner(self, module: Any) -> Detector:
        """Return the detector that `module` has exported."""
        return module.detector

    def evaluate(self, module: Any, datamodule: Any) -> Report:
        """Score the detector of `module` on the chosen recordings of `datamodule`."""
        report = super().evaluate(module, datamodule)
        eval_sets = datamodule.eval_sets(self.split, self.trial_size)
        answers = {kind: _answer(module.detector, recordings) for kind, recordings in eval_sets.items()}
        tables = eval_set_tables(answers)
        tables["reliability"] = reliability([pair for pairs in answers.values() for pair in pairs])
        report.metrics |= tables | {"threshold": module.detector.calibration.threshold}
        main_table = report.tables.pop("scores")
        if tables["unedited"]:
            main_table[0]["main_label"] = tables["unedited"][0]["main_label"]
        report.tables = (
            {"scores": main_table} | {name: rows for name, rows in tables.items() if rows} | report.tables
        )
        report.tables["wrong_main_labels"] = [
            {"truth": truth[0].label, "answer": dominant_label(found)}
            for truth, found in answers["unedited"]
            if dominant_label(found) not in (truth[0].label, UNKNOWN)
        ]
        for index, (truth, found) in enumerate(answers["unedited"]):
            scores = {"main_label": float(dominant_label(found) == truth[0].label)}
            report.items.append(
                Item(f"clip-{index}", "unedited", scores, plain_spans(truth), plain_spans(found))
            )
        return report


def _answer(detector: Any, recordings: Sequence[Mixture]) -> Pairs:
    return [(truth, detector.events([samples])[0]) for samples, truth in recordings]


def eval_set_tables(answers: dict[str, Pairs]) -> dict[str, Rows]:
    """Return the tables "unedited", "in_beds" and "left_out", from the `answers` on each evaluation set."""
    tables: dict[str, Rows] = {"unedited": [], "in_beds": [], "left_out": []}
    if pairs := answers["unedited"]:
        tables["unedited"].append(_sizes(pairs) | whole_clip_scores(pairs))
    if pairs := answers["over backgrounds"]:
        tables["in_beds"].append({"recordings": len(pairs)} | background_scores(pairs))
    if pairs := answers[LEFT_OUT]:
        not_named = float(np.mean([dominant_label(found) == UNKNOWN for _, found in pairs]))
        tables["left_out"].append(_sizes(pairs) | {"not_named": not_named})
    return tables


def _sizes(pairs: Pairs) -> dict[str, float]:
    return {"recordings": len(pairs), "classes": len({truth[0].label for truth, _ in pairs})}
