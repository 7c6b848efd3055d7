"""A run's Trainer: the user's settings, with our logger, callbacks and plugins added.

The callbacks let a run that was killed at any moment resume and end with the weights of an unbroken one.
"""

import logging
import math
import sys
import time
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from pytorch_lightning import Callback, LightningModule, Trainer
from pytorch_lightning.callbacks import EarlyStopping, ModelCheckpoint, ProgressBar
from pytorch_lightning.plugins import CheckpointIO, ClusterEnvironment, Precision, TorchCheckpointIO
from pytorch_lightning.utilities import disable_possible_user_warnings
from pytorch_lightning.utilities.exceptions import MisconfigurationException

from sonoform.errors import SonoformError
from sonoform.files import replacing
from sonoform.lightning_modules.base import LOSS, SCORE
from sonoform.lightning_modules.runner.cluster import choose_device, cluster_plugins
from sonoform.lightning_modules.runner.config import ConfigSection
from sonoform.lightning_modules.runner.runs import BEST, LAST
from sonoform.lightning_modules.runner.settings import Setting, as_value
from sonoform.lightning_modules.runner.tracking import RunLogger
from sonoform.models.choices import path_of

# A logger's `save_dir`, until the run has a folder. It stays in `config.yaml`.
RUN_FOLDER = "<run folder>"
LIGHTNINGS_LOGGERS = ("CSVLogger", "TensorBoardLogger", "WandbLogger")
DEFAULTS = {
    "devices": 1,
    "num_sanity_val_steps": 0,
    "enable_model_summary": False,
    "use_distributed_sampler": False,
    "logger": [{"class_path": path_of(RunLogger)}],
}
# Settings that would be ignored, or do harm, and why.
REFUSED = {
    "use_distributed_sampler": "our loaders share the data among processes themselves",
    "limit_test_batches": "the evaluation does not use the trainer's test loop",
    "limit_predict_batches": "the evaluation does not use the trainer's predict loop",
}


def quieten_lightning() -> None:
    """Drop Lightning's tips and banners, and keep what a user can ask it for."""
    for name in ("pytorch_lightning", "lightning_fabric"):
        logging.getLogger(name).setLevel(logging.WARNING)
    for name in ("pytorch_lightning.profilers", "pytorch_lightning.callbacks"):
        logging.getLogger(name).setLevel(logging.INFO)
    disable_possible_user_warnings()
    warnings.filterwarnings("ignore", "Checkpoint directory .* is not empty|.*LeafSpec")


def trainer_section(settings: Sequence[Setting], online: bool) -> ConfigSection:
    """Parse the trainer's part of `settings`. W&B uploads only if `online`, or if its logger is set to."""
    own = [Setting(f"trainer.{name}", value) for name, value in DEFAULTS.items()]
    for setting in settings:
        if setting.key == "trainer.logger.class_path":  # another spelling, which must be offline too
            setting = setting._replace(key="trainer.logger")
        if setting.key in ("trainer.logger", "trainer.logger+"):
            setting = setting._replace(value=_with_logger_defaults(as_value(setting.value), online))
        own.append(setting)
    section = ConfigSection("trainer", Trainer, own)
    for name, reason in REFUSED.items():
        value = section.config.trainer[name]
        if value is not None and value is not False:  # 0 equals False, but is a limit
            raise SonoformError(f"trainer.{name} does not apply: {reason}")
    return section


def _with_logger_defaults(logger: Any, online: bool) -> Any:
    if isinstance(logger, list):
        return [_with_logger_defaults(each, online) for each in logger]
    spec = logger if isinstance(logger, dict) else {"class_path": logger}
    name = str(spec.get("class_path")).rpartition(".")[2]
    if name not in LIGHTNINGS_LOGGERS:
        return logger
    defaults: dict[str, Any] = {"save_dir": RUN_FOLDER}
    if name == "WandbLogger":
        defaults["offline"] = not online
    return spec | {"init_args": defaults | spec.get("init_args", {})}


def build_trainer(
    section: ConfigSection, folder: Path, seed: int | bool, patience: int, evaluation: Callback
) -> Trainer:
    """Build the trainer of a run.

    Args:
        section: From `trainer_section`.
        folder: The run's folder.
        seed: The run's seed, or False for none.
        patience: Validations without a better score before training stops.
        evaluation: The callback that scores the run.
    """
    for logger in _as_list(section.config.trainer.logger):
        if not isinstance(logger, bool) and logger.get("init_args.save_dir") == RUN_FOLDER:
            logger["init_args.save_dir"] = str(folder)
    try:
        config = section.arguments()
        # Ours come before the user's, so that `trainer.checkpoint_callback` is the best checkpoint's.
        ours = [SanityChecks(), ResumableEarlyStopping(patience), evaluation]
        if seed is not False:
            ours.append(SeedEachStep(seed))
        if config["enable_checkpointing"] is not False and not config["barebones"]:
            ours += [BestCheckpoint(folder), LastCheckpoint(folder)]
        config["callbacks"] = ours + _as_list(config["callbacks"])
        if config["enable_progress_bar"] is None:
            config["enable_progress_bar"] = sys.stdout.isatty() or _any_is(config["callbacks"], ProgressBar)
        if not config["enable_progress_bar"]:
            config["callbacks"].append(EpochLog(folder.name))

        plugins = _as_list(config["plugins"])
        device = choose_device(config)
        if _any_is(plugins, Precision):
            del device["precision"]
        if not _any_is(plugins, CheckpointIO):
            plugins.append(AtomicCheckpointIO())
        if not _any_is(plugins, ClusterEnvironment):
            plugins += cluster_plugins(config)
        config.update(device, plugins=plugins, default_root_dir=folder)
        return Trainer(**config)
    except (MisconfigurationException, ValueError, ModuleNotFoundError) as error:
        raise SonoformError(f"trainer: {error}") from error


def _any_is(objects: list[Any], kind: type) -> bool:
    return any(isinstance(each, kind) for each in objects)


def _as_list(value: Any) -> list[Any]:
    if value is None:
        return []
    return list(value) if isinstance(value, list) else [value]


class AtomicCheckpointIO(TorchCheckpointIO):
    """Lightning's own writer moves the file in from /tmp, which is not atomic across file systems."""

    def save_checkpoint(self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None) -> None:
        with replacing(Path(path)) as draft:
            torch.save(checkpoint, draft)


class SeedEachStep(Callback):
    """Makes batches, dropout and noise depend only on the `seed`, the step and the process."""

    def __init__(self, seed: int) -> None:
        self.seed = seed

    def on_train_start(self, trainer: Any, module: LightningModule) -> None:
        """Restart the loader of a resumed run, whose workers began on epoch 0."""
        if trainer.current_epoch:
            iter(trainer.fit_loop._data_fetcher)

    def on_train_batch_start(self, trainer: Trainer, module: LightningModule, batch: Any, index: int) -> None:
        step_seed = hash((self.seed, trainer.current_epoch, index, trainer.global_rank))
        torch.default_generator.manual_seed(step_seed)
        if module.device.type == "cuda":
            torch.cuda.manual_seed(step_seed)


class ResumableEarlyStopping(EarlyStopping):
    """Stops after `patience` validations without a better score, and stays stopped when the run resumes."""

    def __init__(self, patience: int) -> None:
        super().__init__(SCORE, mode="max", patience=patience, check_on_train_epoch_end=False)

    def on_train_start(self, trainer: Trainer, module: LightningModule) -> None:
        """Stop at once if the run was killed just after its last epoch."""
        trainer.should_stop = self.wait_count >= self.patience

    def on_validation_end(self, trainer: Trainer, module: Any) -> None:
        """Count this validation, unless the module is in a stage that the score does not measure."""
        if module.may_stop_early:
            super().on_validation_end(trainer, module)


class BestCheckpoint(ModelCheckpoint):
    """Keeps `best.ckpt` in `folder`: the weights with the best validation score."""

    def __init__(self, folder: Path) -> None:
        super().__init__(
            folder,
            Path(BEST).stem,
            monitor=SCORE,
            mode="max",
            save_weights_only=True,
            save_on_train_epoch_end=False,
            enable_version_counter=False,
        )

    def on_validation_end(self, trainer: Trainer, module: Any) -> None:
        """Consider these weights, unless the module is in a stage that the score does not measure."""
        if module.may_stop_early:
            super().on_validation_end(trainer, module)

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Remember the best score when the run's folder has moved, which Lightning would forget."""
        if state_dict["best_model_score"] is None:
            return
        path = self.format_checkpoint_name({})
        moved = {
            "dirpath": self.dirpath,
            "best_model_path": path,
            "kth_best_model_path": path,
            "best_k_models": {path: state_dict["best_model_score"]},
        }
        super().load_state_dict(state_dict | moved)


class LastCheckpoint(ModelCheckpoint):
    """Keeps `last.ckpt` in `folder`: the whole state at the end of each epoch."""

    def __init__(self, folder: Path) -> None:
        super().__init__(folder, Path(LAST).stem, save_on_train_epoch_end=True, enable_version_counter=False)


class EpochLog(Callback):
    """Prints a line after each epoch, for logs that can show no progress bar. It starts with `run_name`."""

    def __init__(self, run_name: str) -> None:
        self.run_name = run_name
        self._reset()

    def _reset(self) -> None:
        self.start = time.perf_counter()
        self.losses: list[torch.Tensor] = []
        self.validation: dict[str, torch.Tensor] = {}

    def on_train_epoch_start(self, trainer: Trainer, module: LightningModule) -> None:
        self._reset()

    def on_train_batch_end(self, trainer: Trainer, module: LightningModule, outputs: Any, *_: Any) -> None:
        if outputs and "loss" in outputs:  # which Lightning has divided by the batches of one step
            self.losses.append(outputs["loss"].detach().float() * trainer.accumulate_grad_batches)

    def on_validation_end(self, trainer: Trainer, module: LightningModule) -> None:
        self.validation = {name: x for name, x in trainer.callback_metrics.items() if name in (LOSS, SCORE)}

    def on_train_epoch_end(self, trainer: Trainer, module: LightningModule) -> None:
        values = {"train/loss": torch.stack(self.losses).mean()} if self.losses else {}
        parts = [f"{name} {value:.4f}" for name, value in (values | self.validation).items()]
        parts.append(f"{time.perf_counter() - self.start:.0f} s")
        of_all = f"/{trainer.max_epochs}" if (trainer.max_epochs or 0) > 0 else ""
        if trainer.is_global_zero:
            print(
                f"{self.run_name} epoch {trainer.current_epoch + 1}{of_all}: {', '.join(parts)}", flush=True
            )


class SanityChecks(Callback):
    """Fails a run that ignores the chosen optimiser, or whose validation score is missing or NaN."""

    def on_train_start(self, trainer: Trainer, module: LightningModule) -> None:
        """Refuse a chosen optimiser or scheduler that a subclass's `configure_optimizers` leaves unused."""
        optimization = getattr(module, "optimization", None)
        if optimization and optimization.is_custom and not optimization.is_in_use:
            raise SonoformError(
                f"optimizer and lr_scheduler do not apply: {type(module).__name__} configures its own"
            )

    def on_validation_end(self, trainer: Trainer, module: LightningModule) -> None:
        if trainer.sanity_checking:
            return
        if SCORE not in trainer.callback_metrics:
            raise SonoformError(f"{type(module).__name__} must log {SCORE} in validation; higher is better")
        for name in (SCORE, LOSS):
            if math.isnan(trainer.callback_metrics.get(name, 0.0)):
                raise SonoformError(
                    f"{name} is NaN in epoch {trainer.current_epoch}; try a lower learning rate"
                )
