"""Faults of a run that Lightning would let pass as a success."""

import math

from pytorch_lightning import Callback, LightningModule, Trainer

from sonoform.errors import SonoformError
from sonoform.lightning_modules.base import LOSS, SCORE


class Guards(Callback):
    """Fails a run that ignores its optimiser, or whose validation says nothing."""

    def on_train_start(self, trainer: Trainer, module: LightningModule) -> None:
        """Refuse a chosen optimiser or scheduler that a subclass's `configure_optimizers` leaves unused."""
        optimization = getattr(module, "optimization", None)
        if optimization and optimization.is_unusual and not optimization.is_in_use:
            raise SonoformError(
                f"optimizer and lr_scheduler do not apply: {type(module).__name__} configures its own"
            )

    def on_validation_end(self, trainer: Trainer, module: LightningModule) -> None:
        """Refuse a score that is missing, and a score or a loss that is NaN."""
        if trainer.sanity_checking:
            return
        if SCORE not in trainer.callback_metrics:
            raise SonoformError(f"{type(module).__name__} must log {SCORE} in validation; higher is better")
        for name in (SCORE, LOSS):
            if math.isnan(trainer.callback_metrics.get(name, 0.0)):
                raise SonoformError(
                    f"{name} is NaN in epoch {trainer.current_epoch}; try a lower learning rate"
                )
