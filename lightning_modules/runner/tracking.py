"""Weights & Biases: offline unless the user asks, and never the reason that a run is lost."""

import os
import sys
import uuid
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from pytorch_lightning.loggers import WandbLogger

from sonoform.lightning_modules.runner.checkpoints import SCORE
from sonoform.lightning_modules.runner.report import Report
from sonoform.lightning_modules.runner.runs import Run
from sonoform.lightning_modules.runner.tables import as_grid
from sonoform.weights import MODEL_FILE

SECONDS_TO_CONNECT, SECONDS_TO_UPLOAD = 30, 300


class _Logger(WandbLogger):
    """Training goes on if W&B's background process dies."""

    def log_metrics(self, metrics: Mapping[str, float], step: int | None = None) -> None:
        with _survivable():
            super().log_metrics(metrics, step)


@contextmanager
def _survivable() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # wandb raises its own types, asyncio's and the socket's
        warnings.warn(f"W&B has stopped recording ({type(error).__name__}); the run goes on", stacklevel=1)


def _online_id(run: Run) -> str:
    """The same id whenever a run resumes, so that it stays one run. A sweep's agent brings its own."""
    path = run.folder / "wandb-id"
    if not path.exists():
        run.write(path.name, uuid.uuid4().hex[:12])
    return os.environ.get("WANDB_RUN_ID") or path.read_text()


def start_tracking(run: Run, task: str, config: dict[str, Any], online: bool) -> WandbLogger:
    """Open this run's record. Folds of one experiment form a group."""
    os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
    import wandb

    options: dict[str, Any] = {
        "project": os.environ.get("WANDB_PROJECT", "sonoform"),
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
                f"W&B is out of reach ({error}). Logging offline; `make sync` uploads later.", file=sys.stderr
            )
            wandb.teardown()
    record = record or wandb.init(mode="offline", **options)
    record.define_metric("*", step_metric="trainer/global_step")
    record.define_metric(SCORE, step_metric="trainer/global_step", summary="max")
    return _Logger(experiment=record, save_dir=run.folder)


@_survivable()
def log_report(logger: WandbLogger, run: Run, report: Report, best_score: float) -> None:
    """Add the report, and the model if online."""
    import wandb

    record = logger.experiment
    media: dict[str, Any] = {name: wandb.Image(str(run.folder / f"{name}.png")) for name in report.figures}
    for name, (_, _, caption) in report.audio.items():
        media[name] = wandb.Audio(str(run.folder / f"{name}.wav"), caption=caption)
    for name, rows in report.tables.items():
        columns, cells = as_grid(rows)
        media[name] = wandb.Table([*columns], cells)
    record.log({"val/best": best_score, "test": report.metrics, **media})
    if not record.offline:
        record.log_artifact(run.folder / MODEL_FILE, name=f"model-{record.id}", type="model")


@_survivable()
def finish_tracking(logger: WandbLogger) -> None:
    logger.experiment.finish()
