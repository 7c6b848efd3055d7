"""Loggers. Weights & Biases is offline unless the user asks, and never the reason that a run is lost."""

import os
import sys
import uuid
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from pytorch_lightning.loggers import Logger, WandbLogger

from sonoform.files import write_text
from sonoform.lightning_modules.base import SCORE
from sonoform.lightning_modules.runner.report import Report
from sonoform.lightning_modules.runner.runs import Run
from sonoform.lightning_modules.runner.tables import as_grid
from sonoform.weights import MODEL_FILE

SECONDS_TO_CONNECT = 30
SECONDS_TO_UPLOAD = 300
STEP = "trainer/global_step"
BEST_SCORE = "val/best"


@contextmanager
def _survivable() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # wandb raises its own types, asyncio's and the socket's
        warnings.warn(f"W&B has stopped recording ({type(error).__name__}); the run goes on", stacklevel=1)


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
        project = project or os.environ.get("WANDB_PROJECT", "sonoform")
        super().__init__(project=project, offline=True)
        self.options: dict[str, Any] = {"project": project, "entity": entity, "tags": tags}

    def start(self, run: Run, task: str, config: dict[str, Any], online: bool) -> None:
        """Open the record of a `run` of this `task` with its `config`. Offline if W&B is out of reach."""
        import wandb

        options: dict[str, Any] = {
            **self.options,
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
            },
        }
        record = None
        if online:
            try:
                record = wandb.init(mode="online", id=_online_id(run), resume="allow", **options)
            except wandb.Error as error:
                print(
                    f"W&B is out of reach ({error}). Logging offline; `make sync` uploads later.",
                    file=sys.stderr,
                )
                wandb.teardown()
        record = record or wandb.init(mode="offline", **options)
        record.define_metric("*", step_metric=STEP)
        record.define_metric(SCORE, step_metric=STEP, summary="max")
        self._experiment = record
        self._save_dir = str(run.folder)

    def log_metrics(self, metrics: Mapping[str, float], step: int | None = None) -> None:
        """Log as W&B's logger does, but go on if its background process has died."""
        with _survivable():
            super().log_metrics(metrics, step)


def _online_id(run: Run) -> str:
    """The same id whenever a run resumes, so that it stays one run. A sweep's agent brings its own."""
    path = run.folder / "wandb-id"
    if not path.exists():
        write_text(path, uuid.uuid4().hex[:12])
    return os.environ.get("WANDB_RUN_ID") or path.read_text()


def start_tracking(
    loggers: Sequence[Logger], run: Run, task: str, config: dict[str, Any], online: bool
) -> None:
    """Give each of `loggers` the `config` of a `run` of this `task`. Ours goes `online` if asked."""
    os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
    for logger in loggers:
        if isinstance(logger, RunLogger):
            logger.start(run, task, config, online)
        else:
            logger.log_hyperparams(config)


def log_report(
    loggers: Sequence[Logger], run: Run, report: Report, best_score: float | None, step: int
) -> None:
    """Log what a finished run found: to W&B all of it, and to any other logger its numbers.

    Args:
        loggers: The trainer's.
        run: Its folder holds the report's files by now.
        report: The evaluation's.
        best_score: The validation score of the weights that were scored, if they have one.
        step: The run's last.
    """
    best = {} if best_score is None else {BEST_SCORE: best_score}
    for logger in loggers:
        if isinstance(logger, WandbLogger):
            _log_to_wandb(logger, run, report, best)
        else:
            logger.log_metrics(best | dict(_numbers("test", report.metrics)), step)


def _numbers(name: str, value: Any) -> Iterator[tuple[str, float]]:
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _numbers(f"{name}/{key}", inner)
    elif isinstance(value, int | float):
        yield name, value
    elif name == "test/warnings":  # these loggers take no text, and a leak must show beside its score
        yield name, len(value)


@_survivable()
def _log_to_wandb(logger: WandbLogger, run: Run, report: Report, best: dict[str, float]) -> None:
    import wandb

    media: dict[str, Any] = {}
    for name in report.figures:
        media[name] = wandb.Image(str(run.folder / f"{name}.png"))
    for name, sound in report.audio.items():
        media[name] = wandb.Audio(str(run.folder / f"{name}.wav"), caption=sound.caption)
    for name, rows in report.tables.items():
        columns, cells = as_grid(rows)
        media[name] = wandb.Table([*columns], cells)
    record = logger.experiment
    record.log({**best, "test": report.metrics, **media})
    if not record.offline:
        record.log_artifact(run.folder / MODEL_FILE, name=f"model-{record.id}", type="model")


def finish_tracking(loggers: Sequence[Logger], succeeded: bool) -> None:
    """Close each of `loggers`, so that the next run in this process gets records of its own."""
    for logger in loggers:
        if isinstance(logger, WandbLogger):
            with _survivable():
                logger.experiment.finish(exit_code=0 if succeeded else 1)
        else:
            logger.finalize("success" if succeeded else "failed")
