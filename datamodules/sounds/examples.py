"""What the detector's data modules share: excerpts of a fixed length, and their loaders."""

import math
from typing import Any

import torch
from pytorch_lightning import LightningDataModule
from torch.utils.data import DataLoader

from sonoform.captions import RATE
from sonoform.captions.listening import GRAIN
from sonoform.captions.network import FRAME
from sonoform.datamodules.loading import evaluation_loader, training_loader
from sonoform.errors import SonoformError

SHORTEST_SECONDS = 2
LONGEST_SECONDS = 30


def example_length(seconds: float) -> int:
    """Return the samples in an example of so many `seconds`, rounded up to what the network takes."""
    if not SHORTEST_SECONDS <= seconds <= LONGEST_SECONDS:
        raise SonoformError(
            f"data.seconds must be from {SHORTEST_SECONDS} to {LONGEST_SECONDS}, not {seconds}"
        )
    return math.ceil(round(seconds * RATE) / (GRAIN * FRAME)) * GRAIN * FRAME


class ExampleLoaders(LightningDataModule):
    """Loads the `examples` of a subclass."""

    training_seed: int
    batch_size: int
    workers: int

    def examples(self, split: str) -> Any:
        """Return a `split` as `frame_targets`: by `[epoch, index]` to train on, and else by `[index]`."""
        raise NotImplementedError

    def train_dataloader(self) -> DataLoader:
        """Load new examples in each epoch."""
        return training_loader(
            self.examples("train"),
            self.trainer,
            self.training_seed,
            batch_size=self.batch_size,
            num_workers=self.workers,
            pin_memory=torch.cuda.is_available(),
        )

    def _fixed(self, split: str) -> DataLoader:
        examples = self.examples(split)
        return evaluation_loader(examples, self.trainer, batch_size=self.batch_size, num_workers=self.workers)

    def val_dataloader(self) -> DataLoader:
        """Load the validation examples."""
        return self._fixed("validation")

    def test_dataloader(self) -> DataLoader:
        """Load as many to test on."""
        return self._fixed("test")

    def predict_dataloader(self) -> DataLoader:
        """Load the same."""
        return self._fixed("test")
