"""The data module that mixes clips into captioned recordings on the fly."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal, NamedTuple

import torch
from torch.utils.data import DataLoader

from sonoform.captions import RATE
from sonoform.captions.reference import padded
from sonoform.captions.sentences import LANGUAGES, parse, say
from sonoform.datamodules.loading import evaluation_loader, training_loader
from sonoform.datamodules.sounds.library import ClipData
from sonoform.datamodules.sounds.mixer import Mixture, Mixtures, Scene
from sonoform.errors import SonoformError
from sonoform.results import Event

SCENES = {
    "tidy": Scene(),
    "varied": Scene(varied=0.8),
    "real": Scene(
        counts=(0.02, 0.08, 0.15, 0.3, 0.3, 0.15),
        semitones=4,
        varied=0.8,
        touching=0.15,
        overlapping=0.08,
        paused=0.03,
        noisy=0.45,
        reverberant=0.3,
        drifting=0.15,
        compressed=0.03,
    ),
}


class Batch(NamedTuple):
    """Mixtures for training, with each one's length in samples and its true events."""

    audio: torch.Tensor  # (batch, channels, samples), filled with zeros
    lengths: list[int]
    events: list[Sequence[Event]]


def collate(mixtures: list[Mixture], length: int | None = None) -> Batch:
    """Stack `mixtures`, cut or filled to `length` samples: by default those of the longest."""
    audio = padded([mixture.samples for mixture in mixtures], length)
    lengths = [min(mixture.samples.shape[1], audio.shape[2]) for mixture in mixtures]
    return Batch(audio, lengths, [mixture.events for mixture in mixtures])


@dataclass
class _Epochs:
    """New mixtures for each epoch."""

    first: Mixtures

    def __len__(self) -> int:
        return len(self.first)

    def __getitem__(self, key: tuple[int, int]) -> Mixture:
        return self.first.draw(*key)


class MixtureData(ClipData):
    """Mixtures that depend only on the seed, the split, the index and, in training, the epoch.

    Args:
        source: demo, fsd (FSDKaggle2018) or clips (a folder with a subfolder for each class).
        root: Where the clips are.
        scene: Training mixtures: tidy as in the paper, of varied clips, or as in real recordings.
        seconds: Cut or fill training mixtures to this length.
    """

    def __init__(
        self,
        source: str = "demo",
        root: str | None = None,
        scene: Literal["tidy", "varied", "real"] = "varied",
        seconds: int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(source, root, **kwargs)
        self.scene = SCENES[scene]
        self.seconds = seconds
        _check_labels(self.labels)

    def mixtures(self, split: str) -> Mixtures:
        """Return the mixtures of a `split`. Those to test on are always the paper's."""
        scenes = {"train": self.scene, "validation": replace(self.scene, varied=0), "test": SCENES["tidy"]}
        return Mixtures(self.sounds[split], scenes[split], self.sizes[split], self.seed_of(split))

    def train_dataloader(self) -> DataLoader:
        """Load new mixtures in each epoch, as `Batch`es."""
        length = self.seconds * RATE if self.seconds else None
        return training_loader(
            _Epochs(self.mixtures("train")),
            self.trainer,
            self.training_seed,
            batch_size=self.batch_size,
            num_workers=self.workers,
            collate_fn=partial(collate, length=length),
            pin_memory=torch.cuda.is_available(),
        )

    def _lists_of(self, split: str) -> DataLoader:
        return evaluation_loader(
            self.mixtures(split),
            self.trainer,
            batch_size=self.batch_size,
            num_workers=self.workers,
            collate_fn=list,
        )

    def val_dataloader(self) -> DataLoader:
        """Load lists of validation `Mixture`s."""
        return self._lists_of("validation")

    def test_dataloader(self) -> DataLoader:
        """Load lists of test `Mixture`s."""
        return self._lists_of("test")

    def predict_dataloader(self) -> DataLoader:
        """Load the same."""
        return self._lists_of("test")

    def transfer_batch_to_device(self, batch: Any, device: torch.device, dataloader_idx: int) -> Any:
        """Move only training audio: events are plain values, and validation moves its own."""
        if isinstance(batch, Batch):
            return batch._replace(audio=batch.audio.to(device, non_blocking=True))
        return batch


def _check_labels(labels: list[str]) -> None:
    if len(labels) < 2:
        raise SonoformError(
            f"training needs two or more classes, each a subfolder of audio; found {len(labels)}"
        )
    for label in labels:
        if any(parse(say([label] * 2, lang), labels, lang) != [label] * 2 for lang in LANGUAGES):
            raise SonoformError(f"a caption could not tell the class {label!r} from another; rename it")
