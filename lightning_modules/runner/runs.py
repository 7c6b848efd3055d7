"""Run folders: their names and files, and which of them are the folds or the seeds of one experiment."""

import json
import re
from collections import defaultdict
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sonoform.errors import SonoformError
from sonoform.files import digest, write_text
from sonoform.lightning_modules.runner.settings import UNHASHED, read_yaml
from sonoform.lightning_modules.runner.tasks import TASKS

METRICS_FORMAT = 2  # since 2, "event_f" is always of onsets and offsets
BEST = "best.ckpt"
LAST = "last.ckpt"
CONFIG = "config.yaml"
LOCK = ".lock"  # held by the job that works on the run
METRICS = "metrics.json"
REPORT = "report.txt"
TRAINED = "trained.json"  # written when training ends: what trained `BEST`, and its score
NOT_SCORES = ("format", "experiment", "fold", "data", "code")  # keys of `METRICS`
# What a run's `config.yaml` says about the run. These are not settings.
RECORD_KEYS = ("config_name", "weights", "git_commit", "code", "own_code", "data_fingerprint", "hardware")
SEED = "seed_everything"
# What may differ between the `config.yaml` of two repeats. So may the settings in `UNHASHED`.
ABOUT_THE_RUN = (SEED, "config_name", "weights", "git_commit", "code", "hardware")

LONGEST_NAME = 60  # characters, in a folder's name

_FOLD = re.compile(r"(.*)-fold(\d+)")


@dataclass(frozen=True)
class Run:
    """One fold of one experiment.

    Attributes:
        runs: The folder of all runs.
        experiment: Its name, which ends in a hash of its settings and data.
        fold: From 0, or None for data without folds.
        data: The data source's name.
    """

    runs: Path
    experiment: str
    fold: int | None
    data: str

    @property
    def name(self) -> str:
        """The name of its folder."""
        return self.experiment if self.fold is None else f"{self.experiment}-fold{self.fold}"

    @property
    def folder(self) -> Path:
        """Where all its files go."""
        return self.runs / self.name

    @property
    def best(self) -> Path:
        """The weights with the best validation score."""
        return self.folder / BEST

    @property
    def last(self) -> Path:
        """The checkpoint to resume from."""
        return self.folder / LAST

    @property
    def metrics(self) -> Path:
        """Written last, so a run that has this file is finished."""
        return self.folder / METRICS

    def results(self) -> dict[str, Any]:
        """Read the run's `metrics.json`."""
        return read_metrics(self.folder)

    def scores(self) -> dict[str, Any]:
        """Read the run's `metrics.json`, without the keys that identify the run."""
        return {name: value for name, value in self.results().items() if name not in NOT_SCORES}

    def finish(self, metrics: dict[str, Any]) -> None:
        """Write `metrics.json`, with the keys that identify the run. This marks the run as finished."""
        about = {"experiment": self.experiment, "fold": self.fold, "data": self.data}
        write_metrics(self.folder, about | metrics)

    def find_trained(self, training: str) -> Path | None:
        """Find the folder of a run, this one first, whose weights came from the training of this digest."""
        for folder in (self.folder, *sorted(self.runs.glob("*/"))):
            has_weights = (folder / TRAINED).is_file() and (folder / BEST).is_file()
            if has_weights and read_json(folder / TRAINED)["training"] == training:
                return folder
        return None


def read_json(path: Path) -> dict[str, Any]:
    """Read the JSON file `path`, or name it and its fault."""
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise SonoformError(f"{path}: not valid JSON ({error})") from error


def write_json(path: Path, values: dict[str, Any]) -> None:
    """Write `values` to the file `path`, whole or not at all."""
    write_text(path, json.dumps(values, indent=2, ensure_ascii=False) + "\n")


def read_metrics(folder: Path) -> dict[str, Any]:
    """Read the `metrics.json` in `folder`, with the names that its scores have today."""
    metrics = read_json(folder / METRICS)
    if not isinstance(metrics, dict) or not isinstance(metrics.get("format", 1), int):
        raise SonoformError(f"{folder / METRICS}: not the scores of a sonoform run")
    if metrics.get("format", 1) > METRICS_FORMAT:
        raise SonoformError(f"{folder / METRICS}: made by a newer sonoform; upgrade to open it")
    return with_current_names(metrics, metrics.get("format", 1))


def with_current_names(scores: Any, metrics_format: int) -> Any:
    """Rename what is in `scores`, any nest of dicts and lists from a run of this `metrics_format`."""
    if metrics_format > 1 or not isinstance(scores, dict | list):
        return scores
    if isinstance(scores, list):
        return [with_current_names(row, metrics_format) for row in scores]
    renamed = {"event_f": "onset_f"} if "exact_match" in scores else {}  # mixtures were scored by onsets
    return {renamed.get(name, name): with_current_names(x, metrics_format) for name, x in scores.items()}


def write_metrics(folder: Path, metrics: dict[str, Any]) -> None:
    """Write `metrics.json` into `folder`, with its format's number."""
    write_json(folder / METRICS, {"format": METRICS_FORMAT} | metrics)


def split_name(name: str) -> tuple[str, int]:
    """Return the experiment and the fold in the `name` of a run's folder. Data without folds has fold 0."""
    match = _FOLD.fullmatch(name)
    return (match[1], int(match[2])) if match else (name, 0)


def folder_safe_name(name: str) -> str:
    """Return a run's `name` as its folder spells it, in characters that need no quotes in a shell."""
    return re.sub(r"[^\w.+-]", "_", name)[:LONGEST_NAME]


def experiment_task(experiment: str) -> str:
    """Return the task with which the name of an `experiment` starts."""
    return experiment.partition("-")[0]


def find_experiments(runs: Path, prefix: str) -> list[str]:
    """Return the experiments under `runs` whose names start with `prefix`, the oldest first."""
    folders = sorted(runs.glob("*-*/"), key=lambda folder: folder.stat().st_mtime)
    folders = [folder for folder in folders if _FOLD.fullmatch(folder.name) or (folder / CONFIG).exists()]
    names = [split_name(folder.name)[0] for folder in folders if experiment_task(folder.name) in TASKS]
    return [name for name in dict.fromkeys(names) if name.startswith(prefix)]


def fold_folders(runs: Path, experiment: str) -> dict[int, Path]:
    """Return the folder of each fold of an `experiment` under `runs` that has been started, in order."""
    folders = {}
    for folder in runs.glob("*/"):
        name, fold = split_name(folder.name)
        if name == experiment:
            folders[fold] = folder
    return dict(sorted(folders.items()))


def finished_folds(runs: Path, experiment: str) -> dict[int, dict[str, Any]]:
    """Return the metrics of each finished fold of an `experiment` under `runs`."""
    folders = fold_folders(runs, experiment)
    return {fold: read_metrics(folder) for fold, folder in folders.items() if (folder / METRICS).exists()}


def missing_folds(runs: Path, experiment: str) -> list[int]:
    """Return the folds of an `experiment` under `runs` that are not finished."""
    finished = finished_folds(runs, experiment)
    has_folds = not (runs / experiment).is_dir()
    task = TASKS.get(experiment_task(experiment))
    usual = task.folds if task and has_folds else 1
    count = max((metrics.get("folds", usual) for metrics in finished.values()), default=usual)
    return sorted({*range(count), *fold_folders(runs, experiment)} - finished.keys())


def finished_config(runs: Path, experiment: str) -> dict[str, Any]:
    """Read the `config.yaml` of an `experiment`'s first finished fold. With none, the result is empty."""
    for folder in fold_folders(runs, experiment).values():
        if (folder / CONFIG).exists() and (folder / METRICS).exists():
            return read_yaml(folder / CONFIG)
    return {}


def seed_groups(runs: Path, experiments: Sequence[str]) -> list[dict[str, Any]]:
    """Group the `experiments` that differ only in their seed. Each group maps two or more names to seeds."""
    groups: dict[str, dict[str, Any]] = defaultdict(dict)
    for experiment in experiments:
        if config := finished_config(runs, experiment):
            groups[digest(result_settings(config))][experiment] = config.get(SEED)
    # Two experiments with one seed differ in something that their configs do not show.
    return [seeds for seeds in groups.values() if len(set(seeds.values())) == len(seeds) > 1]


def result_settings(config: dict[str, Any]) -> dict[str, Any]:
    """Return the part of a run's `config` that decides its results, but for the seed."""
    settings = {key: deepcopy(value) for key, value in config.items() if key not in ABOUT_THE_RUN}
    for section, keys in UNHASHED.items():
        values = settings.get(section, {})
        for key in keys:
            values.get("init_args", values).pop(key, None)
    return settings
