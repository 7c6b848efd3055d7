"""A run's folder: its name, and the files that say how far it has come."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sonoform.files import write_text

METRICS_FORMAT = 1


@dataclass(frozen=True)
class Run:
    """One fold of one experiment. The experiment's name ends in a hash of its settings and data."""

    runs: Path
    experiment: str
    fold: int | None
    data: str

    @property
    def name(self) -> str:
        return self.experiment if self.fold is None else f"{self.experiment}-fold{self.fold}"

    @property
    def folder(self) -> Path:
        return self.runs / self.name

    @property
    def last(self) -> Path:
        return self.folder / "last.ckpt"

    @property
    def metrics(self) -> Path:
        """Written last, so a run that has this file is finished."""
        return self.folder / "metrics.json"

    def results(self) -> dict[str, Any]:
        return json.loads(self.metrics.read_text(encoding="utf-8"))

    def write(self, name: str, text: str) -> None:
        write_text(self.folder / name, text)

    def finish(self, metrics: dict[str, Any]) -> None:
        about = {
            "format": METRICS_FORMAT,
            "experiment": self.experiment,
            "fold": self.fold,
            "data": self.data,
        }
        self.write(self.metrics.name, json.dumps(about | metrics, indent=2, ensure_ascii=False) + "\n")
