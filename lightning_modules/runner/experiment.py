"""From a command line to a finished run: stack the configs, name the folder, train or resume, score."""

import argparse
import logging
import os
import pkgutil
import shutil
import subprocess
import sys
import warnings
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml
from filelock import FileLock, Timeout
from pytorch_lightning import Trainer
from pytorch_lightning.cli import LightningArgumentParser, LightningCLI
from pytorch_lightning.utilities import disable_possible_user_warnings, rank_zero_only
from pytorch_lightning.utilities.exceptions import SIGTERMException

from sonoform.errors import SonoformError
from sonoform.files import digest, file_digest, replacing
from sonoform.lightning_modules.runner.checkpoints import (
    BEST,
    SCORE,
    AtomicCheckpointIO,
    checkpoint_callbacks,
    load_weights,
)
from sonoform.lightning_modules.runner.hardware import choose_device, cluster_plugins
from sonoform.lightning_modules.runner.report import REPORT
from sonoform.lightning_modules.runner.runs import Run
from sonoform.lightning_modules.runner.tracking import finish_tracking, log_report, start_tracking
from sonoform.weights import MODEL_FILE, model_path

CONFIGS = Path(__file__).parents[2] / "configs"
# Settings that change no result, and the fold, stay out of an experiment's hash.
UNHASHED = {"data": {"root", "workers", "fold"}, "trainer": {"logger", "enable_progress_bar"}}


@dataclass(frozen=True)
class Task:
    """A task's classes by name, so that running one task does not import the other."""

    module: str
    data: str
    evaluation: str
    default_config: str
    links: tuple[str, ...] = ("labels",)  # what the module is told by the data


TASKS = {
    "labeler": Task(
        "lightning_modules.labeler.module:LabelerModule",
        "datamodules.songs.datamodule:SongData",
        "lightning_modules.labeler.fusion_callback:FusionCallback",
        "cpu",
        ("labels", "front_end"),
    ),
    "captioner": Task(
        "lightning_modules.captioner.module:CaptionerModule",
        "datamodules.sounds.datamodule:MixtureData",
        "lightning_modules.captioner.evaluation:CaptionEvaluation",
        "reference",
    ),
}

say = rank_zero_only(lambda text: print(text, flush=True))


def _quieten_lightning() -> None:
    for name in ("pytorch_lightning", "lightning_fabric"):
        logging.getLogger(name).setLevel(logging.WARNING)
    disable_possible_user_warnings()
    warnings.filterwarnings(
        "ignore", "LightningCLI's args parameter|Checkpoint directory .* is not empty|.*LeafSpec"
    )


def _resolve(name: str) -> Any:
    return pkgutil.resolve_name(f"sonoform.{name}")


def _git_commit() -> str | None:
    checkout = Path(__file__).resolve().parents[2]
    if not (checkout / ".git").exists():
        return None
    command = ["git", "-C", str(checkout), "describe", "--always", "--dirty", "--abbrev=40"]
    return subprocess.run(command, capture_output=True, text=True, check=False).stdout.strip()


def _parse(task: str, argv: list[str]) -> tuple[argparse.Namespace, list[str]]:
    parser = argparse.ArgumentParser(
        f"sonoform train-{task}",
        allow_abbrev=False,
        description=f"Train the {task}, or resume its run, then score the best checkpoint.",
        epilog="Other options, such as --trainer.max_epochs=5, override the config. See --print_config.",
    )
    parser.add_argument("--data", help="the data source (default: the real data if downloaded, else demo)")
    parser.add_argument("--root", help="the folder that holds the data")
    parser.add_argument(
        "--config", default=TASKS[task].default_config, help="names or YAML files, joined by commas"
    )
    parser.add_argument(
        "--runs", type=Path, default=Path("runs"), help="where run folders go (default: runs)"
    )
    parser.add_argument("--fold", type=int, help="the fold to test on, from 0 to 9")
    parser.add_argument("--checkpoint", type=Path, help="score this checkpoint or run folder; do not train")
    parser.add_argument("--export", type=Path, help="copy the finished run's model to this file")
    parser.add_argument(
        "--online", action="store_true", help="log to W&B's servers, not only to the run folder"
    )
    options, overrides = parser.parse_known_args(argv)
    if options.checkpoint and options.checkpoint.is_dir():
        options.checkpoint /= BEST
    if options.checkpoint and not options.checkpoint.is_file():
        raise SonoformError(f"{options.checkpoint}: no such checkpoint")
    return options, overrides


def _config_files(task: str, data: str, names: list[str]) -> list[Path]:
    """The task's base, then what the data source changes, then each named config."""
    folder = CONFIGS / task
    files = [
        folder / "base.yaml",
        *(path for part in data.split("+") for path in folder.glob(f"data/{part}.yaml")),
    ]
    for name in names:
        files.append(Path(name) if name.endswith((".yaml", ".yml")) else folder / f"{name}.yaml")
        if not files[-1].is_file():
            known = ", ".join(sorted(path.stem for path in folder.glob("*.yaml") if path.stem != "base"))
            raise SonoformError(f"no config {name!r}; give a YAML file or one of: {known}")
    return files


class Experiment(LightningCLI):
    """LightningCLI, with a run folder that belongs to exactly one set of settings and data."""

    def __init__(self, task: str, argv: list[str]) -> None:
        _quieten_lightning()
        self.task = task
        self.leads = bool(rank_zero_only(lambda: True)())  # the trainer knows its rank only once it fits
        self.options, overrides = _parse(task, argv)
        data_class = _resolve(TASKS[task].data)
        if self.options.data is None:
            if self.options.root:
                raise SonoformError("--root (ROOT=) needs --data (DATA=) to say what the folder holds")
            self.options.data, note = data_class.default_source()
            say(note)
        files = _config_files(task, self.options.data, self.options.config.split(","))
        given = {"source": self.options.data, "root": self.options.root, "fold": self.options.fold}
        super().__init__(
            _resolve(TASKS[task].module),
            data_class,
            args=[
                *(f"--config={path}" for path in files),
                *(f"--data.{key}={value}" for key, value in given.items() if value is not None),
                *overrides,
            ],
            trainer_defaults={
                "devices": 1,
                "num_sanity_val_steps": 0,
                "enable_model_summary": False,
                "enable_progress_bar": sys.stdout.isatty(),
                "use_distributed_sampler": False,
            },
            parser_kwargs={"prog": f"sonoform train-{task}", "usage": argparse.SUPPRESS},
            seed_everything_default=0,
            save_config_callback=None,
            auto_configure_optimizers=False,
            load_from_checkpoint_support=False,
            run=False,
        )

    def add_arguments_to_parser(self, parser: LightningArgumentParser) -> None:
        parser.add_argument(
            "--patience", type=int, default=10, help="validations without a gain before stopping"
        )
        parser.add_class_arguments(_resolve(TASKS[self.task].evaluation), "evaluation")
        for name in TASKS[self.task].links:
            parser.link_arguments(f"data.{name}", f"model.{name}", apply_on="instantiate")

    def instantiate_trainer(self, **kwargs: Any) -> Trainer:
        self.settings = yaml.safe_load(self.parser.dump(self.config, skip_none=False))
        self.fingerprint = self.datamodule.fingerprint()
        self.split = {
            name: value
            for name, value in self.settings["data"].items()
            if name not in ("root", "workers") and not name.endswith("_size")
        } | {"data": self.fingerprint}
        self.run = self._name_run()
        self.evaluation = self.config_init.get("evaluation") or _resolve(TASKS[self.task].evaluation)()
        self.evaluation.run = self.run
        config = self.config_init["trainer"]
        self.tracked = config["logger"] is not False
        callbacks = checkpoint_callbacks(
            self.run.folder, self.config["patience"], self.config["seed_everything"]
        )
        return super().instantiate_trainer(
            callbacks=[*(config["callbacks"] or []), *callbacks, self.evaluation],
            plugins=[AtomicCheckpointIO(self.split), *cluster_plugins(config)],
            **choose_device(config),
            default_root_dir=self.run.folder,
            logger=False,
        )

    def _name_run(self) -> Run:
        hashed = dict(self.settings)
        for section, keys in UNHASHED.items():
            hashed[section] = {key: value for key, value in hashed[section].items() if key not in keys}
        start = self.settings["model"].get("init_from")
        start = start and model_path(start, self.model.task)
        weights = [file_digest(path) for path in (start, self.options.checkpoint) if path]
        configs = "+".join(Path(name).stem for name in self.options.config.split(","))
        tag = digest(hashed, self.fingerprint, weights)[:8]
        name = f"{self.task}-{self.options.data}-{configs}-{tag}"
        return Run(self.options.runs, name, self.settings["data"].get("fold"), self.options.data)

    def complete(self) -> None:
        """Do whatever this run still lacks."""
        run = self.run
        if self.options.checkpoint:
            load_weights(self.model, self.options.checkpoint, self.split)
        if run.metrics.exists():
            say(f"{run.folder} is finished, on {run.data}. To train again, delete that folder.")
        else:
            doing = "Scoring" if self.options.checkpoint else "Resuming" if run.last.exists() else "Training"
            say(f"{doing} the {self.task} on {run.data}, in {run.folder}")
            run.folder.mkdir(parents=True, exist_ok=True)
            try:
                with FileLock(run.folder / ".lock", timeout=0) if self.leads else nullcontext():
                    self._train_and_score()
            except Timeout as error:
                raise SonoformError(f"{run.folder}: another job is working on this run") from error
        if self.trainer.is_global_zero:
            if self.options.export:
                with replacing(self.options.export) as draft:
                    shutil.copyfile(run.folder / MODEL_FILE, draft)
            say(f"\n{(run.folder / REPORT).read_text(encoding='utf-8')}\nResults are in {run.folder}")

    def _train_and_score(self) -> None:
        run, trainer, logger = self.run, self.trainer, None
        if self.leads:
            record = self.settings | {"git_commit": _git_commit(), "data_fingerprint": self.fingerprint}
            record["hardware"] = choose_device(self.settings["trainer"])
            run.write("config.yaml", yaml.safe_dump(record, sort_keys=False, allow_unicode=True))
            if self.tracked:
                online = self.options.online or os.environ.get("WANDB_MODE") == "online"
                trainer.logger = logger = start_tracking(run, self.task, record, online)
        if checkpoint := self.options.checkpoint:
            best = trainer.validate(self.model, self.datamodule, verbose=False)[0][SCORE]
            self.evaluation.score(trainer, self.model, checkpoint)
        else:
            resume = run.last if run.last.exists() else None
            trainer.fit(self.model, self.datamodule, ckpt_path=resume, weights_only=True)
            best = float(trainer.checkpoint_callback.best_model_score)  # type: ignore[union-attr]
        if logger:
            log_report(logger, run, self.evaluation.report, best)
        if trainer.is_global_zero:
            run.finish(self.evaluation.report.metrics)
        if logger:
            finish_tracking(logger)


def train(task: str, argv: list[str]) -> Run:
    """Train, resume or only report the run that these arguments describe."""
    experiment = Experiment(task, argv)
    try:
        experiment.complete()
    except SIGTERMException:  # it would exit with 0, and a scheduler would take the run for finished
        sys.exit(143)
    return experiment.run


def main(task: str, argv: list[str]) -> None:
    train(task, argv)
