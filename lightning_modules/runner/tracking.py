"""Loggers. Weights & Biases is offline unless the user asks, and never the reason that a run is lost."""

import os
import re
import sys
import uuid
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pytorch_lightning.loggers import Logger, WandbLogger
from pytorch_lightning.loggers.logger import DummyLogger

from sonoform.errors import cause_of
from sonoform.files import write_text
from sonoform.lightning_modules.base import SCORE
from sonoform.lightning_modules.runner.report import Report
from sonoform.lightning_modules.runner.runs import Run
from sonoform.lightning_modules.runner.tables import Rows, as_grid
from sonoform.models.files import MODEL_FILE

SECONDS_TO_CONNECT = 30
SECONDS_TO_UPLOAD = 300
GAVE_UP = b"fatal error"  # in its own log is the only sign that W&B has stopped uploading a run
STEP = "trainer/global_step"
BEST_SCORE = "val/best"
NOT_IN_A_PROJECT_NAME = re.compile(r"[/\\#?%:]")
LONGEST_PROJECT_NAME = 128  # characters


@contextmanager
def _warn_on_failure(what: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # wandb raises its own types, asyncio's and the socket's
        warnings.warn(f"W&B has not recorded {what} ({error!r}); the run goes on", stacklevel=1)


def is_sweep_trial() -> bool:
    """Tell whether the agent of a W&B sweep started this process."""
    return bool(os.environ.get("WANDB_SWEEP_ID"))


def _is_disabled() -> bool:
    return os.environ.get("WANDB_MODE") == "disabled"


def _valid_project(name: str) -> str:
    """Return the nearest name that W&B takes, and say so if it is another."""
    valid = NOT_IN_A_PROJECT_NAME.sub("-", name)[:LONGEST_PROJECT_NAME]
    if valid != name:
        print(f"warning: W&B refuses the project name {name!r}; logging to {valid!r}", file=sys.stderr)
    return valid


class RunLogger(WandbLogger):
    """The default logger: a W&B record in the run's folder. Folds of one experiment form a group.

    Args:
        project: By default `$WANDB_PROJECT`, else "sonoform".
        entity: The W&B user or team.
        tags: For W&B's pages.
    """

    def __init__(
        self, project: str | None = None, entity: str | None = None, tags: list[str] | None = None
    ) -> None:
        super().__init__(project=project, offline=True)
        self.project = project
        self.entity = entity
        self.tags = tags

    def start(self, run: Run, task: str, config: dict[str, Any], online: bool) -> None:
        """Open the record of a `run` of this `task` with its `config`: `online` if W&B is in reach."""
        import wandb

        options: dict[str, Any] = {
            "project": _valid_project(self.project or os.environ.get("WANDB_PROJECT") or "sonoform"),
            "entity": self.entity,
            "tags": self.tags,
            "group": run.experiment,
            "name": run.name,
            "job_type": task,
            "dir": run.folder,
            "config": config,
            "settings": {
                "silent": not online,
                "console": "off",
                "init_timeout": float(os.environ.get("WANDB_INIT_TIMEOUT", SECONDS_TO_CONNECT)),
                "finish_timeout": SECONDS_TO_UPLOAD,
                "finish_timeout_raises": True,
            },
        }
        record = None
        if _is_disabled():
            record = wandb.init(mode="disabled", **options)
        elif online:
            try:
                record = wandb.init(mode="online", id=_online_id(run), resume="allow", **options)
            except wandb.Error as error:
                print(
                    f"W&B is out of reach ({error}). Logging offline; `sonoform sync` uploads later.",
                    file=sys.stderr,
                )
                wandb.teardown()
        record = record or wandb.init(mode="offline", **options)
        record.define_metric("*", step_metric=STEP)
        record.define_metric(SCORE, step_metric=STEP, summary="max")
        self._experiment = record
        self._save_dir = str(run.folder)

    def log_metrics(self, metrics: Mapping[str, float], step: int | None = None) -> None:
        """Log `metrics` at `step` as W&B's logger does, but go on if its background process has died."""
        with _warn_on_failure("the curves"):
            super().log_metrics(metrics, step)


def _online_id(run: Run) -> str:
    """The same id whenever a run resumes, so that it stays one run. A sweep's agent brings its own."""
    if given := os.environ.get("WANDB_RUN_ID"):
        return given
    path = run.folder / "wandb-id"
    if not path.exists():
        write_text(path, uuid.uuid4().hex[:12])
    return path.read_text()


def start_tracking(
    loggers: Sequence[Logger], run: Run, task: str, config: dict[str, Any], online: bool
) -> list[Logger]:
    """Open each logger's record of a `run`, with its `config`. Ours uploads only if `online`.

    Returns:
        The loggers to go on with: one that does nothing stands in for a W&B logger that cannot start.
    """
    os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
    started: list[Logger] = []
    for logger in loggers:
        try:
            _start(logger, run, task, config, online)
        except Exception as error:  # such as any of W&B's settings that it finds fault with
            if not isinstance(logger, WandbLogger):
                raise
            print(
                f"warning: W&B cannot start ({cause_of(error)}); the run goes on without it", file=sys.stderr
            )
            started.append(DummyLogger())
        else:
            started.append(logger)
    return started


def _start(logger: Logger, run: Run, task: str, config: dict[str, Any], online: bool) -> None:
    if isinstance(logger, WandbLogger) and (project := os.environ.get("WANDB_PROJECT")):
        os.environ["WANDB_PROJECT"] = _valid_project(project)  # W&B checks it even when it is given another
    if isinstance(logger, RunLogger):
        logger.start(run, task, config, online)
        return
    if isinstance(logger, WandbLogger):
        logger._wandb_init["project"] = _valid_project(logger._wandb_init["project"])
        if _is_disabled():
            logger._offline = False  # or Lightning would overwrite WANDB_MODE
            logger._wandb_init["mode"] = "disabled"
    logger.log_hyperparams(config)


def log_scores(loggers: Sequence[Logger], metrics: dict[str, Any], best: float | None, step: int) -> None:
    """Log a finished run's `metrics` and `best` validation score at its last `step`.

    W&B gets them apart from the media, since one bad value loses a whole call.
    """
    validation = {} if best is None else {BEST_SCORE: best}
    for logger in loggers:
        if isinstance(logger, WandbLogger):
            with _warn_on_failure("the scores"):
                logger.experiment.log({**validation, "test": metrics})
        else:
            logger.log_metrics(validation | dict(_numbers("test", metrics)), step)


def _numbers(name: str, value: Any) -> Iterator[tuple[str, float]]:
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _numbers(f"{name}/{key}", inner)
    elif isinstance(value, int | float):
        yield name, value
    elif name == "test/warnings":  # these loggers take no text, and a leak must show beside its score
        yield name, len(value)


def log_media(loggers: Sequence[Logger], run: Run, report: Report) -> None:
    """Give the W&B `loggers` the figures, audio and tables of a `run`'s `report`, and online its model."""
    for logger in loggers:
        if isinstance(logger, WandbLogger):
            _log_media(logger.experiment, run.folder, report)


def _log_media(record: Any, folder: Path, report: Report) -> None:
    import wandb

    if record.disabled:
        return
    for name in report.figures:
        with _warn_on_failure(name):
            record.log({name: wandb.Image(str(folder / f"{name}.png"))})
    for name, sound in report.audio.items():
        with _warn_on_failure(name):
            record.log({name: wandb.Audio(str(folder / f"{name}.wav"), caption=sound.caption)})
    for name, rows in report.tables.items():
        with _warn_on_failure(name):
            record.log({name: _table(record, name, rows)})
    if not record.offline:
        with _warn_on_failure("the model"):
            model = wandb.Artifact(f"model-{record.id}", "model")
            model.add_file(str(folder / MODEL_FILE), policy="immutable", skip_cache=True)  # no copy at home
            record.log_artifact(model)


def _table(record: Any, name: str, rows: Rows) -> Any:
    """Make a table that is one of the record's own files, and so moves with the run's folder.

    W&B makes any other into an artifact, which it stages in the home folder and finds by absolute path.
    """
    import wandb

    columns, cells = as_grid(rows)
    table = wandb.Table([*columns], cells, allow_mixed_types=True)
    table.bind_to_run(record, name, record.step)
    return table


def finish_tracking(loggers: Sequence[Logger], succeeded: bool) -> None:
    """Close each of `loggers`, and tell it whether the run `succeeded`."""
    for logger in loggers:
        if isinstance(logger, WandbLogger):
            with _warn_on_failure("the end of the run"):
                _finish(logger.experiment, succeeded)
        else:
            logger.finalize("success" if succeeded else "failed")


def _finish(record: Any, succeeded: bool) -> None:
    is_online = not (record.offline or record.disabled)
    settings = record.settings
    record.finish(exit_code=0 if succeeded else 1)
    if is_online and GAVE_UP not in Path(settings.log_internal).read_bytes():
        # The mark of `wandb sync`, so that `sonoform sync` can tell the runs that were cut off.
        Path(f"{settings.sync_file}.synced").touch()
