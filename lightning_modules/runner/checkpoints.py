"""Checkpoints from which a run killed at any moment goes on as if it had not been."""

from pathlib import Path
from typing import Any

import torch
from pytorch_lightning import Callback, LightningModule, Trainer
from pytorch_lightning.callbacks import EarlyStopping, ModelCheckpoint
from pytorch_lightning.plugins import TorchCheckpointIO

from sonoform.errors import SonoformError
from sonoform.files import replacing

SCORE = "val/score"
BEST = "best.ckpt"


class AtomicCheckpointIO(TorchCheckpointIO):
    """Lightning's own writer moves the file in from /tmp, which is not atomic across file systems.

    Each checkpoint also records the settings that chose its training data.
    """

    def __init__(self, split: dict[str, Any]) -> None:
        self.split = split

    def save_checkpoint(self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None) -> None:
        with replacing(Path(path)) as draft:
            torch.save(checkpoint | {"split": self.split}, draft)


class Repeatable(Callback):
    """Makes batches, dropout and noise depend only on the seed, the step and the process."""

    def __init__(self, seed: int) -> None:
        self.seed = seed

    def on_train_start(self, trainer: Any, module: LightningModule) -> None:
        if trainer.current_epoch:  # workers began to load epoch 0 before the checkpoint said which is next
            iter(trainer.fit_loop._data_fetcher)

    def on_train_batch_start(self, trainer: Trainer, module: LightningModule, batch: Any, index: int) -> None:
        step_seed = hash((self.seed, trainer.current_epoch, index, trainer.global_rank))
        torch.default_generator.manual_seed(step_seed)
        if module.device.type == "cuda":
            torch.cuda.manual_seed(step_seed)


class LastingEarlyStopping(EarlyStopping):
    """Stays stopped when a run is killed between its last epoch and its evaluation."""

    def on_train_start(self, trainer: Trainer, module: LightningModule) -> None:
        trainer.should_stop = self.wait_count >= self.patience


class BestCheckpoint(ModelCheckpoint):
    """Remembers the best score when the run's folder has moved, which Lightning would forget."""

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        path, score = self.format_checkpoint_name({}), state_dict["best_model_score"]
        paths = {"best_model_path": path, "kth_best_model_path": path, "best_k_models": {path: score}}
        super().load_state_dict(state_dict | paths | {"dirpath": self.dirpath})


def checkpoint_callbacks(folder: Path, patience: int, seed: int) -> list[Callback]:
    """Keep `best.ckpt` and `last.ckpt`, and stop after `patience` validations without a better score."""
    common: dict[str, Any] = {
        "dirpath": folder,
        "enable_version_counter": False,
        "save_on_train_epoch_end": True,
    }
    return [
        Repeatable(seed),
        LastingEarlyStopping(SCORE, mode="max", patience=patience, check_on_train_epoch_end=True),
        BestCheckpoint(filename="best", monitor=SCORE, mode="max", save_weights_only=True, **common),
        ModelCheckpoint(filename="last", **common),
    ]


def load_weights(module: LightningModule, checkpoint: Path, split: dict[str, Any] | None = None) -> None:
    """Give `module` a checkpoint's weights, reading nothing but tensors and plain values.

    A checkpoint from another `split` is refused, because it may have been trained on this one's test data.
    """
    try:
        saved = torch.load(checkpoint, map_location="cpu", weights_only=True)
        module.load_state_dict(saved["state_dict"])
    except Exception as error:  # torch.load raises a different type for each way in which a file can be wrong
        cause = " ".join(str(error).split())[:160]
        raise SonoformError(f"{checkpoint}: not a checkpoint of this config and data ({cause})") from error
    for name, value in saved.get("split", {}).items():
        if split and split.get(name) != value:
            raise SonoformError(f"{checkpoint}: was trained with {name} {value}, not {split.get(name)}")
